//! OpenClaw's config changes shape from release to release, and no shape may stop an import.

use config::{Home, variables::Variables};
use serde_json::{Value, json};

fn sample() -> Value {
    json!({
        "env": {"vars": {"LAB": "hidden"}},
        "models": {"providers": {"lab": {"baseUrl": "http://127.0.0.1:1/v1", "apiKey": "${LAB}", "models": [{"id": "m", "cost": {"input": 1}}]}}},
        "agents": {
            "defaults": {"model": {"primary": "lab/m", "fallbacks": ["xai/g"]}, "models": {"lab/m": {"alias": "em"}},
                "userTimezone": "UTC", "heartbeat": {"every": "1h", "to": "7", "activeHours": {"start": "08:00"}}},
            "list": [{"id": "a", "workspace": "w"}, {"id": "b", "workspace": "w", "sandbox": {"mode": "all"}, "tools": {"allow": ["read"]}}],
        },
        "bindings": [{"agentId": "b", "match": {"channel": "telegram", "accountId": "x", "peer": {"kind": "group", "id": -1}}}],
        "channels": {"telegram": {"botToken": "1:hidden", "allowFrom": [7], "groups": {"-1": {"topics": {"2": {"agentId": "a"}}}}}},
        "session": {"dmScope": "per-peer", "identityLinks": {"Ann": ["telegram:7"], "ann": ["telegram:8"], " ": []}},
        "commands": {"ownerAllowFrom": ["telegram:7"]},
        "tools": {"profile": "coding", "exec": {"timeoutSec": 5}, "web": {"search": {"apiKey": "hidden-too"}}},
        "mcp": {"servers": {"s": {"command": "s", "args": ["-v"], "env": {"S_TOKEN": "hidden"}}}},
        "skills": {"entries": {"k": {"enabled": false}}},
    })
}

fn pointers(value: &Value, here: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, inner)| (key.replace('/', "~1"), inner)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let below = |(step, inner): (String, &Value)| {
        [vec![format!("{here}/{step}")], pointers(inner, &format!("{here}/{step}"))].concat()
    };
    children.into_iter().flat_map(below).collect()
}

#[tokio::test]
async fn any_value_in_any_place_still_gives_a_plan_that_can_take_in_state() {
    let odd = [
        json!(null),
        json!(true),
        json!(-1),
        json!(1e30),
        json!(""),
        json!("Я: ${NO} #"),
        json!([[]]),
        json!({"x": {}}),
    ];
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path().join("new"));
    let none = Variables::default();
    let mut rng = fastrand::Rng::with_seed(6);
    for pointer in pointers(&sample(), "") {
        for _ in 0..4 {
            let mut document = sample();
            let value = &odd[rng.usize(..odd.len())];
            *document.pointer_mut(&pointer).unwrap() = value.clone();
            std::fs::write(folder.path().join("openclaw.json"), document.to_string()).unwrap();
            let plan = llmagent_openclaw::plan(folder.path(), None, &home, &none).await.unwrap();
            let checked = config::parse_with(&home, &plan.skeleton, &none);
            assert!(checked.is_ok(), "{pointer} = {value}: {}", checked.unwrap_err());
            assert!(!format!("{}{}", plan.config, plan.report).contains("hidden"), "{pointer} = {value}");
        }
    }
}

#[tokio::test]
async fn damaged_files_are_refused_or_give_a_plan_that_can_take_in_state() {
    let jobs = json!({"jobs": [
        {"name": "Утро", "schedule": {"kind": "cron", "expr": "0 30 8 * * 1-5", "tz": "Europe/Berlin"},
            "payload": {"kind": "agentTurn", "message": "Сводка"}, "delivery": {"channel": "telegram", "to": "-1:topic:2"}},
        {"id": "b", "schedule": {"kind": "at", "at": "2099-01-01 10:00"}, "payload": {"kind": "systemEvent", "text": "😀"}},
    ]});
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path().join("new"));
    let none = Variables::default();
    let settings = format!("// Моё\n{}", sample());
    let jobs = jobs.to_string();
    std::fs::create_dir(folder.path().join("cron")).unwrap();
    for (file, whole) in [("openclaw.json", &settings), ("cron/jobs.json", &jobs)] {
        for case in fuzz::cases(200, &[whole]) {
            std::fs::write(folder.path().join(file), &case.bytes).unwrap();
            match llmagent_openclaw::plan(folder.path(), None, &home, &none).await {
                Ok(plan) => drop(config::parse_with(&home, &plan.skeleton, &none).unwrap()),
                Err(error) => assert!(error.to_string().contains(file) && !format!("{error:#}").contains("hidden")),
            }
        }
        std::fs::write(folder.path().join(file), whole).unwrap();
    }
}

#[tokio::test]
async fn brackets_in_strings_and_comments_neither_hide_depth_nor_count_as_it() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path().join("new"));
    let none = Variables::default();
    for level in ["[']',", "[/*]*/", "[//]\n", r#"["\"]","#] {
        std::fs::write(folder.path().join("openclaw.json"), level.repeat(100_000)).unwrap();
        let error = llmagent_openclaw::plan(folder.path(), None, &home, &none).await.err().unwrap();
        assert!(error.to_string().contains("levels deep"), "{level}");
    }
    std::fs::write(folder.path().join("openclaw.json"), format!("{{note: '{}'}}", "[".repeat(200))).unwrap();
    assert!(llmagent_openclaw::plan(folder.path(), None, &home, &none).await.is_ok());
}
