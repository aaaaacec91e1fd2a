//! Logins from a real KeePassXC.

use std::process::Stdio;

use bus::{
    Bus,
    names::VAULT,
    vault::{FindLogins, ProbeVault},
};
use domain::tool::Scope;
use llmagent_tests::{Home, Output, eventually};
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
    let screen = Screen::open(&agent.nats).await;
    keepassxc.show_on(&screen.display);
    let bridge = agent.start_bridge().await;
    keepassxc.start(true, &agent.core).await;
    let state = async || agent.core.request(VAULT, &ProbeVault {}).await.unwrap();
    assert!(!state().await.associated);

    let browser = agent.nats.bus_as(bus::names::BROWSER).await;
    let find = async || browser.request(VAULT, &FindLogins { origin: site.main.clone() }).await.unwrap();
    let allow = async {
        screen.focus("New key association").await;
        screen.xdotool(&["type", "llmagent"]).await.ok();
        screen.xdotool(&["key", "Return"]).await.ok();
    };
    assert_eq!(tokio::join!(find(), allow).0[0].user, "ivan");

    bridge.end(llmagent_tests::Signal::KILL).await;
    let _bridge = agent.start_bridge().await;
    assert!(state().await.associated);
    assert_eq!(find().await[0].password.expose(), PASSWORD);
    screen.close().await;
}

/// The titles of the entries that `origin` gets, each with whether it is filled unasked.
async fn offered(browser: &Bus, origin: &str) -> Vec<(String, bool)> {
    let logins = browser.request(VAULT, &FindLogins { origin: origin.into() }).await.unwrap();
    logins.into_iter().map(|login| (login.title, login.exact)).collect()
}

#[tokio::test]
async fn an_entry_is_filled_unasked_on_its_own_host_and_on_none_that_only_ends_alike() {
    let site = Site::start().await;
    // The last is анна.
    let urls =
        ["anna.blogs.example.org", "w.shop.test", "bank.test:8443", "router.lan", "xn--80aa2ba.blogs.example.org"];
    let urls = urls.map(|host| format!("https://{host}"));
    let entries = urls.each_ref().map(|url| Entry { title: url, url, user: "u", password: PASSWORD });
    let mut keepassxc = KeePassXc::with(&entries).await;
    let agent = Driver::start(&site, json!({"socket": keepassxc.socket()})).await;
    KeePassXc::introduce(&agent.nats);
    let _bridge = agent.start_bridge().await;
    keepassxc.start(true, &agent.core).await;
    let browser = agent.nats.bus_as(bus::names::BROWSER).await;

    for url in &urls {
        assert_eq!(offered(&browser, url).await, [(url.clone(), true)]);
    }
    assert_eq!(offered(&browser, "https://www.bank.test:8443").await, [(urls[2].clone(), true)]);
    assert_eq!(offered(&browser, "https://joanna.blogs.example.org").await, [(urls[0].clone(), false)]);
    for host in [
        "hanna.blogs.example.org",
        "x-anna.blogs.example.org",
        "a.anna.blogs.example.org",
        "www.joanna.blogs.example.org",
        "anna.blogs.example.org:444",
        "www.shop.test",
        "mybank.test:8443",
        "myrouter.lan",
        // жанна
        "xn--80aaq3aa.blogs.example.org",
    ] {
        let offered = offered(&browser, &format!("https://{host}")).await;
        assert!(offered.iter().all(|(_, unasked)| !unasked), "{host}: {offered:?}");
    }
}

#[tokio::test]
async fn an_entry_that_the_owner_withholds_from_the_comparison_does_not_pass_for_the_sites_own() {
    let site = Site::start().await;
    let entry = Entry { title: "Blog", url: "https://anna.blogs.test", user: "anna", password: PASSWORD };
    let mut keepassxc = KeePassXc::with(&[entry]).await;
    let agent = Driver::start(&site, json!({"socket": keepassxc.socket()})).await;
    let screen = Screen::open(&agent.nats).await;
    keepassxc.show_on(&screen.display);
    keepassxc.ask_before_each_entry();
    KeePassXc::introduce(&agent.nats);
    let _bridge = agent.start_bridge().await;
    keepassxc.start(true, &agent.core).await;
    let browser = agent.nats.bus_as(bus::names::BROWSER).await;

    for (host, keys, unasked) in [("anna", &["Return"][..], true), ("joanna", &["Return", "Escape"], false)] {
        let answer = async {
            for key in keys {
                let dialog = screen.focus("Access").await;
                screen.xdotool(&["key", key]).await.ok();
                eventually("the dialog closes", async || screen.window("Access").await.as_ref() != Some(&dialog)).await;
            }
        };
        let origin = format!("https://{host}.blogs.test");
        assert_eq!(tokio::join!(offered(&browser, &origin), answer).0, [("Blog".into(), unasked)], "{host}");
    }
    screen.close().await;
}

/// A display on which KeePassXC shows its dialogs.
struct Screen<'a> {
    home: &'a Home,
    server: tokio::process::Child,
    display: String,
}

impl<'a> Screen<'a> {
    async fn open(home: &'a Home) -> Self {
        let mut server = home.program("Xvfb");
        let mut server = server.args(["-displayfd", "1", "-nolisten", "tcp"]).stdout(Stdio::piped()).spawn().unwrap();
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        Self { home, server, display: format!(":{number}") }
    }

    async fn xdotool(&self, arguments: &[&str]) -> Output {
        Output::of(self.home.program("xdotool").env("DISPLAY", &self.display).args(arguments), b"").await
    }

    async fn window(&self, title: &str) -> Option<String> {
        self.xdotool(&["search", "--onlyvisible", "--name", title]).await.stdout.lines().next().map(Into::into)
    }

    async fn focus(&self, title: &str) -> String {
        let window = eventually("KeePassXC asks", async || self.window(title).await).await;
        self.xdotool(&["windowfocus", "--sync", &window]).await.ok();
        window
    }

    async fn close(mut self) {
        llmagent_tests::process::signal(self.server.id().unwrap(), llmagent_tests::Signal::TERM);
        self.server.wait().await.unwrap();
    }
}
