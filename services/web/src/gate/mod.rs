//! Who may ask what, and the headers that keep other sites away from each answer.

mod attempts;
mod site;
mod spent;

use std::{sync::Arc, time::Duration};

use attempts::MAX_WRONG;
pub(crate) use attempts::{Attempts, Verdict};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use bus::{
    slices::Web,
    ticket::{self, Kind, Ticket},
};
use chrono::Utc;
pub(crate) use site::caller;
pub(crate) use spent::SpentTickets;

use crate::{app::App, door::Refusal, server::Caller};

/// For a request from nobody in particular, with its body.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a form would have no origin.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_open = ["/healthz", "/signin"].contains(&path) || path.starts_with("/assets/");
    let mut response = match refusal(&app, &request, is_open) {
        Some(refusal) => refusal,
        None if is_open => tokio::time::timeout(OPEN_TIMEOUT, next.run(request))
            .await
            .unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response()),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn refusal(app: &App, request: &Request, is_open: bool) -> Option<Response> {
    let (config, headers) = (app.config(), request.headers());
    let refuse = |status, code, message: &str| Some(Refusal::new(status, code, message).into_response());
    if !site::is_our_host(&config, host(headers)) {
        return refuse(StatusCode::FORBIDDEN, "unknown_host", "This host is not known here. Name it in web.url.");
    }
    if site::is_from_elsewhere(&config, headers) {
        let message = "The request came from another site's page. Behind a proxy, set web.url to the public address.";
        return refuse(StatusCode::FORBIDDEN, "foreign_origin", message);
    }
    let path = request.uri().path();
    let hook = path.strip_prefix("/hooks/").map(str::to_lowercase);
    // A browser names the origin of whatever changes something. One that does not cannot be told from a forgery.
    let shows_origin = request.method().is_safe() || headers.contains_key(header::ORIGIN);
    if is_open || (hook.is_none() && shows_origin && signed_in(app, headers).is_some()) {
        return None;
    }
    let Some((given, Caller(peer))) = bearer(headers).zip(request.extensions().get().copied()) else {
        let is_page = request.method() == Method::GET && text(headers, "accept").contains("text/html");
        if is_page && !path.starts_with("/v1/") && path != "/metrics" {
            let next = crate::pages::encoded(request.uri().path_and_query().map_or("/", |it| it.as_str()));
            return Some(Redirect::to(&format!("/signin?next={next}")).into_response());
        }
        return refuse(StatusCode::UNAUTHORIZED, "invalid_api_key", "Send the token as `Authorization: Bearer TOKEN`.");
    };
    let (door, token) = match &hook {
        Some(name) => config.hooks.get(name).map_or(("?", None), |hook| (name.as_str(), Some(&hook.token))),
        None => ("", Some(&config.token)),
    };
    match app
        .attempts
        .judge(caller(&config, headers, peer), door, || token.is_some_and(|token| ticket::is_token(token, given)))
    {
        Verdict::Right => None,
        Verdict::Wrong => refuse(StatusCode::UNAUTHORIZED, "invalid_api_key", "The token is wrong."),
        Verdict::TooMany => {
            let message = format!("{MAX_WRONG} wrong tokens came from this address. Try again in a minute.");
            let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_attempts", message);
            Some(([(header::RETRY_AFTER, "60")], refusal).into_response())
        }
    }
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}

fn host(headers: &HeaderMap) -> &str {
    text(headers, "host")
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization").split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Cookies know no ports, and two consoles may be on one host.
fn ticket_cookie(headers: &HeaderMap) -> String {
    let port = host(headers).rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    format!("llmagent-{}", port.unwrap_or_default())
}

pub(crate) fn signed_in(app: &App, headers: &HeaderMap) -> Option<Ticket> {
    let given = cookie(headers, &ticket_cookie(headers))?;
    ticket::check(&app.config().token, Kind::Cookie, given, Utc::now()).filter(|ticket| !app.spent.has(ticket))
}

/// The `Set-Cookie` that signs this browser in.
pub(crate) fn admit(config: &Web, headers: &HeaderMap) -> String {
    let value = ticket::issue(&config.token, Kind::Cookie, Utc::now());
    let secure = if site::is_over_tls(config, headers) { "; Secure" } else { "" };
    let seconds = Kind::Cookie.lifetime().num_seconds();
    format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", ticket_cookie(headers))
}
