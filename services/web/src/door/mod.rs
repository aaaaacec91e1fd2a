//! The routes for programs. They speak English, and refuse in OpenAI's form.

mod call;
mod completions;
mod exchange;
mod hooks;
mod monitoring;

use axum::{
    Json,
    body::Bytes,
    extract::rejection::BytesRejection,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
pub(crate) use completions::{MAX_CALL_BYTES, complete, model, models};
pub(crate) use hooks::{HookCalls, MAX_HOOK_BYTES, hook};
pub(crate) use monitoring::{health, metrics};
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    code: String,
    message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    fn too_large(what: &str, bytes: usize) -> Self {
        let message = format!("{what} is over the limit of {} KiB; send less.", bytes >> 10);
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    fn body(&self) -> Value {
        let kind = if self.status.is_server_error() { "server_error" } else { "invalid_request_error" };
        json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.code}})
    }
}

impl From<bus::Error> for Refusal {
    fn from(error: bus::Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", format!("{error}; see `llmagent status`."))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

fn whole(body: Result<Bytes, BytesRejection>, limit: usize) -> Result<Bytes, Refusal> {
    body.map_err(|error| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::too_large("The body", limit),
        _ => Refusal::invalid("The body broke off; send it again."),
    })
}
