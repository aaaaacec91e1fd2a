//! The config: the same meaning in another spelling, and never a wider right.

use serde_json::json;

use super::*;

async fn converted(mut document: Value) -> (String, Value) {
    let home = Home::new();
    document["agents"]["defaults"]["model"] = "ollama/tiny".into();
    put(&home, "openclaw.json", document);
    let imported = import(&home, &[]).await;
    home.cli(&["config", "check"]).await.ok();
    imported
}

#[tokio::test]
async fn includes_variables_and_secret_references_end_in_the_env_file() {
    let home = Home::new();
    put(&home, "openclaw.json", "\u{feff}// Mine.\r\n{ $include: ['parts/a.json5'], env: {vars: {PORT: '8000'}}, novelty: {x: 'hidden-0'},
        secrets: {providers: {safe: {source: 'file', path: '~/.openclaw/safe.json'}}},
        agents: {defaults: {model: {primary: 'lab/m', fallbacks: ['obscure/x']}, models: {'lab/m': {alias: 'em'}}}},
        channels: {signal: {token: 'hidden-1'}, telegram: {allowFrom: ['tg:2', '@name'], botToken: {source: 'file', provider: 'safe', id: '/bot'},
          proxy: 'socks5://u:hidden-2@127.0.0.1:1', accounts: {Second: {botToken: {source: 'exec', provider: 'pass', id: 'b'}}}}},
        mcp: {servers: {n: {command: 'n', args: ['--token', 'hidden-3', '-v'], env: {N_KEY: 'hidden-4', MODE: 'fast'}}}},}");
    put(&home, "parts/a.json5", "{channels: {telegram: {allowFrom: [1]}}, models: {$include: 'b.json5'}}");
    put(
        &home,
        "parts/b.json5",
        "{providers: {lab: {baseUrl: 'http://127.0.0.1:${PORT}/v1', apiKey: '${LAB_SECRET}', models: [{id: 'm', cost: {input: 0.5}}]}}}",
    );
    put(&home, "safe.json", json!({"bot": "1:hidden-5"}));
    put(&home, ".env", "LAB_SECRET='hidden-6'\n");
    let (report, config) = import(&home, &[]).await;

    let lab = json!({"baseUrl": "http://127.0.0.1:8000/v1", "apiKey": "${LAB_SECRET}", "models": [{"id": "m", "alias": "em", "cost": {"input": 0.5}}]});
    assert_eq!(config["models"]["providers"]["lab"], lab);
    assert_eq!(config["channels"]["telegram"]["accounts"]["default"]["allowFrom"], json!(["1", "2"]));
    assert_eq!(config["mcp"]["servers"]["n"]["env"]["MODE"], "fast");
    assert!(!report.contains("hidden-") && !config.to_string().contains("hidden-"), "{report}{config}");
    assert_says(
        &home.read(".env"),
        &["hidden-2", "hidden-3", "hidden-4", "TELEGRAM_BOT_TOKEN=1:hidden-5", "LAB_SECRET=hidden-6"],
    );
    assert_says(
        &report,
        &["novelty", "channel signal", "@name", "TELEGRAM_SECOND_BOT_TOKEN", "OBSCURE_BASE_URL", "Stop OpenClaw"],
    );
    home.cli(&["config", "check"]).await.ok();
}

#[tokio::test]
async fn a_binding_without_an_account_and_an_open_policy_gain_nothing() {
    let (_, config) = converted(json!({
        "agents": {"list": [{"id": "main"}, {"id": "Night Shift"}]},
        "bindings": [{"agentId": "night shift", "match": {"channel": "Telegram"}}],
        "channels": {"telegram": {"dmPolicy": "open", "allowFrom": [7]}},
    }))
    .await;
    assert_eq!(
        config["bindings"],
        json!([{"agentId": "night-shift", "match": {"channel": "telegram", "accountId": "default"}}])
    );
    assert_eq!(config["channels"]["telegram"]["accounts"]["default"]["dmPolicy"], "allowlist");
}

#[tokio::test]
async fn chats_that_openclaw_refused_for_lack_of_a_binding_stay_refused() {
    let (_, config) = converted(json!({
        "agents": {"ownership": "explicit", "entries": {"a": {}, "b": {}}},
        "bindings": [{"agentId": "b", "match": {"channel": "telegram", "peer": {"kind": "dm", "id": 7}}}],
        "channels": {"telegram": {"allowFrom": [7, 8], "groups": {"-1": {}}}},
    }))
    .await;
    let account = &config["channels"]["telegram"]["accounts"]["default"];
    assert_eq!((&account["dmPolicy"], &account["allowFrom"]), (&json!("allowlist"), &json!(["7"])));
    assert_eq!(account["groups"]["-1"]["enabled"], false);
}

