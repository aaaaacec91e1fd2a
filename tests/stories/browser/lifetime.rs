//! Starting, stopping and crashing, and whose cookies and tabs are whose.

use std::time::Duration;

use bus::{names::BROWSER, tools::Events};
use domain::{
    event::{Event, Happening},
    tool::Scope,
};
use llmagent_tests::{Signal, eventually, process};
use serde_json::json;

use super::{
    act, chromiums, click,
    driver::{Driver, guest, owner},
    enter, has, open,
    site::Site,
    submit,
};

async fn sign_up(agent: &Driver, site: &Site) {
    agent.does(open(site.url("/signup"))).await;
    for (label, text) in
        [("Почта", "ivan@example.org"), ("Пароль", "typed-by-hand"), ("Повторите пароль", "typed-by-hand")]
    {
        agent.does(enter(&format!("textbox \"{label}\""), text)).await;
    }
    has(&agent.does(click("button \"Создать\"")).await, "Заявка на хакатон");
}

async fn all_gone(agent: &Driver) {
    let left = async || match agent.nats.processes().into_iter().find(|(_, line)| line.contains("chromium")) {
        Some(process) => Err(process),
        None => Ok(()),
    };
    eventually("no part of Chromium is left", left).await;
}

#[tokio::test]
async fn a_sign_in_outlasts_crashes_and_stays_with_the_owner_and_chromium_never_outlives_the_service() {
    let site = Site::start().await;
    let mut agent = Driver::start(&site, json!({"maxTabs": 2})).await;
    assert!(chromiums(&agent.nats).is_empty(), "it starts on demand");
    sign_up(&agent, &site).await;

    agent.does(open(site.url("/quick"))).await;
    let (_, approved) = agent.asks(submit("button \"Отправить\"")).await;
    site.records.stalling.send_replace(true);
    let crash = async {
        eventually("the site has the form", async || !site.registrations().is_empty()).await;
        process::signal(chromiums(&agent.nats)[0].0, Signal::KILL);
    };
    has(&tokio::join!(agent.send(&approved), crash).0.text, "Do not repeat a submit");
    assert!(agent.send(&approved).await.failed);
    has(&agent.does(open(site.url("/cabinet"))).await, "Кабинет: ivan@example.org");
    assert_eq!(site.registrations().len(), 1);

    let group = Scope { group: true, conversation: "telegram:-1".into(), ..owner() };
    for other in [guest(), group, Scope { space: "work".into(), ..owner() }] {
        has(&agent.does_as(&other, act("tabs")).await, "No tab is open");
        has(&agent.does_as(&other, open(site.url("/cabinet"))).await, "Вы не вошли");
    }
    assert_eq!(chromiums(&agent.nats).len(), 3, "the guest's has made room");

    let job = Scope { unattended: true, turn: "job".into(), ..owner() };
    has(&agent.does_as(&job, open(site.url("/cabinet"))).await, "Кабинет");
    let ended = Event { id: 1, at: chrono::Utc::now(), what: Happening::TurnEnded { scope: Box::new(job.clone()) } };
    agent.core.request(BROWSER, &Events { events: vec![ended] }).await.unwrap();
    eventually("the job's tab closes", async || agent.does_as(&job, act("tabs")).await.contains("No tab")).await;
    let another = json!({"action": "navigate", "url": site.url("/popup"), "tab": 0});
    assert!(!agent.does(another.clone()).await.contains("was closed"));
    has(&agent.does(another).await, "Tab 1 was closed, as at most 2 stay open");

    agent.browser.take().unwrap().end(Signal::KILL).await;
    all_gone(&agent).await;
    let lock = agent.nats.path("state/browser/profiles/main/chromium/SingletonLock");
    std::fs::remove_file(&lock).ok();
    std::os::unix::fs::symlink("another-host-4242", lock).unwrap();
    agent.start_browser().await;
    has(&agent.does(open(site.url("/cabinet"))).await, "Кабинет: ivan@example.org");
    assert_eq!(agent.browser.take().unwrap().end(Signal::TERM).await, Some(0));
    all_gone(&agent).await;
}

