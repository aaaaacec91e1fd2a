//! Where a page may go, in a launched browser and in an attached one.

use std::sync::Arc;

use llmagent_tests::{Signal, eventually};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::CryptoProvider},
};

use super::{FENCE, act, chromiums, driver::Driver, has, open, site::Site};

/// The same page reaches a listed port in six ways, and an unlisted one in none.
async fn only_listed_ports_are_reached(agent: &Driver, site: &Site) {
    let unlisted = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    unlisted.set_nonblocking(true).unwrap();
    let (listed, closed) = (&site.hosts()[2], unlisted.local_addr().unwrap().to_string());
    let probe = async |at: &str| {
        let loaded = agent.does(open(site.url(&format!("/probe?at={at}")))).await;
        has(&agent.does(json!({"action": "wait", "text": "Всё испробовано"})).await, "The text is there");
        loaded
    };
    probe(listed).await;
    for way in ["image", "frame", "moved", "fetch", "socket", "worker"] {
        site.was_asked_for(&format!("{listed}/{way}")).await;
    }
    has(&probe(&closed).await, "network.allowPrivate");
    has(&agent.does(open(site.url(&format!("/redirect?to=http://{closed}/")))).await, "HTTP 403");
    has(&agent.fails(open(format!("http://{closed}/"))).await, "network.allowPrivate");
    assert!(unlisted.accept().is_err(), "the unlisted port was reached");
}

/// Shows a certificate that nobody has signed.
async fn self_signed() -> String {
    service::install_crypto();
    let provider = CryptoProvider::get_default().unwrap().clone();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (chain, key) = (vec![made.cert.der().clone()], made.signing_key.serialize_der().try_into().unwrap());
    let tls = TlsAcceptor::from(Arc::new(config.with_no_client_auth().with_single_cert(chain, key).unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(tls.accept(stream));
        }
    });
    address
}

#[tokio::test]
async fn a_page_reaches_no_unlisted_port_no_file_and_no_site_with_a_bad_certificate() {
    let (site, untrusted) = (Site::start().await, self_signed().await);
    let agent = Driver::start(&site, json!({"allowPrivate": ([site.hosts(), vec![untrusted.clone()]].concat())})).await;
    only_listed_ports_are_reached(&agent, &site).await;
    // The stories' fence replaces this flag with a stricter one.
    has(&chromiums(&agent.nats)[0].1, "--proxy-bypass-list=<-loopback>");

    let file = format!("file://{}", agent.nats.write("note.txt", "private").display());
    for url in [&file, "chrome://version", &format!("view-source:{}", site.main)] {
        has(&agent.fails(open(url)).await, "Only http and https");
    }
    has(&agent.fails(open(site.url(&format!("/redirect?to={file}")))).await, "could not be loaded");

    has(&agent.fails(open(format!("https://{untrusted}/"))).await, "certificate is not trusted");
    assert!(!agent.does(act("snapshot")).await.contains("[ref="), "the warning's way through is out of reach");
    has(&agent.fails(json!({"action": "press", "key": "t"})).await, "shows nothing");
}

#[tokio::test]
async fn chromium_asks_for_nothing_of_its_own() {
    let site = Site::start().await;
    // The site stands in for the proxy: it notes each request and passes none on.
    let agent = Driver::start(&site, json!({"args": [format!("--proxy-server={}", site.twin), FENCE[1]]})).await;
    for action in [open(site.url("/signup")), act("wait"), open(site.url("/login")), act("wait")] {
        agent.does(action).await;
    }
    let requests = site.records.requests.lock().clone();
    for page in ["/signup", "/login"] {
        assert!(requests.contains(&format!("{}{page}", site.hosts()[0])), "no {page} in {requests:?}");
    }
    assert!(requests.iter().all(|request| request.starts_with(&site.hosts()[0])), "{requests:?}");
}

#[tokio::test]
async fn an_attached_browser_gets_the_same_guard_and_keeps_its_users_tabs() {
    let (site, desktop) = (Site::start().await, llmagent_tests::Home::new());
    let mut command = desktop.program("chromium");
    command.args(["--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-data-dir=profile", FENCE[1]]);
    // The fence does not cover the agent's context, so what Chromium would ask for there is switched off.
    command.arg("--disable-features=AutofillServerCommunication,OptimizationHints,PreconnectToSearch");
    command.args(["--disable-background-networking", "--gaia-url=http://disabled.invalid:1"]);
    let users = desktop.background(command.arg(site.url("/quick")));
    let port = async || {
        std::fs::read_to_string(desktop.user_folder().join("profile/DevToolsActivePort"))
            .ok()?
            .lines()
            .next()
            .map(String::from)
    };
    let url = format!("http://127.0.0.1:{}", eventually("Chromium listens", port).await);
    site.was_asked_for("/fee").await;

    let mut agent = Driver::start(&site, json!({"cdpUrl": url})).await;
    has(&agent.does(act("tabs")).await, "No tab is open");
    only_listed_ports_are_reached(&agent, &site).await;
    agent.does(open(site.url("/widgets"))).await;
    assert_eq!(agent.output(super::click("link \"Билет\"")).await.files.len(), 1);
    agent.browser.take().unwrap().end(Signal::TERM).await;

    site.records.raising.send_replace(true);
    site.was_asked_for("/raised").await;
    users.end(Signal::TERM).await;
}
