//! Every route, with the size of body that it takes. The gate decides who reaches which.

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    middleware,
    routing::{MethodRouter, get, post},
};

use crate::{
    app::App,
    door, files, gate,
    pages::{self, approvals, can, chat, jobs, live, memory, overview, send, sessions, signin, spending, turns, why},
};

const MAX_FORM_BYTES: usize = 1 << 20;
const MAX_SIGN_IN_BYTES: usize = 8 << 10;

pub(crate) fn router(app: Arc<App>) -> Router {
    let limit = DefaultBodyLimit::max;
    Router::new()
        .route("/", get(chat::page))
        .route("/send", post(send::message).layer(limit(send::MAX_BODY_BYTES)))
        .route("/sessions", get(sessions::page))
        .route("/events", get(live::events))
        .route("/files/{id}", get(files::download))
        .route("/decide", post(approvals::decide))
        .route("/overview", get(overview::page))
        .route("/overview/restart", post(overview::restart))
        .route("/overview/examine", post(overview::examine))
        .route("/why", get(turns::page))
        .route("/why/{turn}", get(why::page))
        .route("/why/{turn}/request/{call}", get(why::request))
        .route("/can", get(can::page))
        .route("/memory", get(memory::page).post(memory::change))
        .route("/jobs", get(jobs::page).post(jobs::change))
        .route("/spending", get(spending::page))
        .route("/prefer", post(pages::prefer))
        .route("/signin", get(signin::page).post(signin::with_token).layer(limit(MAX_SIGN_IN_BYTES)))
        .route("/signout", post(signin::sign_out))
        .route("/assets/console.css", asset("text/css; charset=utf-8", include_str!("../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .route("/v1/models", get(door::models))
        .route("/v1/models/{id}", get(door::model))
        .route("/v1/chat/completions", post(door::complete).layer(limit(door::MAX_CALL_BYTES)))
        .route("/hooks/{name}", post(door::hook).layer(limit(door::MAX_HOOK_BYTES)))
        .route("/metrics", get(door::metrics))
        .route("/healthz", get(door::health))
        .fallback(pages::not_found)
        .layer(limit(MAX_FORM_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), gate::guard))
        .with_state(app)
}

/// A page names it with the start of this process, so a browser may keep it.
fn asset(mime: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(move || async move { ([(CONTENT_TYPE, mime), (CACHE_CONTROL, "max-age=604800")], text) })
}
