use std::{os::unix::fs::PermissionsExt, time::Duration};

use bus::slices;
use domain::settings::{DmPolicy, SandboxMode};
use serde_json::json;

use super::*;

fn slice<T: serde::de::DeserializeOwned>(config: &Config, service: &str) -> T {
    serde_json::from_value(config.slice(service).config).unwrap()
}

fn error(text: &str) -> String {
    Folder::with(text, "").load().unwrap_err()
}

#[test]
fn a_full_example_resolves_with_inheritance_and_narrowing() {
    let folder = Folder::with(FULL, FULL_ENV);
    let config = folder.load().unwrap();
    assert_eq!(config.warnings, [""; 0]);
    let settings = &config.settings;
    let main = settings.agent("main").unwrap();
    let kitchen = settings.agent("kitchen").unwrap();
    assert_eq!(main.models, ["box/large-4.1", "box/tiny", "deepseek/deepseek-chat"]);
    assert_eq!(settings.model("big").unwrap().context_window, 65_536);
    assert_eq!(settings.providers["box"].base_url, "http://127.0.0.1:9000/v1");
    assert_eq!((main.default, kitchen.default, kitchen.max_steps), (true, false, 25));
    assert_eq!(kitchen.workspace, folder.home.root().join("workspace-kitchen"));
    assert_eq!(settings.workspace(kitchen, &kitchen.space), folder.home.root().join("shared-house"));
    assert_eq!((kitchen.quota.daily_tokens, kitchen.quota.monthly_cost), (Some(50_000), Some(20.0)));
    assert_eq!((&kitchen.exec.allow[..], kitchen.exec.timeout), (&["make".to_owned()][..], Duration::from_secs(120)));
    assert_eq!((kitchen.sandbox.mode, kitchen.sandbox.per_session), (Some(SandboxMode::All), true));
    assert_eq!(settings.bindings[1].matches.to_string(), "telegram group:-100777");
    let account = &settings.channels["telegram"].accounts["kitchen"];
    assert_eq!((account.dm_policy, &account.allow_from[..]), (DmPolicy::Allowlist, &["502".into(), "503".into()][..]));
    assert!(account.groups["-100777"].require_mention);
    assert_eq!(settings.channels["matrix"].accounts["default"].dm_policy, DmPolicy::Open);
    assert_eq!(settings.lines["agents.list.1.tools.allow.1"], 39);
    assert!(!format!("{config:?}").contains("-secret"));
}

#[test]
fn each_service_gets_its_own_slice_and_no_other_secret() {
    let config = Folder::with(FULL, FULL_ENV).load().unwrap();
    let names: Vec<_> = config.services().into_iter().map(|service| service.name).collect();
    assert_eq!(names.join(" "), "agent-core telegram vk memory scheduler mcp browser keepassxc-bridge uuid matrix");
    assert!(config.services()[2].remote);
    let telegram: slices::Channel = slice(&config, "telegram");
    assert_eq!(telegram.accounts.keys().collect::<Vec<_>>(), ["default", "kitchen"]);
    assert_eq!(telegram.accounts["kitchen"].api_root, "http://127.0.0.1:8081");
    assert_eq!(telegram.accounts["kitchen"].proxy.as_ref().unwrap().expose(), "socks5h://127.0.0.1:9050");
    assert_eq!(telegram.owners, ["501"]);
    let beats = slice::<slices::Scheduler>(&config, "scheduler").heartbeats;
    assert_eq!((beats.len(), beats[0].every.as_secs(), beats[0].suppress_ok), (1, 5400, false));
    assert_eq!(config.slice("matrix").config, json!({"port": 8448, "phone": "+7900", "tls": true}));
    for (secret, holder) in
        [("main-secret", "telegram"), ("vk-secret", "vk"), ("wiki-secret", "mcp"), ("box-secret", "memory")]
    {
        let holders: Vec<_> =
            names.iter().filter(|name| config.slice(name).config.to_string().contains(secret)).collect();
        assert_eq!(holders, [holder]);
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "  \r\n"));
    let folder = Folder::with(FULL, FULL_ENV);
    let clean = folder.load().unwrap().settings;
    folder.write("config.yaml", &windows(FULL));
    folder.write(".env", &windows(FULL_ENV));
    assert_eq!(folder.load().unwrap().settings, clean);
}

