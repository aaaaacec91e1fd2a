//! A response as a series of JSON values, whether it came as server-sent events or as one document.
//!
//! It is read by lines, not by a strict SSE parser: servers mislabel the content type, leave out blank lines, and
//! append a bare JSON error to a stream.

use std::{io, time::Duration};

use domain::{chat::Fault, text::shorten};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde_json::Value;
use tokio::{io::AsyncRead, time::timeout};
use tokio_util::{
    codec::{FramedRead, LinesCodec, LinesCodecError},
    io::StreamReader,
};

use crate::failure::ErrorResponse;

const MAX_LINE_BYTES: usize = 16 << 20;
/// A token takes about 300 bytes on the wire, so this is some 200,000 of them.
const MAX_RESPONSE_BYTES: usize = 64 << 20;

pub(crate) struct Events {
    lines: BoxStream<'static, Result<String, LinesCodecError>>,
    /// The longest wait for a sign of life.
    pub(crate) patience: Duration,
    bytes: usize,
    /// The lines of a value that is not yet whole.
    partial: String,
    done: bool,
}

impl Events {
    pub(crate) fn new(response: reqwest::Response, patience: Duration) -> Self {
        let bytes = response.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
        Self::from_reader(StreamReader::new(bytes), patience)
    }

    pub(crate) fn from_reader(body: impl AsyncRead + Send + 'static, patience: Duration) -> Self {
        let lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        Self { lines: lines.fuse().boxed(), patience, bytes: 0, partial: String::new(), done: false }
    }

    /// Of a response that is one document.
    pub(crate) async fn only(&mut self) -> Result<Value, ErrorResponse> {
        let patience = self.patience;
        Ok(timeout(patience, self.next()).await.map_err(|_| ErrorResponse::silence(patience))??.unwrap_or_default())
    }

    pub(crate) fn said_done(&self) -> bool {
        self.done
    }

    /// Reads the response to its end in the background, so that its connection can be used again.
    pub(crate) fn release(self) {
        tokio::spawn(timeout(Duration::from_secs(2), self.lines.count()));
    }

    /// Comments and blank lines are passed over.
    pub(crate) async fn next(&mut self) -> Result<Option<Value>, ErrorResponse> {
        while !self.done
            && let Some(line) = self.next_line().await?
        {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.starts_with(':') || ["event:", "id:", "retry:"].iter().any(|field| line.starts_with(field)) {
                continue;
            }
            let data = line.strip_prefix("data:").or_else(|| line.strip_prefix("error:")).unwrap_or(line).trim_start();
            self.done = data == "[DONE]";
            if self.done {
                break;
            }
            let is_first = self.partial.is_empty();
            self.partial.push_str(data);
            if (is_first || line.is_empty())
                && let Ok(value) = serde_json::from_str::<Value>(&self.partial)
            {
                self.partial.clear();
                return Ok(Some(if line.starts_with("error:") { serde_json::json!({"error": value}) } else { value }));
            }
        }
        self.rest()
    }

    fn rest(&mut self) -> Result<Option<Value>, ErrorResponse> {
        let rest = std::mem::take(&mut self.partial);
        match serde_json::from_str(&rest) {
            Ok(value) => Ok(Some(value)),
            Err(_) if rest.is_empty() => Ok(None),
            Err(_) if rest.starts_with('{') => {
                Err(ErrorResponse::new(Fault::Unavailable, "the reply broke off or is garbled"))
            }
            Err(_) => {
                let detail = format!("the answer is not a model's; check baseUrl and api: {}", shorten(&rest, 2000));
                Err(ErrorResponse::new(Fault::Unavailable, detail))
            }
        }
    }

    async fn next_line(&mut self) -> Result<Option<String>, ErrorResponse> {
        let too_large =
            || ErrorResponse::new(Fault::Rejected, "the reply passed the limit of 64 MiB, or 16 MiB in a line");
        let line = self.lines.try_next().await.map_err(|error| match error {
            LinesCodecError::MaxLineLengthExceeded => too_large(),
            LinesCodecError::Io(error) => {
                ErrorResponse::new(Fault::Unavailable, format!("the reply broke off: {error}"))
            }
        })?;
        self.bytes += line.as_ref().map_or(0, |line| line.len() + 1);
        if self.bytes > MAX_RESPONSE_BYTES { Err(too_large()) } else { Ok(line) }
    }
}
