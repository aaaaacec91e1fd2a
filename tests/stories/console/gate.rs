//! Who gets in.

use llmagent_tests::{Signal, eventually, process};
use reqwest::Method;
use serde_json::json;
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::{Console, TOKEN, status};

#[tokio::test]
async fn nothing_but_health_opens_without_the_token_or_for_another_site() {
    let console = Console::start("").await;
    let get = |path| console.request(Method::GET, path);
    for path in ["/", "/overview", "/why/a", "/events", "/files/a", "/metrics", "/v1/models", "/no-such-page"] {
        assert_eq!(status(get(path)).await, 401, "{path}");
    }
    for path in ["/send", "/decide", "/jobs", "/memory", "/overview/restart", "/v1/chat/completions", "/hooks/a"] {
        assert_eq!(status(console.request(Method::POST, path)).await, 401, "{path}");
    }
    let browser = get("/jobs").header("accept", "text/html").send().await.unwrap();
    assert_eq!(browser.headers()["location"], "/signin?next=%2Fjobs");
    assert!(browser.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let health = get("/healthz").send().await.unwrap();
    assert_eq!((health.status().as_u16(), health.text().await.unwrap().as_str()), (200, ""));
    assert_eq!(status(get("/").bearer_auth(TOKEN).header("host", "rebound.example")).await, 403);

    let link = console.link().await;
    let signed_in = console.http.get(&link).send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
    let examine = || console.request(Method::POST, "/overview/examine").header("cookie", &cookie);
    assert_eq!(status(examine()).await, 401);
    assert_eq!(status(examine().header("origin", "http://127.0.0.1:1")).await, 403);
    assert_eq!(status(examine().header("origin", &console.root)).await, 303);

    for _ in 0..10 {
        assert_eq!(status(get("/").bearer_auth("a guess")).await, 401);
    }
    assert_eq!(status(console.request(Method::POST, "/signin").form(&[("token", TOKEN)])).await, 429);
    console.kill("web").await;
    console.ready("web").await;
    assert_eq!(status(console.http.get(&link)).await, 401);
    assert_eq!(status(get("/").header("cookie", &cookie)).await, 200);
    assert_eq!(status(console.request(Method::POST, "/signin").form(&[("token", TOKEN)])).await, 303);
    console.edit_config(json!({"web": {"token": "another-token-of-the-console"}})).await;
    eventually("the new token signs all out", async || status(get("/").header("cookie", &cookie)).await == 401).await;
    assert!(!console.log().contains(TOKEN));

    let core = console.pid("agent-core").await;
    process::signal(core, Signal::STOP);
    assert_eq!(status(get("/healthz")).await, 503);
    process::signal(core, Signal::CONT);
}

#[tokio::test]
async fn connections_past_the_limit_are_refused_at_once_and_the_console_has_no_right_beyond_its_pages() {
    let console = Console::start("").await;
    let connect = async || TcpStream::connect(console.root.trim_start_matches("http://")).await.unwrap();
    let mut idle = Vec::new();
    for _ in 0..256 {
        idle.push(connect().await);
    }
    let mut answer = String::new();
    connect().await.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 503"), "{answer}");
    drop(idle);
    let is_served = async || console.request(Method::GET, "/healthz").send().await.is_ok_and(|it| it.status() == 200);
    eventually("there is room again", is_served).await;

    let rights = bus::access::rights(bus::names::WEB).publish;
    let is_admin = |subject: &&String| subject.starts_with("admin.") && !subject.starts_with("admin.web.");
    assert!(
        rights
            .iter()
            .filter(is_admin)
            .all(|it| !it.contains(['*', '>']) && !it.contains("import") && !it.contains("delete"))
    );
}
