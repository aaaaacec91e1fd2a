//! Finds the commit for `--version`, and has the linker keep the code that every message needs together.

use std::{collections::BTreeSet, env, fs, io, path::Path, process::Command};

/// A list for each program that has one, under its name.
const HOT_FUNCTIONS: &str = "hot-functions";
/// The first glibc that reads packed relocations.
const PACKING_GLIBC: (u32, u32) = (2, 36);

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=LLMAGENT_COMMIT");
    let commit = env::var("LLMAGENT_COMMIT").ok().or_else(checked_out).filter(|commit| !commit.is_empty());
    let commit = commit.map(|commit| format!(" ({commit})")).unwrap_or_default();
    println!("cargo::rustc-env=LLMAGENT_VERSION={}{commit}", env!("CARGO_PKG_VERSION"));
    if is_a_usual_release() {
        order_functions()?;
        if glibc() >= Some(PACKING_GLIBC) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
    Ok(())
}

/// Built for this machine, by Rust's own linker. Others, such as mold, do not take what it is told here.
fn is_a_usual_release() -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native = [variable("HOST"), variable("TARGET")] == ["x86_64-unknown-linux-gnu"; 2];
    let names_a_linker = !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    variable("PROFILE") == "release" && is_native && !names_a_linker
}

fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn glibc() -> Option<(u32, u32)> {
    let version = output_of("getconf", &["GNU_LIBC_VERSION"])?;
    let mut numbers = version.strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// An unpacked source has no commit, even if it lies within some other repository.
fn checked_out() -> Option<String> {
    Path::new("../../.git").exists().then_some(())?;
    // This log grows with each move of HEAD. A missing file would make every build a new one.
    let moves = output_of("git", &["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists());
    moves.iter().for_each(|log| println!("cargo::rerun-if-changed={log}"));
    output_of("git", &["rev-parse", "--short=10", "HEAD"])
}

/// The kernel maps code in blocks of 64 KiB or more, so a few scattered functions would keep all of it in memory.
fn order_functions() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    for list in fs::read_dir(HOT_FUNCTIONS)? {
        let list = list?;
        let names = fs::read_to_string(list.path())?;
        let names = names.lines().filter(|line| !line.starts_with('#'));
        // In a build with other hashes, the instances that run are somewhere among these.
        let all_instances: BTreeSet<_> = names.clone().filter_map(without_hash).collect();
        let inputs = [sections(names), sections(all_instances.into_iter())].concat();
        let script = Path::new(&out).join(list.file_name());
        fs::write(&script, format!("SECTIONS {{ .text.hot : {{ {inputs} }} }} INSERT BEFORE .text;\n"))?;
        println!("cargo::rustc-link-arg-bin={}=-T{}", list.file_name().display(), script.display());
    }
    Ok(())
}

/// The first name keeps the list from being empty, which the linker refuses.
fn sections<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let patterns: String = names.map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect();
    format!("*(.text.hot\n{patterns})\n")
}

/// Unset for a name that ends before its hash.
fn without_hash(name: &str) -> Option<&str> {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_hexdigit());
    bare.ends_with("17h").then_some(bare)
}
