//! What can be tried of WhatsApp with no server. Its own crate's tests begin at the library's events.

use llmagent_tests::Stack;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    sync::mpsc,
};

/// An HTTP proxy that refuses everything, and tells the first line of each request.
async fn refusing_proxy() -> (String, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tell, asked) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let first = BufReader::new(&mut stream).lines().next_line().await;
            let _ = tell.send(first.unwrap_or_default().unwrap_or_default());
            let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await;
        }
    });
    (url, asked)
}

#[tokio::test]
async fn it_contacts_nobody_before_a_login_which_goes_through_the_proxy_and_its_session_is_backed_up() {
    let (proxy, mut asked) = refusing_proxy().await;
    let stack =
        Stack::start(json!({"channels": {"whatsapp": {"allowFrom": ["+7 900 123-45-67"], "proxy": proxy}}})).await;
    let status = stack.cli(&["channels", "status", "--probe"]).await;
    assert!(status.code == Some(1) && status.stdout.contains("llmagent channels login whatsapp"), "{status:?}");
    assert!(asked.is_empty());

    let said = stack.cli(&["channels", "login", "whatsapp"]).await.fails(1);
    assert!(said.contains("it was not linked") && said.contains("cannot connect"), "{said}");
    assert!(asked.recv().await.unwrap().starts_with("CONNECT web.whatsapp.com:443"));
    assert!(stack.cli(&["channels", "login", "telegram"]).await.fails(1).contains("only whatsapp"));

    stack.cli(&["backup", "saved.tar.gz"]).await.ok();
    let listed = llmagent_tests::Output::of(stack.program("tar").args(["tf", "saved.tar.gz"]), b"").await.ok();
    assert!(listed.contains("state/whatsapp/device-default.sqlite"), "{listed}");
}
