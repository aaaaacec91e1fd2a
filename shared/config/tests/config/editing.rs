use config::edit::{self, Draft};
use serde_json::{Value, json};

use super::*;

fn after(text: &str, key: &str, value: &str) -> String {
    let mut draft = Draft::new(text);
    draft.set(key, &draft.value_for(key, value).unwrap()).unwrap();
    draft.text()
}

#[test]
fn an_edit_touches_only_its_own_bytes_and_leaves_a_backup() {
    let folder = Folder::with(FULL, FULL_ENV);
    edit::set(&folder.home, "tools.exec.timeout", "5m").unwrap();
    assert_eq!(folder.text(), FULL.replace("timeout: 2m # builds", "timeout: 5m # builds"));
    assert_eq!(std::fs::read_to_string(folder.home.root().join("config.yaml.bak")).unwrap(), FULL);
}

#[test]
fn an_edit_fits_the_way_the_file_is_written() {
    for (text, key, value, expected) in [
        ("", "tools.exec.timeout", "5m", "tools:\n  exec: {timeout: 5m}\n"),
        ("tools: # limits\n", "tools.deny", "[exec]", "tools: # limits\n  deny: [exec]\n"),
        ("tools: {ask: [a]} # c\n", "tools.ask.1", "b", "tools: {ask: [a, b]} # c\n"),
        ("owners: # c\n- a\n- b\nbus: {}\n", "owners", "[c]", "owners: [c] # c\nbus: {}\n"),
        ("owners:\n  - a # x\n  - b # y\n", "owners.a", "null", "owners:\n  - b # y\n"),
        (
            "agents:\n  list:\n    - id: a\n",
            "agents.list.A.maxSteps",
            "3",
            "agents:\n  list:\n    - id: a\n      maxSteps: 3\n",
        ),
        (
            "agents: {defaults: {model: a/b}}",
            "agents.defaults.model.fallbacks",
            "[a/c]",
            "agents: {defaults: {model: {primary: a/b, fallbacks: [a/c]}}}",
        ),
        ("{\"bus\": {}}", "language", "ru", "{\"bus\": {}, \"language\": \"ru\"}"),
        ("\u{feff}language: en\r\n", "timezone", "UTC", "\u{feff}language: en\r\ntimezone: UTC\r\n"),
        ("channels: {vk: {proxy_url: a}}", "channels.vk.proxy", "b", "channels: {vk: {proxy_url: b}}"),
        (
            "addressbook:\n  a:\n    note: |\n      x\n      y\n\nbus: {}\n",
            "addressbook.a.note",
            "b: #1",
            "addressbook:\n  a:\n    note: \"b: #1\"\n\nbus: {}\n",
        ),
    ] {
        assert_eq!(after(text, key, value), expected);
    }
}

#[test]
fn an_edit_takes_no_comment_of_a_neighbour() {
    for (text, key, value, expected) in [
        ("owners: [\n  a, # one\n  b, # two\n]\n", "owners.b", "null", "owners: [\n  a, # one\n]\n"),
        ("owners: [\n  a, # one\n  b # two\n]\n", "owners.b", "null", "owners: [\n  a, # one\n]\n"),
        ("owners: [\n  a, # one\n  # two\n  b\n]\n", "owners.a", "null", "owners: [\n  # two\n  b\n]\n"),
        ("owners: [a, # one\n  b]\n", "owners.b", "null", "# one\nowners: [a]\n"),
        ("{\"owners\": [\n  \"a\",\n  \"b\"\n]}", "owners.b", "null", "{\"owners\": [\n  \"a\"\n]}"),
        (
            "agents:\n  list:\n  - space: a # one\n    # two\n    id: b\n",
            "agents.list.b.space",
            "null",
            "agents:\n  list:\n  # two\n  - id: b\n",
        ),
        (
            "addressbook:\n  anna: # sister\n  - vk:1 # home\n  - vk:2\n",
            "addressbook.anna.addresses.2",
            "vk:3",
            "addressbook:\n  # home\n  anna: {addresses: [\"vk:1\", \"vk:2\", \"vk:3\"]} # sister\n",
        ),
    ] {
        assert_eq!(after(text, key, value), expected);
    }
}