#[tokio::test]
async fn restrictions_that_have_no_counterpart_become_stricter_ones() {
    let (_, config) = converted(json!({
        "agents": {"list": [
            {"id": "main"},
            {"id": "painter", "tools": {"allow": ["canvas"]}},
            {"id": "reader", "sandbox": {"mode": "non-main", "workspaceAccess": "ro"}},
            {"id": "free", "tools": {"profile": "full", "exec": {"security": "deny"}}},
        ]},
        "tools": {"profile": "messaging", "deny": ["git__push"], "web": {"fetch": {"enabled": false}}},
        "channels": {"telegram": {"groupPolicy": "open", "groups": {"-1": {"requireMention": false, "tools": {"deny": ["message"]},
            "topics": {"4": {"allowFrom": [7], "agentId": "reader"}}}}}},
        "mcp": {"servers": {"git": {"command": "g", "toolFilter": {"include": ["log"]}}}},
    }))
    .await;
    let tools = |agent: usize| &config["agents"]["list"][agent]["tools"];
    assert_eq!(tools(0), &json!({"allow": ["message", "budget"], "deny": ["message"]}));
    assert_eq!(tools(1)["deny"], json!(["*"]));
    assert_eq!(tools(2)["allow"], json!(["budget"]));
    assert_says(&tools(2)["deny"].to_string(), &["write", "exec", "message"]);
    assert_eq!((&tools(3)["allow"], &tools(3)["deny"]), (&json!(["*"]), &json!(["exec"])));
    assert_eq!(
        (&config["tools"]["exec"]["security"], &tools(3)["exec"]["security"]),
        (&json!("full"), &json!("allowlist"))
    );
    assert_eq!(config["tools"]["deny"], json!(["mcp_git_push", "web_fetch"]));
    assert_eq!(config["mcp"]["servers"]["git"]["enabled"], false);
    assert_eq!(config["channels"]["telegram"]["accounts"]["default"]["groups"]["-1"]["allowFrom"], json!(["7"]));
    assert_eq!(config["bindings"][0]["match"]["peer"]["id"], "-1:topic:4");
}

#[tokio::test]
async fn what_a_sandbox_hid_stays_out_of_reach_and_approved_programs_stay_approved() {
    let home = Home::new();
    put(&home, "openclaw.json", json!({"agents": {"defaults": {"model": "ollama/tiny", "sandbox": {"mode": "all"}}}}));
    let allowlist = json!([{"pattern": "/usr/bin/jq"}, {"pattern": "git", "argPattern": "^status"}]);
    put(
        &home,
        "exec-approvals.json",
        json!({"defaults": {"security": "allowlist", "ask": "off"}, "agents": {"main": {"allowlist": allowlist}}}),
    );
    put(&home, "workspace/SOUL.md", "Be kind.");
    put(&home, "workspace/taxes/2025.txt", "private");
    let (_, config) = import(&home, &[]).await;
    assert_eq!(config["tools"]["exec"], json!({"allow": ["/usr/bin/jq"]}));
    assert_eq!(
        (home.read("workspace/SOUL.md"), home.read("set-aside/main/taxes/2025.txt")),
        ("Be kind.".into(), "private".into())
    );
    assert!(!home.path("workspace/taxes").exists());
}

#[tokio::test]
async fn a_damaged_config_is_refused_by_line_and_leaves_nothing() {
    let home = Home::new();
    for (text, said) in [
        ("{\n token: 'hidden' 'x'}".into(), "not valid JSON5 at line 2"),
        ("{$include: 'openclaw.json'}".into(), "circle"),
        ("[".repeat(100_000), "levels deep"),
        ("[]".into(), "does not hold an object"),
    ] {
        put(&home, "openclaw.json", text);
        let error = home.cli(&["import", "openclaw"]).await.fails(1);
        assert!(error.contains(said) && !error.contains("hidden") && !home.root().exists(), "{error}");
    }
}

