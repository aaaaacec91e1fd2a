//! Files that a slip of the hand or of the disk has damaged.

use config::{edit::Draft, variables::env_line};
use serde_json::{Value, json};

use super::*;

const KEYS: &[&str] =
    &["timezone", "owners", "owners.0", "agents.defaults.model", "agents.list.0", "tools.exec", "addressbook.a.note"];
const SAMPLES: &[&str] = &[
    "# Моё.\nowners:\n  - a # я\n  - b\nagents:\n  defaults: &d\n    model: ollama/tiny\n  list:\n  - id: x\n    <<: *d\n",
    "timezone: 'UTC'\r\naddressbook:\r\n  a:\r\n    note: |\r\n      ёж\r\n      😀\r\ntools: {exec: {allow: [git]}}\r\n",
    r#"{"owners": ["a"], "agents": {"defaults": {"model": "ollama/tiny"}, "list": [{"id": "x"}]}, "tools": {"exec": {}}}"#,
];

#[test]
fn an_edit_of_a_damaged_file_reads_back_or_changes_nothing() {
    for mut case in fuzz::cases(500, SAMPLES) {
        let text = case.text();
        let key = case.rng.choice(KEYS).unwrap();
        let values = [Value::Null, json!(text), json!(["ж", 7]), json!({"a": {"b": [{"c": text}]}})];
        let mut draft = Draft::new(&text);
        let value = case.rng.choice(values).unwrap();
        let before = draft.text();
        match draft.set(key, &value) {
            Err(_) => assert_eq!(draft.text(), before, "{key}"),
            Ok(()) => {
                let saved = Draft::new(&draft.text()).expose(key);
                assert!(value.is_null() || saved.unwrap().as_ref() == Some(&value), "{key} = {value}");
            }
        }
    }
}

#[test]
fn a_damaged_config_is_loaded_or_refused_without_quoting_a_secret() {
    let folder = Folder::with("", "");
    let variables = Variables::parse(FULL_ENV);
    for case in fuzz::cases(200, &[FULL]) {
        if let Err(errors) = config::parse_with(&folder.home, &case.text(), &variables) {
            assert!(variables.values.values().all(|secret| !errors.to_string().contains(secret.expose())), "{errors}");
        }
    }
}

#[test]
fn what_is_read_from_a_damaged_env_file_can_be_written_back() {
    let sample = "# Ключи\nexport A = pa$word # note\r\nB=\"two\nlines \\\"ж\\\"\"\nC='${A:-😀} $${B}'\n\nD=\n";
    for case in fuzz::cases(2000, &[sample, FULL_ENV]) {
        let read = Variables::parse(&case.text());
        let written: String = read.values.iter().map(|(name, value)| env_line(name, value.expose())).collect();
        assert!(Variables::parse(&written).values == read.values);
        assert!(read.warnings.iter().all(|warning| !warning.contains("secret")));
        assert_eq!(read.expand(&case.text().replace("${", "$${")), Ok(case.text()));
    }
}

#[test]
fn aliases_do_not_lift_the_limit_on_depth() {
    let open = "[".repeat(30);
    let close = "]".repeat(30);
    let chain: String = (1..70).map(|n| format!("a{n}: &a{n} {open}*a{}{close}\n", n - 1)).collect();
    let problem = Draft::new(&format!("a0: &a0 x\n{chain}")).expose("timezone").unwrap_err();
    assert!(problem.message.contains("too deep") && problem.line == Some(3));
}