#[tokio::test]
async fn an_idle_browser_stops_and_comes_back() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({"idleTimeout": Duration::from_secs(1)})).await;
    for _ in 0..2 {
        has(&agent.does(open(site.url("/popup"))).await, "Tab 1");
        all_gone(&agent).await;
    }
}

#[tokio::test]
async fn a_half_filled_form_outlasts_the_idle_time_and_other_tabs() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({"idleTimeout": Duration::from_secs(3), "maxTabs": 2})).await;
    agent.does(open(site.url("/quick"))).await;
    agent.does(enter("textbox \"Имя\"", "Ёжики")).await;
    let another = json!({"action": "navigate", "url": site.url("/popup"), "tab": 0});
    agent.does(another.clone()).await;
    has(&agent.does(another).await, "Tab 2 was closed");
    // A browser that was used later has stopped, so the owner's has been idle for long enough too.
    agent.does_as(&guest(), open(site.url("/popup"))).await;
    eventually("the guest's browser stops", async || chromiums(&agent.nats).len() < 2).await;
    has(&agent.does(json!({"action": "snapshot", "tab": 1})).await, "Ёжики");
    has(&agent.does(click("button \"Отправить\"")).await, "Заявка принята");
    all_gone(&agent).await;
}

#[tokio::test]
async fn a_sign_in_in_local_storage_and_indexeddb_outlasts_a_crash_and_so_does_a_sign_out() {
    let site = Site::start().await;
    let mut agent = Driver::start(&site, json!({})).await;
    let (signed_in, nobody) = ("жетон; 7,2027,255,1", "нет жетона; никого");
    let shows = async |agent: &Driver, scope: Scope, url: String, words: &str| {
        agent.does_as(&scope, open(url)).await;
        has(&agent.does_as(&scope, json!({"action": "wait", "text": "жетон"})).await, "The text is there");
        has(&agent.does_as(&scope, act("snapshot")).await, words);
    };
    let crash = async |agent: &mut Driver| {
        agent.browser.take().unwrap().end(Signal::KILL).await;
        all_gone(agent).await;
        agent.start_browser().await;
    };
    agent.does(open(site.url("/app"))).await;
    has(&agent.does(click("button \"Скачать всё\"")).await, "a database that is too large");
    has(&agent.does(click("button \"Войти и уйти\"")).await, &site.partner);
    crash(&mut agent).await;

    site.records.requests.lock().clear();
    shows(&agent, owner(), format!("{}/app", site.twin), nobody).await;
    shows(&agent, owner(), format!("{}/redirect?to={}", site.twin, site.url("/app")), signed_in).await;
    let mut asked = site.records.requests.lock().clone();
    asked.retain(|request| request.starts_with(&site.hosts()[0]) && !request.ends_with("favicon.ico"));
    assert_eq!(asked, [format!("{}/app", site.hosts()[0])], "the site sees nothing of the restoring");
    assert_eq!(agent.does(act("tabs")).await.matches("Приложение").count(), 1);
    let sign_out = agent.call(click("button \"Выйти\""));
    shows(&agent, guest(), site.url("/app"), nobody).await;

    has(&agent.send(&sign_out).await.text, "записано");
    crash(&mut agent).await;
    shows(&agent, owner(), site.url("/app"), nobody).await;
}

#[tokio::test]
async fn a_browser_that_cannot_start_is_tried_three_times_and_says_why() {
    let (site, home) = (Site::start().await, llmagent_tests::Home::new());
    let script = home.script("broken", "echo try >>\"$0.tries\"; echo 'libnss3.so is missing' >&2; exit 1");
    let agent = Driver::start(&site, json!({"executable": script})).await;
    for _ in 0..2 {
        has(&agent.fails(open(&site.main)).await, "libnss3.so is missing");
    }
    assert_eq!(home.read("broken.tries").lines().count(), 3);
    let health = agent.core.request(BROWSER, &bus::lifecycle::GetHealth {}).await.unwrap();
    has(&health.problems.concat(), "browser.executable");
}
