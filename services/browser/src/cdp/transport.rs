//! The protocol's messages on a pipe or a WebSocket.

use chromiumoxide::{
    Connection,
    error::CdpError,
    types::{CallId, Error, Message, MethodCall, Response},
};
use futures::StreamExt;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

use super::event::{BROWSER, Event};

/// A page decides how large the description of it is.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub(super) enum Transport {
    Pipe { input: ChildStdin, output: BufReader<ChildStdout>, unfinished: Vec<u8>, calls: usize },
    Socket(Box<Connection<Event>>),
}

impl Transport {
    pub(super) fn pipe(input: ChildStdin, output: ChildStdout) -> Self {
        Self::Pipe { input, output: BufReader::with_capacity(1 << 16, output), unfinished: Vec::new(), calls: 0 }
    }

    pub(super) async fn send(&mut self, session: &str, method: String, params: Value) -> Option<CallId> {
        let session = (session != BROWSER).then(|| session.to_owned());
        match self {
            Self::Socket(socket) => socket.submit_command(method.into(), session.map(Into::into), params).ok(),
            Self::Pipe { input, calls, .. } => {
                *calls += 1;
                let call = MethodCall { id: CallId::new(*calls), method: method.into(), session_id: session, params };
                let mut frame = serde_json::to_vec(&call).ok()?;
                frame.push(0);
                input.write_all(&frame).await.ok().map(|()| call.id)
            }
        }
    }

    /// Nothing is lost when this is given up.
    pub(super) async fn receive(&mut self) -> Option<Message<Event>> {
        loop {
            let unparsed = match self {
                Self::Socket(socket) => match socket.next().await? {
                    Err(CdpError::InvalidMessage(text, _)) => text.into_bytes(),
                    received => return received.ok(),
                },
                Self::Pipe { output, unfinished, .. } => next_frame(output, unfinished).await?,
            };
            match if unparsed.len() > MAX_MESSAGE_BYTES { refusal(&unparsed) } else { parse(&unparsed) } {
                Some(message) => return Some(message),
                None => {
                    tracing::warn!(bytes = unparsed.len(), "Chromium sent a message that is malformed or too large")
                }
            }
        }
    }
}

/// Of a frame past the limit, only enough is kept to show that it is.
async fn next_frame(output: &mut BufReader<ChildStdout>, unfinished: &mut Vec<u8>) -> Option<Vec<u8>> {
    while unfinished.pop_if(|last| *last == 0).is_none() {
        unfinished.truncate(MAX_MESSAGE_BYTES + 1);
        output.take(1 << 20).read_until(0, unfinished).await.ok().filter(|&size| size > 0)?;
    }
    Some(std::mem::take(unfinished))
}

/// Stands in for a reply that is too large. Chromium writes a reply's id first.
fn refusal(frame: &[u8]) -> Option<Message<Event>> {
    let id = frame.strip_prefix(br#"{"id":"#)?.split(|&byte| byte == b',').next()?;
    let message = format!("the page takes over {} MiB to describe; open a smaller one", MAX_MESSAGE_BYTES >> 20);
    let error = Some(Error { code: -32000, message });
    Some(Message::Response(Response { id: serde_json::from_slice(id).ok()?, result: None, error }))
}

/// A page's text may hold half of a surrogate pair, which Chromium escapes and no Rust string can hold.
fn parse(frame: &[u8]) -> Option<Message<Event>> {
    serde_json::from_slice(frame).ok().or_else(|| {
        let escapes = regex::bytes::Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok()?;
        let mended =
            escapes.replace_all(
                frame,
                |found: &regex::bytes::Captures| {
                    if found.get(1).is_some() { br"\ufffd".to_vec() } else { found[0].to_vec() }
                },
            );
        serde_json::from_slice(&mended).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_does_not_lose_the_reply() {
        let Some(Message::Response(reply)) = parse(br#"{"id":1,"result":"\ud83d\ude00 \\ud83d \ud83d"}"#) else {
            panic!("not parsed")
        };
        assert_eq!(reply.result.unwrap(), "😀 \\ud83d \u{fffd}");
    }
}
