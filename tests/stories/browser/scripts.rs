//! A skill's script drives the browser with real Playwright.

use bus::{browser::Lend, names::BROWSER};
use llmagent_tests::{OWNER, Output, Stack, repository};
use serde_json::json;

use super::{
    FENCE, act,
    driver::{Driver, owner},
    has, open, python_with,
    site::Site,
};

#[tokio::test]
async fn a_script_shares_the_cookies_and_the_guard_but_no_tab_and_no_file() {
    let Some(python) = python_with("playwright").await else { return };
    let site = Site::start().await;
    site.records.accounts.lock().insert("ivan".into(), "the script's own".into());
    let agent = Driver::start(&site, json!({})).await;
    agent.does(open(site.url("/widgets"))).await;
    let run = async |script: &str, arguments: &[&str]| {
        let url = agent.core.request(BROWSER, &Lend { scope: owner(), seconds: 120 }).await.unwrap();
        let mut command = agent.nats.program(&python);
        command.env("LLMAGENT_CDP_URL", url.expose()).arg(repository().join(script)).args(arguments);
        Output::of(&mut command, b"").await.ok()
    };
    let unlisted = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    unlisted.set_nonblocking(true).unwrap();
    let (closed, file) =
        (format!("http://{}", unlisted.local_addr().unwrap()), agent.nats.write("note.txt", "private"));
    let report = run("tests/fixtures/browser_script.py", &[&site.main, &closed, file.to_str().unwrap()]).await;
    let expected = json!({"tabs": 0, "cabinet": "Кабинет: ivan", "frame": true, "unlisted": 403, "ownProxy": 403, "file": "refused"});
    assert_eq!(report.parse::<serde_json::Value>().unwrap(), expected);
    assert!(unlisted.accept().is_err(), "the unlisted port was reached");

    has(&agent.does(act("snapshot")).await, "Разное");
    let signed_in = async || agent.does(open(site.url("/cabinet"))).await.contains("Кабинет: ivan");
    llmagent_tests::eventually("the script's sign-in is the agent's", signed_in).await;
}

#[tokio::test]
async fn the_example_skill_gets_the_browser_once_an_owner_has_approved_it() {
    let Some(python) = python_with("playwright").await else { return };
    let site = Site::start().await;
    let python = std::path::Path::new(&python).parent().unwrap();
    let config =
        json!({"channels": {"telegram": {}}, "browser": {"args": FENCE}, "network": {"allowPrivate": site.hosts()}});
    let stack = Stack::prepare(config).await;
    stack.set_env("PATH", format!("{}:{}", python.display(), std::env::var("PATH").unwrap()));
    for name in ["SKILL.md", "table.py"] {
        let shipped = std::fs::read(repository().join("deploy/skills/page-table").join(name)).unwrap();
        stack.write(format!("skills/page-table/{name}"), shipped);
    }
    stack.up().await;
    let command = format!("python3 {} {}", stack.path("skills/page-table/table.py").display(), site.url("/widgets"));
    stack.model.will_call("exec", json!({"command": command})).will_say("Готово.");
    let chat = stack.telegram.user(OWNER);
    chat.writes("Выгрузи таблицу.");
    let question = chat.sees("table.py").await;
    assert!(site.records.requests.lock().is_empty());
    chat.presses(&question, "Approve");
    chat.sees("Готово.").await;
    has(&stack.model.last_request().last_tool_result(), "Трек,Мест\nФинтех,12");
}
