//! Signing in, with a link or with the token, and out.

use axum::{
    Extension, Form,
    extract::Query,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use bus::ticket::{self, Kind};
use maud::html;
use serde::Deserialize;

use super::{View, local, parts::with_code};
use crate::{
    gate::{self, Verdict},
    server::Caller,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Arrival {
    code: Option<String>,
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    token: String,
    next: String,
}

pub(crate) async fn page(view: View, Query(Arrival { code, next }): Query<Arrival>) -> Response {
    let link =
        code.as_ref().and_then(|code| ticket::check(&view.config.token, Kind::Link, code.trim(), chrono::Utc::now()));
    match (link.is_some_and(|link| view.app.spent.spend(link)), code) {
        (true, _) => admit(&view, &next),
        _ if gate::signed_in(&view.app, &view.headers).is_some() => Redirect::to(local(&next)).into_response(),
        (false, Some(_)) => {
            (StatusCode::UNAUTHORIZED, form(&view, &next, Some(say!(view, "signin-stale")))).into_response()
        }
        (false, None) => form(&view, &next, None),
    }
}

pub(crate) async fn with_token(
    view: View,
    Extension(Caller(peer)): Extension<Caller>,
    Form(attempt): Form<Attempt>,
) -> Response {
    let is_right = || ticket::is_token(&view.config.token, attempt.token.trim());
    let caller = gate::caller(&view.config, &view.headers, peer);
    let (status, problem) = match view.app.attempts.judge(caller, "", is_right) {
        Verdict::Right => return admit(&view, &attempt.next),
        Verdict::Wrong => (StatusCode::UNAUTHORIZED, say!(view, "signin-wrong")),
        Verdict::TooMany => (StatusCode::TOO_MANY_REQUESTS, say!(view, "signin-too-many")),
    };
    (status, form(&view, &attempt.next, Some(problem))).into_response()
}

pub(crate) async fn sign_out(view: View) -> Redirect {
    gate::signed_in(&view.app, &view.headers).map(|ticket| view.app.spent.spend(ticket));
    Redirect::to("/signin")
}

fn admit(view: &View, next: &str) -> Response {
    tracing::info!("a browser signed in");
    view.app.service.pulse.worked("signed a browser in");
    ([(header::SET_COOKIE, gate::admit(&view.config, &view.headers))], Redirect::to(local(next))).into_response()
}

fn form(view: &View, next: &str, problem: Option<String>) -> Response {
    let body = html! {
        main.signin {
            form.card method="post" action="/signin" data-plain {
                h1.brand { img src="/assets/icon.svg" alt="" width="32" height="32"; "llmagent" }
                @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
                p { (with_code(&say!(view, "signin-how"))) }
                // A password manager files the token under it.
                input type="text" autocomplete="username" value="llmagent" hidden;
                input type="hidden" name="next" value=(local(next));
                label { (say!(view, "signin-token"))
                    input type="password" name="token" autocomplete="current-password" required autofocus;
                }
                button.main { (say!(view, "signin")) }
            }
        }
    };
    view.document(&say!(view, "signin"), body)
}
