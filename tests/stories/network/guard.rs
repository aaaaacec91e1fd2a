use super::*;
use crate::browser::FENCE;

#[tokio::test]
async fn a_fetch_through_a_proxy_is_guarded_at_each_redirect() {
    let (stack, authority) = prepare(json!({})).await;
    let (proxy, private) = (HttpProxy::start().await, site().await);
    proxy.serve_at_443(&authority.front("page.test", &private).await);
    stack.edit_config(json!({"network": {"proxy": proxy.secure_url(&authority).await, "caFile": "ca.crt"}})).await;
    stack.up().await;
    has(&fetch(&stack, "https://page.test/to?/").await, "Borscht");
    // The proxy leads this name to a server that is not its own.
    has(&fetch(&stack, "https://alias.test/").await, "certificate");

    let plain = private.replace("127.0.0.1", "page.test");
    for (url, refusal) in [
        (private.clone(), "is a loopback address"),
        (private.replace("127.0.0.1", "localhost"), "is a loopback address"),
        (plain.clone(), "cannot be checked"),
        ("https://router/".into(), "cannot be checked"),
    ] {
        has(&fetch(&stack, &url).await, refusal);
        has(&fetch(&stack, &format!("https://page.test/to?{url}")).await, refusal);
    }
    assert!(proxy.asked().iter().all(|asked| asked.ends_with(".test:443")), "{:?}", proxy.asked());

    stack.edit_config(json!({"network": {"allowPrivate": ["page.test", private.replace("http://", "")]}})).await;
    has(&fetch(&stack, &plain).await, "Borscht");
    has(&fetch(&stack, &private).await, "Borscht");
    assert_eq!(proxy.asked().last().unwrap(), &format!("GET {plain}/"));

    stack.edit_config(json!({"network": {"proxy": proxy.url().replace("me:", "you:")}})).await;
    for url in [&plain, "https://page.test/"] {
        let refused = fetch(&stack, url).await;
        has(&refused, "check its user and password");
        has_no_password(&refused);
    }
    stack.edit_config(json!({"network": {"noProxy": ["*.test"]}})).await;
    has(&fetch(&stack, "https://page.test/").await, "could not be resolved");
}

#[tokio::test]
async fn the_browser_goes_through_socks_and_trusts_the_authority_for_its_own_names_only() {
    let (stack, authority) = prepare(json!({"browser": {"args": [FENCE[1]]}})).await;
    let Some(socks) = Socks::prepare(&stack).await else { return };
    let (_proxy, private) = (socks.start(&stack).await, site().await);
    let page = authority.front("page.test", &private).await;
    let stranger = Authority::new("Another CA").front("page.test", &private).await;
    stack.edit_config(json!({"network": {"proxy": socks.url(), "allowPrivate": ["page.test", "alias.test"]}})).await;
    let _browser = up_with(&stack, "browser").await;
    let open = async |url: &str| result_of(&stack, "browser", json!({"action": "navigate", "url": url})).await;
    has(&open(&page).await, "ERR_CERT_AUTHORITY_INVALID");

    stack.edit_config(json!({"network": {"caFile": "ca.crt"}})).await;
    eventually("the page opens", async || open(&page).await.contains("Borscht")).await;
    has(&open(&private.replace("127.0.0.1", "page.test")).await, "Borscht");
    has(&open(&stranger).await, "ERR_CERT_AUTHORITY_INVALID");
    has(&open(&page.replace("page.test", "alias.test")).await, "ERR_CERT_COMMON_NAME_INVALID");
    has(&open(&format!("{page}/to?{private}")).await, "is a loopback address");

    stack.edit_config(json!({"network": {"caFile": null}})).await;
    eventually("the trust ends", async || open(&page).await.contains("ERR_CERT_AUTHORITY_INVALID")).await;
}

#[tokio::test]
async fn a_program_goes_through_socks_and_trusts_the_authority_without_learning_the_proxy() {
    let (stack, authority) = prepare(json!({})).await;
    let Some(socks) = Socks::prepare(&stack).await else { return };
    let (_proxy, private) = (socks.start(&stack).await, site().await);
    let page = authority.front("page.test", &private).await;
    let exec = json!({"security": "full", "hosts": ["page.test"]});
    stack.edit_config(json!({"network": {"proxy": socks.url(), "caFile": "ca.crt"}, "tools": {"exec": exec}})).await;
    stack.up().await;
    let told = result_of(&stack, "exec", json!({"command": format!("curl -sS {page} https://alias.test; env")})).await;
    has(&told, "Borscht");
    has(&told, "alias.test:443 is not among the hosts");
    assert!(!told.contains("socks5"), "{told}");
}
