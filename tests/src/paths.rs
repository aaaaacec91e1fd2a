//! Where the tests find things.

use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

/// The folder of the binaries under test: `LLMAGENT_BIN`, or the one that cargo built this program for.
pub fn binaries() -> PathBuf {
    if let Some(folder) = std::env::var_os("LLMAGENT_BIN") {
        return std::path::absolute(folder).unwrap();
    }
    let program = std::env::current_exe().unwrap();
    let folder = program.parent().unwrap();
    if folder.ends_with("deps") { folder.parent().unwrap().into() } else { folder.into() }
}

/// A program such as `llmagent` or `llmagent-memory`.
pub fn binary(name: &str) -> PathBuf {
    let path = binaries().join(name);
    assert!(
        path.exists(),
        "{} is not built; run `cargo build --workspace --all-targets --features llmagent/whatsapp`",
        path.display()
    );
    path
}

/// Data that is not part of the project, under `LLMAGENT_OUTSIDE_DATA` or else in `shared` beside the checkout.
/// When it is absent, this says that the test is skipped.
pub fn outside_data(relative: &str) -> Option<PathBuf> {
    let root = std::env::var_os("LLMAGENT_OUTSIDE_DATA").map_or_else(|| repository().join("../shared"), PathBuf::from);
    let found = root.join(relative).canonicalize().ok();
    if found.is_none() {
        skipped(&format!("{relative} is not in {}; set LLMAGENT_OUTSIDE_DATA", root.display()));
    }
    found
}

/// Says why a test does not run, past the test runner's capture of output.
pub fn skipped(reason: &str) {
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}
