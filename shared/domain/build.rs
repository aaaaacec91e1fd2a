//! Lists the catalogs in `locales/`, so that a new language is one file.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=locales");
    let mut catalogs = Vec::new();
    for file in fs::read_dir("locales")? {
        let path = fs::canonicalize(file?.path())?;
        if let Some(code) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".ftl")) {
            catalogs.push(format!("({code:?}, include_str!({path:?}))"));
        }
    }
    catalogs.sort();
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("catalogs.rs"), format!("[{}]", catalogs.join(", ")))
}
