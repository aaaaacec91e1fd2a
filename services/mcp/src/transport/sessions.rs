//! Recognises the ways in which a restarted server says that it does not know a session.
//!
//! The specification wants 404, at which rmcp opens a new session and repeats the request once. Many servers answer 400
//! instead, with an error that names no request, for which rmcp would wait until the call's time is up.

use std::{collections::HashMap, sync::Arc};

use futures::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage, RequestId},
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
    },
};
use sse_stream::Sse;
use tokio::sync::Notify;

type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;
type Answer = Result<StreamableHttpPostResponse, Failure>;
type Events = Result<BoxStream<'static, Result<Sse, SseError>>, Failure>;

#[derive(Clone)]
pub(crate) struct Sessions<C> {
    pub(crate) client: C,
    /// Told of each lost session, because the server may have come back with other tools.
    pub(crate) lost: Arc<Notify>,
}

/// After any other failure the request may have had its effect, so it must not be repeated.
fn is_session_lost(answer: &Answer, asked: Option<&RequestId>) -> bool {
    let says = |words: &str, signs: &[&str]| signs.iter().any(|sign| words.to_lowercase().contains(sign));
    let of_session = ["session", "not initialized"];
    match answer {
        Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _)) => {
            // An error with the request's own id may be the tool's, about some session of its own.
            let signs: &[_] = if refusal.id.as_ref() == asked { &["no valid session id"] } else { &of_session };
            refusal.error.code != ErrorCode::INTERNAL_ERROR && says(&refusal.error.message, signs)
        }
        Err(Failure::UnexpectedServerResponse(words)) => words.starts_with("HTTP 400") && says(words, &of_session),
        other => matches!(other, Err(Failure::SessionExpired)),
    }
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> StreamableHttpClient for Sessions<C> {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer {
        self.post_message_with_response_limits(uri, message, session, token, headers, Default::default()).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Answer {
        let asked = if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let has_session = session.is_some();
        let mut answer =
            self.client.post_message_with_response_limits(uri, message, session, token, headers, limits).await;
        if has_session && is_session_lost(&answer, asked.as_ref()) {
            self.lost.notify_one();
            return Err(Failure::SessionExpired);
        }
        // The answer to a POST is about its own request, whatever id it bears.
        if let Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _)) = &mut answer {
            refusal.id = asked.or(refusal.id.take());
        }
        answer
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Events {
        self.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, super::MAX_MESSAGE_BYTES)
            .await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
        max_bytes: usize,
    ) -> Events {
        self.client.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_bytes).await
    }
}
