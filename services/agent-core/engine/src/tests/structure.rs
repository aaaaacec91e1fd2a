//! The order of the engine's parts.

use std::path::{Path, PathBuf};

use regex::Regex;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name)
}

/// The modules as `lib.rs` declares them, without those of the tests.
fn modules() -> Vec<String> {
    let lib = std::fs::read_to_string(source("lib.rs")).unwrap();
    let declared = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let names = declared.captures_iter(&lib).map(|found| found[1].to_owned());
    names.filter(|name| !name.starts_with("test")).collect()
}

/// The first step of each path that starts at the crate's root.
fn named_in(code: &str) -> Vec<String> {
    let inner_braces = Regex::new(r"(\w)::\{[^{}]*\}").unwrap();
    let mut flat = code.replace("crate::{", "crate::({").replace("$crate", "");
    while inner_braces.is_match(&flat) {
        flat = inner_braces.replace_all(&flat, "$1").into();
    }
    let paths = Regex::new(r"\bcrate::(?:\(\{([^}]*)\}|(\w+))").unwrap();
    let lists = paths.captures_iter(&flat).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    let first_steps = lists.flat_map(|list| list.split(',')).filter_map(|path| path.trim().split("::").next());
    first_steps.filter(|step| !step.is_empty()).map(String::from).collect()
}

#[test]
fn the_reader_of_imports_sees_every_form() {
    let code = "use crate::{a::{b::{X}, Y}, c::Z, Engine,\n}; use crate::d::{P, Q}; crate::e::f();";
    assert_eq!(named_in(code), ["a", "c", "Engine", "d", "e"]);
}

#[test]
fn a_part_uses_only_the_parts_before_it_and_never_the_engine() {
    let modules = modules();
    assert!(modules.len() > 20, "{modules:?}");
    for (place, module) in modules.iter().enumerate() {
        let folder = source(module).read_dir().into_iter().flatten().map(|file| file.unwrap().path());
        let files: Vec<_> = folder.chain([source(&format!("{module}.rs"))]).filter(|file| file.is_file()).collect();
        assert!(!files.is_empty(), "{module}");
        for file in files {
            let code = std::fs::read_to_string(&file).unwrap();
            let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let is_top = file.parent() == Some(&source("")) || file.ends_with("mod.rs");
            assert!(!code.contains(if is_top { "super::" } else { "super::super" }), "{}", file.display());
            for used in named_in(code) {
                assert!(modules[..=place].contains(&used), "{} uses {used}", file.display());
            }
        }
    }
}
