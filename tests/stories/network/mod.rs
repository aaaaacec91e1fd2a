//! One way out: servers that only a proxy can reach, under an authority that only `network.caFile` names.

mod guard;
mod services;
mod setup;

use axum::{
    Router,
    extract::RawQuery,
    response::{Html, Redirect},
    routing::get,
};
use llmagent_tests::{
    Running, Stack,
    abroad::{Authority, HttpProxy, PASSWORD, Socks, port_of},
    eventually,
};
use serde_json::{Value, json};

/// Its home has the authority as `ca.crt`, in DER.
async fn prepare(config: Value) -> (Stack, Authority) {
    let stack = Stack::prepare(config).await;
    // These stories make up one address after another.
    stack.edit_config("guard: {mode: 'off'}").await;
    // The C library then asks no name server, so no lookup leaves the machine.
    stack.set_env("RES_OPTIONS", "attempts:0");
    let authority = Authority::new("A throwaway CA");
    stack.write("ca.crt", authority.der());
    (stack, authority)
}

/// `up` would not pass `RES_OPTIONS` on to the service.
async fn up_with(stack: &Stack, service: &str) -> Running {
    stack.up_only(&["agent-core"]).await;
    let running = stack.spawn(service);
    stack.ready(service).await;
    running
}

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

/// A menu, and `/to?URL`, which redirects.
async fn site() -> String {
    let redirect = async |RawQuery(to): RawQuery| Redirect::to(&to.unwrap());
    serve(Router::new().route("/", get(async || Html("<h1>Borscht</h1>"))).route("/to", get(redirect))).await
}

async fn result_of(stack: &Stack, tool: &str, arguments: Value) -> String {
    stack.model.will_call(tool, arguments).will_say("Done.");
    assert_eq!(stack.ask("Go on.").await, "Done.");
    stack.model.last_request().last_tool_result()
}

async fn fetch(stack: &Stack, url: &str) -> String {
    result_of(stack, "web_fetch", json!({"url": url})).await
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn has_no_password(text: &str) {
    assert!(!text.contains(&PASSWORD[..6]), "{text}");
}