#[tokio::test]
async fn the_only_person_let_in_becomes_the_owner_and_lists_of_delegates_are_kept() {
    for (allowed, owners) in [
        (json!([5]), json!(["me"])),
        (json!([5, 6]), Value::Null),
        (json!([5, "*"]), Value::Null),
        (json!([5, "@dad"]), Value::Null),
    ] {
        let home = Home::new();
        let agents = json!([{"id": "main", "subagents": {"allowAgents": ["Coder"]}}, {"id": "coder"}]);
        let telegram = json!({"botToken": "1:a", "allowFrom": allowed, "historyLimit": 7});
        let agents = json!({"defaults": {"model": "ollama/x"}, "list": agents});
        put(&home, "openclaw.json", json!({"agents": agents, "channels": {"telegram": telegram}}));
        let (_, config) = import(&home, &[]).await;
        assert_eq!(config["owners"][0], owners[0]);
        assert_eq!(config["agents"]["list"][0]["subagents"]["allowAgents"], json!(["coder"]));
        assert_eq!(config["channels"]["telegram"]["accounts"]["default"]["historyLimit"], 7);
    }
}

#[tokio::test]
async fn discord_slack_and_whatsapp_come_over_with_their_bindings_and_admit_nobody_new() {
    let (report, config) = converted(json!({
        "agents": {"list": [{"id": "main"}, {"id": "mods"}, {"id": "work"}]},
        "bindings": [
            {"agentId": "mods", "match": {"channel": "discord", "guildId": "700", "roles": ["31"]}},
            {"agentId": "work", "match": {"channel": "slack", "teamId": "T1"}},
            {"agentId": "work", "match": {"channel": "whatsapp", "peer": {"kind": "dm", "id": "+7 900 123-45-67"}}},
        ],
        "session": {"identityLinks": {"me": ["discord:4004", "slack:U5005", "whatsapp:+79001234567"]}},
        "channels": {
            "discord": {"token": "hidden-1", "dm": {"policy": "allowlist", "allowFrom": ["<@4004>"]}, "guilds": {
                "700": {"requireMention": false, "users": ["4004"], "tools": {"deny": ["exec"]},
                    "channels": {"5001": {"allow": true}, "5002": {"allow": false}, "5003": {"users": ["*"]}}},
                "701": {"roles": ["31"]},
                "702": {"users": ["4004"], "channels": {"*": {"users": ["*"]}, "5004": {}}},
                "*": {"users": ["4004"]},
            }},
            "slack": {"botToken": "hidden-2", "appToken": "hidden-3", "mode": "socket", "allowFrom": ["user:u5005"],
                "channels": {"C042": {}, "#secret": {"enabled": false}, "*": {}}},
            "whatsapp": {"allowFrom": ["+79001234567"], "groups": {"1203@g.us": {"requireMention": false}}},
        },
    }))
    .await;
    assert!(!report.contains("hidden-") && !config.to_string().contains("hidden-"), "{report}{config}");
    assert_says(&report, &["channels login whatsapp", "a role admits nobody", "group #secret"]);
    assert_eq!((config["bindings"].as_array().unwrap().len(), &config["owners"]), (3, &json!(["me"])));
    assert_eq!(config["bindings"][2]["match"]["peer"]["id"], "+79001234567");
    assert_says(&config["agents"]["list"][1]["tools"]["deny"].to_string(), &["exec"]);

    let [discord, slack, whatsapp] =
        ["discord", "slack", "whatsapp"].map(|it| &config["channels"][it]["accounts"]["default"]);
    assert_eq!((&discord["dmPolicy"], &discord["allowFrom"]), (&json!("allowlist"), &json!(["4004"])));
    let groups = json!({
        "5001": {"requireMention": false, "allowFrom": ["4004"]},
        "5002": {"enabled": false, "requireMention": false, "allowFrom": ["4004"]},
        "5003": {"requireMention": false, "allowFrom": ["*"]},
        "700": {"enabled": false, "requireMention": true, "allowFrom": ["*"]},
        "701": {"requireMention": true, "allowFrom": []},
        "702": {"requireMention": true, "allowFrom": ["*"]},
        "5004": {"requireMention": true, "allowFrom": ["4004"]},
        "*": {"requireMention": true, "allowFrom": ["4004"]},
    });
    assert_eq!(discord["groups"], groups);
    assert_eq!(
        (&slack["groups"]["C042"]["allowFrom"], &slack["groups"]["*"]["enabled"]),
        (&json!(["*"]), &json!(false))
    );
    assert_eq!(whatsapp["dmPolicy"], "allowlist");
    assert_eq!(whatsapp["groups"]["1203@g.us"]["allowFrom"], json!(["+79001234567"]));
}
