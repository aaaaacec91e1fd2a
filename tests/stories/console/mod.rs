//! The console in a real browser, and its routes for programs.

mod api;
mod gate;
mod hooks;
mod pages;
mod setup;
mod visitor;

use std::ops::Deref;

use llmagent_tests::{Overlay, Stack, merge};
use reqwest::{Method, RequestBuilder, redirect::Policy};
use serde_json::json;

const TOKEN: &str = "the-token-of-the-console";

struct Console {
    stack: Stack,
    root: String,
    http: reqwest::Client,
}

impl Deref for Console {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

/// On a loopback address of its own, where no outgoing connection of another story can take the port meanwhile.
fn free_place() -> String {
    let host = format!("127.{}.{}.{}", fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255));
    std::net::TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string()
}

impl Console {
    async fn start(config: impl Overlay) -> Self {
        let place = free_place();
        let mut all = json!({"web": {"listen": place, "token": TOKEN}});
        merge(&mut all, config.value());
        Self::of(Stack::start(all).await, &place)
    }

    fn of(stack: Stack, place: &str) -> Self {
        service::install_crypto();
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Self { stack, root: format!("http://{place}"), http }
    }

    /// With no token.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.root))
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path).bearer_auth(TOKEN)
    }

    async fn page(&self, path: &str) -> String {
        let response = self.request(Method::GET, path).bearer_auth(TOKEN).send().await.unwrap();
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, 200, "{path}: {text}");
        text
    }

    async fn link(&self) -> String {
        self.cli(&["dashboard"]).await.ok()
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}