#[test]
fn an_error_names_the_key_the_line_and_the_nearest_spelling() {
    for (rest, expected) in [
        ("tools:\n  exec:\n    timout: 5m", "line 4: tools.exec.timout: unknown key; did you mean `timeout`?"),
        ("channels: {telegarm: {}}", "did you mean `telegram`?"),
        ("session: {dmScope: per-pear}", "session.dmScope: unknown value; did you mean `per-peer`?"),
        ("timezone: Europe/Moskow", "did you mean `Europe/Moscow`?"),
        ("tools: {exec: {timeout: 60}}", "tools.exec.timeout: expected a duration"),
        ("tools: {deny: [\"group:runtim\"]}", "tools.deny.0: unknown group; did you mean `group:runtime`?"),
        ("tools: {deny: [\"${UNSET}\"]}", "tools.deny.0: the variable UNSET is not set"),
        (
            "bindings: [{agentId: mian, match: {channel: vk}}]",
            "bindings.0.agentId: there is no agent `mian`; did you mean `main`?",
        ),
        ("owners: [nobody]", "owners.0: `nobody` is neither a contact nor an address"),
        ("language: en\nlanguage: ru", "line 3: `language` is already set on line 2"),
        ("channels: {vk: {token: ${X}}}", "in quotes"),
        ("mcp: {servers: {a: {}}}", "mcp.servers.a: give either `command`"),
    ] {
        let found = error(&format!("{MODEL}{rest}\n"));
        assert!(found.contains(expected), "{rest}: {found}");
    }
    assert!(error("").contains("no model is set"));
    assert_eq!(error("langage: en\ntimzone: UTC\n").lines().count(), 2);
}

#[test]
fn no_error_quotes_a_secret() {
    const SECRET: &str = "123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw";
    for rest in [
        "channels: {telegram: {botTokn: SECRET}}",
        "channels: {telegram: {botToken:SECRET}}",
        "channels: {telegram: {botToken SECRET}}",
        "channels: {telegram: {botToken: \"SECRET}}",
        "channels: {telegram: {proxy: SECRET, streaming: SECRET, dmPolicy: SECRET, apiRoot: SECRET}}",
        "channels:\n  telegram: SECRET",
    ] {
        let found = error(&format!("{MODEL}{}\n", rest.replace("SECRET", SECRET)));
        assert!(!found.contains("AAHdq"), "{found}");
    }
}

#[test]
fn an_unset_variable_disables_only_what_needs_it() {
    let config = Folder::with(FULL, &FULL_ENV.replace("MAIN_BOT", "A").replace("WIKI_KEY", "B")).load().unwrap();
    assert_eq!(config.settings.channels["telegram"].accounts.keys().collect::<Vec<_>>(), ["kitchen"]);
    assert!(slice::<slices::Channel>(&config, "telegram").disabled["default"].contains("MAIN_BOT"));
    let mcp: slices::Mcp = slice(&config, "mcp");
    assert!(mcp.servers.contains_key("clock") && mcp.disabled["wiki"].contains("WIKI_KEY"));
    assert_eq!(config.warnings.len(), 2, "{:?}", config.warnings);
}