#[test]
fn any_key_can_be_set_to_any_value_or_removed_and_comments_stay() {
    let keys: Vec<_> = Folder::with(FULL, FULL_ENV).load().unwrap().facts.lines.into_keys().collect();
    let long = "очень длинная строка ".repeat(9);
    let values = [
        json!("a: #b\n\"c\""),
        json!(7),
        json!("007"),
        json!([]),
        json!({"a": {"b": [long, {"c": "off"}]}}),
        json!([{"x": long}]),
    ];
    let original = Draft::new(FULL);
    let mut rng = fastrand::Rng::with_seed(9);
    for key in keys.iter().filter(|key| original.expose(key).unwrap().is_some()) {
        let mut draft = original.clone();
        let value = &values[rng.usize(..values.len())];
        draft.set(key, value).unwrap();
        assert_eq!(draft.expose(key).unwrap().as_ref(), Some(value), "{key}");
        if !original.expose(key).unwrap().is_some_and(|old| old.is_object() || old.is_array()) {
            assert!(
                FULL.split('#').skip(1).all(|comment| draft.text().contains(comment.lines().next().unwrap())),
                "{key}"
            );
        }
        draft.set(key, &Value::Null).unwrap();
    }
}

#[test]
fn a_bad_edit_changes_nothing() {
    let folder = Folder::with(FULL, FULL_ENV);
    for (key, value, expected) in [
        ("tools.exec.timeout", "soon", "expected a duration"),
        ("tools.exce.timeout", "5m", "did you mean `exec`?"),
        ("agents.list.ghost.maxSteps", "3", "no such item"),
        ("agents.list.kitchen", "null", "there is no agent `kitchen`"),
    ] {
        let error = edit::set(&folder.home, key, value).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(folder.text(), FULL);
}

#[test]
fn edits_at_the_same_time_all_arrive() {
    let folder = Folder::with(MODEL, "");
    std::thread::scope(|scope| {
        for n in 0..8 {
            let home = &folder.home;
            scope.spawn(move || {
                edit::change(home, |draft| Ok(draft.push("tools.deny", &json!(format!("t{n}")))?)).unwrap()
            });
        }
    });
    assert_eq!(folder.load().unwrap().settings.tools.deny.len(), 8);
}

#[test]
fn a_new_owner_is_the_only_one_and_a_contact_gains_addresses() {
    let folder = Folder::with(&format!("{MODEL}channels: {{telegram: {{botToken: a, allowFrom: [7]}}}}\n"), "");
    for _ in 0..2 {
        edit::add_owner(&folder.home, &"vk/default:8".parse().unwrap()).unwrap();
        edit::add_contact(&folder.home, "Анна С.", &"vk:8".parse().unwrap()).unwrap();
        edit::add_contact(&folder.home, "анна с.", &"telegram:9".parse().unwrap()).unwrap();
    }
    let settings = folder.load().unwrap().settings;
    assert_eq!(settings.owners, ["Анна С."]);
    assert_eq!(settings.contacts[0].addresses.len(), 2);
}

#[test]
fn reading_hides_literal_secrets_and_shows_references() {
    let draft = Draft::new(
        "channels: {telegram: {botToken: s3cret, proxy: \"socks5://u:s3cret@h:1\", botTokn: s3cret}, vk: {token: \"${VK}\"}}\n\
         mcp: {servers: {a: {args: [--token, s3cret, --api-key=s3cret, -v], env: {X: s3cret}}, b: {command: x --key s3cret}}}\n\
         plugins: {mail: {config: {host: example.org, password: s3cret}}}",
    );
    let shown = draft.get("").unwrap().unwrap().to_string();
    assert!(
        !shown.contains("s3cret") && ["${VK}", "example.org", "-v"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
    assert_eq!(draft.get("mcp.servers.a.args[1]").unwrap().unwrap(), "[secret]");
}
