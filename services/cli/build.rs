//! Finds the commit for `--version`, and has the linker keep the code that every message needs together.

use std::{env, fs, io, path::Path, process::Command};

const HOT_FUNCTIONS: &str = "hot-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=LLMAGENT_COMMIT");
    let commit = env::var("LLMAGENT_COMMIT").ok().or_else(checked_out).filter(|commit| !commit.is_empty());
    let commit = commit.map(|commit| format!(" ({commit})")).unwrap_or_default();
    println!("cargo::rustc-env=LLMAGENT_VERSION={}{commit}", env!("CARGO_PKG_VERSION"));
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        order_functions()?;
    }
    Ok(())
}

/// An unpacked source has no commit, even if it lies within some other repository.
fn checked_out() -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    };
    Path::new("../../.git").exists().then_some(())?;
    // This log grows with each move of HEAD. A missing file would make every build a new one.
    let moves = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists());
    moves.iter().for_each(|log| println!("cargo::rerun-if-changed={log}"));
    git(&["rev-parse", "--short=10", "HEAD"])
}

/// The kernel maps code in blocks of 64 KiB or more, so a few scattered functions would keep all of it in memory.
fn order_functions() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    let list = fs::read_to_string(HOT_FUNCTIONS)?;
    let patterns: String =
        list.lines().filter(|line| !line.starts_with('#')).map(|it| format!(".text.{it}*\n")).collect();
    let script = Path::new(&env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("hot.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ *(\n{patterns}) }} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
