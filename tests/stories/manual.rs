//! The written pages: their links lead somewhere, and their examples are accepted.

use std::path::{Path, PathBuf};

use llmagent_tests::{Home, Overlay, abroad::Authority, merge, repository};
use regex::Regex;
use serde_json::json;

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.is_file()).chain([repository().join("README.md")]).collect()
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].into()).collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        for link in found(r"\]\(([^):]+)\)", &prose(&page)) {
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_heading = || found(r"(?m)^#+ (.+)$", &prose(&target)).iter().any(|it| anchor(it) == wanted);
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}

#[tokio::test]
async fn every_example_of_the_config_is_valid() {
    let mut checked = 0;
    for page in pages() {
        let examples = found(r"(?s)```yaml\n(.*?)```", &std::fs::read_to_string(&page).unwrap());
        // The scheduler's own tests read the example of jobs.yaml.
        for example in examples.iter().filter(|example| !example.starts_with("jobs:")) {
            let mut config = json!({
                "models": {"providers": {"local": {"baseUrl": "http://127.0.0.1:8080/v1"}}},
                "agents": {"defaults": {"model": "local/qwen"}},
                "addressbook": {"me": {"addresses": ["cli:local"]}},
            });
            merge(&mut config, example.value());
            let home = Home::new();
            home.write("config.yaml", config.to_string());
            for variable in found(r"\$\{(\w+)", example) {
                home.set_env(&variable, format!("1:the-secret-of-{variable}"));
            }
            for file in found(r"caFile: (\w+\.cer)", example) {
                home.write(file, Authority::new("An example").der());
            }
            let check = home.cli(&["config", "check"]).await;
            assert_eq!(check.code, Some(0), "{}:\n{example}{}{}", page.display(), check.stdout, check.stderr);
            checked += 1;
        }
    }
    assert!(checked > 10, "only {checked} examples were found");
}
