//! Leaving OpenClaw: `llmagent import openclaw`.

mod real;
mod rights;
mod state;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use llmagent_tests::Home;
use serde_json::Value;

/// Writes a file in the `~/.openclaw` of this home's user.
fn put(home: &Home, path: &str, text: impl ToString) -> PathBuf {
    let path = folder(home).join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text.to_string()).unwrap();
    path
}

fn folder(home: &Home) -> PathBuf {
    home.user_folder().join(".openclaw")
}

/// The report, and the new config.
async fn import(home: &Home, arguments: &[&str]) -> (String, Value) {
    let report = home.cli(&[&["import", "openclaw"], arguments].concat()).await.ok();
    (report, yaml(home, "config.yaml"))
}

fn yaml(home: &Home, name: &str) -> Value {
    serde_saphyr::from_str(&home.read(name)).unwrap()
}

/// Every file below a folder, with its bytes.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() { snapshot(&path) } else { [(path.clone(), fs::read(path).unwrap_or_default())].into() }
        })
        .collect()
}

#[track_caller]
fn assert_says(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "no {words:?} in\n{text}");
    }
}