#[test]
fn nobody_is_an_owner_by_inference_and_the_only_listed_person_learns_what_to_add() {
    let load = |text: &str| Folder::with(&format!("{MODEL}{text}"), "").load().unwrap();
    let alone = load("channels: {telegram: {botToken: a, allowFrom: 7}}");
    assert_eq!((alone.settings.owners.len(), alone.settings.likely_owner.as_deref()), (0, Some("telegram:7")));
    assert!(alone.warnings[0].contains(r#"add `owners: ["telegram:7"]`"#), "{:?}", alone.warnings);
    for text in [
        "channels: {telegram: {botToken: \"${UNSET}\", allowFrom: [7]}, vk: {token: b, allowFrom: [8]}}",
        "channels: {telegram: {botToken: a, allowFrom: [\"*\"]}}",
        "owners: []\nchannels: {telegram: {botToken: a, allowFrom: 7}}",
    ] {
        assert_eq!(load(text).settings.likely_owner, None, "{text}");
    }
}

#[test]
fn well_known_providers_need_only_their_variables() {
    let provider = |name: &str, env: &str| Folder::with(MODEL, env).load().unwrap().settings.providers[name].clone();
    assert_eq!(provider("openai", "").missing_key.unwrap(), "OPENAI_API_KEY");
    assert_eq!(provider("anthropic", "ANTHROPIC_API_KEY=k").api_key.unwrap().expose(), "k");
    let own = provider("openai", "OPENAI_BASE_URL=http://127.0.0.1:1/v1/");
    assert_eq!((own.base_url.as_str(), own.missing_key), ("http://127.0.0.1:1/v1", None));
    for (host, url) in
        [("0.0.0.0", "http://127.0.0.1:11434/v1"), ("box:99", "http://box:99/v1"), ("https://box/", "https://box/v1")]
    {
        assert_eq!(provider("ollama", &format!("OLLAMA_HOST={host}")).base_url, url);
    }
}

#[test]
fn keys_come_from_files_and_from_an_agents_profiles() {
    let folder = Folder::with(&format!("{MODEL}channels: {{vk: {{token: {{file: vk.key}}}}}}"), "OTHER=from-env");
    folder.write("vk.key", "\u{feff}from-file\r\n");
    let profiles = json!({"version": 1, "profiles": {
        "openai:work": {"type": "api_key", "provider": "openai", "key": "second"},
        "openai:default": {"type": "api_key", "provider": "OpenAI", "key": "first"},
        "deepseek:a": {"type": "token", "provider": "deepseek", "tokenRef": {"source": "env", "id": "OTHER"}},
        "anthropic:me": {"type": "oauth", "provider": "anthropic", "access": "a"}}});
    folder.write("agents/main/agent/auth-profiles.json", &profiles.to_string());
    let config = folder.load().unwrap();
    assert_eq!(slice::<slices::Channel>(&config, "vk").accounts["default"].token.expose(), "from-file");
    let keys: Vec<_> = config.settings.agents[0].keys.iter().map(|(name, key)| (name.as_str(), key.expose())).collect();
    assert_eq!(keys, [("deepseek", "from-env"), ("openai", "first")]);
    assert!(config.warnings[0].contains("anthropic:me"));
}

#[test]
fn any_value_survives_the_env_file() {
    let mut rng = fastrand::Rng::with_seed(3);
    let alphabet: Vec<char> = "aЯ1 $#'\"\\n\n\r={}".chars().collect();
    for _ in 0..2000 {
        let value: String = (0..rng.usize(1..10)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        let read = Variables::parse(&format!("{}B=2", config::variables::env_line("A", &value)));
        assert_eq!((read.get("A"), read.get("B")), (Some(value.as_str()), Some("2")));
    }
    let read = Variables::parse("export A = pa$word # note\nbroken\nB=\"two\nlines\"\nC=\"open\nD=4");
    assert_eq!((read.get("A"), read.get("B"), read.get("D")), (Some("pa$word"), Some("two\nlines"), Some("4")));
    assert_eq!(read.warnings.len(), 2);
    assert_eq!(read.expand("${D}$${D}${E:-5}${not one}").unwrap(), "4${D}5${not one}");
}

#[test]
fn damaged_and_oversized_texts_are_refused_without_a_panic() {
    let folder = Folder::with(FULL, FULL_ENV);
    let mut rng = fastrand::Rng::with_seed(5);
    let chars = FULL.chars().collect::<Vec<_>>();
    for _ in 0..300 {
        let mut damaged = chars.clone();
        damaged[rng.usize(..chars.len())] = [':', '{', ']', '\n', '"', '&', '*', 'ж', '-'][rng.usize(..9)];
        damaged.truncate(rng.usize(chars.len() / 2..chars.len() * 2));
        if let Err(errors) = config::parse(&folder.home, &String::from_iter(damaged)) {
            assert!(!errors.to_string().contains("-secret"));
        }
    }
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(error(&format!("a0: &a0 x\n{laughs}")).contains("too deep or too large"));
    folder.write("config.yaml", &"#".repeat(2 << 20));
    assert!(config::load(&folder.home).unwrap_err().to_string().contains("1 MiB"));
}

#[test]
fn a_workspace_is_started_once_and_then_left_alone() {
    let folder = Folder::with(MODEL, "");
    let config = folder.load().unwrap();
    let workspace = folder.home.workspace("main");
    folder.home.prepare(&config).unwrap();
    let files = std::fs::read_dir(&workspace).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    assert!((1..600).contains(&files.filter(|file| file.is_file()).map(|file| file.len()).sum::<u64>()));
    assert_eq!(workspace.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::remove_file(workspace.join("SOUL.md")).unwrap();
    folder.home.prepare(&config).unwrap();
    assert!(!workspace.join("SOUL.md").exists());
}

#[test]
fn the_reference_is_current_and_describes_every_key() {
    let generated = config::catalog::reference();
    assert!(!generated.contains("|  |"), "a key has no doc comment:\n{generated}");
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/config-reference.md")).unwrap();
    assert!(page == generated, "run `llmagent config schema --markdown > docs/config-reference.md`");
}
