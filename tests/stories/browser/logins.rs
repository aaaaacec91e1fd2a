//! Logins from a real KeePassXC.

use std::process::Stdio;

use bus::{
    names::VAULT,
    vault::{FindLogins, ProbeVault},
};
use domain::tool::Scope;
use llmagent_tests::{Output, eventually};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{
    act, click,
    driver::{Driver, guest, owner},
    has,
    keepassxc::{Entry, KeePassXc},
    open, red_and_blue,
    site::{CAREFUL, Site},
};

const PASSWORD: &str = "Ёлка 7+Kq!zR2w";

#[tokio::test]
async fn a_sign_in_of_three_steps_works_for_the_real_origin_only_and_the_password_is_never_shown() {
    let site = Site::start().await;
    site.records.accounts.lock().insert(CAREFUL.into(), PASSWORD.into());
    let entry = |title, url, user| Entry { title, url, user, password: PASSWORD };
    let entries = [
        entry("Хакатон", &site.main, CAREFUL),
        entry("Старый", &site.main, "old"),
        entry("Партнёр", "http://127.0.0.2", "p"),
    ];
    let mut keepassxc = KeePassXc::with(&entries).await;
    let mut agent = Driver::start(&site, json!({"socket": keepassxc.socket()})).await;
    agent.does(open(site.url("/login"))).await;
    has(&agent.fails(act("login")).await, "bridge is not running");
    KeePassXc::introduce(&agent.nats);
    let _bridge = agent.start_bridge().await;
    has(&agent.fails(act("login")).await, "KeePassXC is not running");
    keepassxc.start(false, &agent.core).await;
    has(&agent.fails(act("login")).await, "ask the owner to unlock");
    keepassxc.start(true, &agent.core).await;

    has(&agent.fails(act("login")).await, "\"Старый\" (old)");
    let login = json!({"action": "login", "text": "хакатон"});
    has(&agent.does(login.clone()).await, "Filled the user name from");
    agent.does(click("button \"Далее\"")).await;
    has(&agent.does(login.clone()).await, "Filled the password from");
    has(&agent.fails(json!({"action": "press", "key": "Control+c"})).await, "clipboard");
    agent.does(click("button \"Войти\"")).await;
    has(&agent.does(login.clone()).await, "Filled the one-time code");
    let cabinet = agent.does(click("button \"Подтвердить\"")).await;
    has(&cabinet, &format!("Кабинет: {CAREFUL}"));
    has(&cabinet, "Ваш пароль: [secret]");
    agent.does(act("tabs")).await;
    let picture = agent.files.take("browser", &agent.output(act("screenshot")).await.files[0]).await.unwrap();
    let (red, blue) = red_and_blue(&picture);
    assert!(red == 0 && blue > 100, "{red} red and {blue} blue");

    agent.does(open(format!("{}/login", site.twin))).await;
    has(&agent.fails(login.clone()).await, "look-alike");
    agent.does(open(site.url("/framed"))).await;
    has(&agent.fails(login).await, &format!("For {} there is: \"Партнёр\"", site.partner));
    let (question, approved) = agent.asks(act("login")).await;
    has(&question, "another port");
    has(&agent.send(&approved).await.text, "Filled the user name");
    agent.does(click("button \"Далее\"")).await;
    has(&agent.does(act("login")).await, "[secret]");

    agent.browser.take().unwrap().end(llmagent_tests::Signal::KILL).await;
    agent.start_browser().await;
    has(&agent.does(open(site.url("/cabinet"))).await, "Ваш пароль: [secret]");

    for scope in [guest(), Scope { group: true, ..owner() }] {
        has(&agent.does_as(&scope, act("login")).await, "only for an owner");
    }
    assert!(agent.seen.lock().iter().all(|text| !text.contains("Kq!zR2w")));
    let from_the_core = agent.core.request(VAULT, &FindLogins { origin: site.main.clone() }).await;
    has(&from_the_core.unwrap_err().to_string(), "may not send this");
}

#[tokio::test]
async fn the_bridge_is_allowed_once_in_keepassxcs_own_dialog() {
    let site = Site::start().await;
    let mut keepassxc =
        KeePassXc::with(&[Entry { title: "Хакатон", url: &site.main, user: "ivan", password: PASSWORD }]).await;
    let agent = Driver::start(&site, json!({"socket": keepassxc.socket()})).await;
    let mut screen = agent.nats.program("Xvfb");
    let mut screen = screen.args(["-displayfd", "1", "-nolisten", "tcp"]).stdout(Stdio::piped()).spawn().unwrap();
    let display =
        format!(":{}", BufReader::new(screen.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap());
    keepassxc.show_on(&display);
    let bridge = agent.start_bridge().await;
    keepassxc.start(true, &agent.core).await;
    let state = async || agent.core.request(VAULT, &ProbeVault {}).await.unwrap();
    assert!(!state().await.associated);

    let browser = agent.nats.bus_as(bus::names::BROWSER).await;
    let find = async || browser.request(VAULT, &FindLogins { origin: site.main.clone() }).await.unwrap();
    let xdotool = async |arguments: &[&str]| {
        Output::of(agent.nats.program("xdotool").env("DISPLAY", &display).args(arguments), b"").await
    };
    let allow = async {
        let focus = ["search", "--onlyvisible", "--name", "New key association", "windowfocus", "--sync"];
        eventually("KeePassXC asks", async || xdotool(&focus).await.code == Some(0)).await;
        xdotool(&["type", "llmagent"]).await.ok();
        xdotool(&["key", "Return"]).await.ok();
    };
    assert_eq!(tokio::join!(find(), allow).0[0].user, "ivan");

    bridge.end(llmagent_tests::Signal::KILL).await;
    let _bridge = agent.start_bridge().await;
    assert!(state().await.associated);
    assert_eq!(find().await[0].password.expose(), PASSWORD);
    llmagent_tests::process::signal(screen.id().unwrap(), llmagent_tests::Signal::TERM);
    screen.wait().await.unwrap();
}
