//! How a message is spelled, and how it proves its sender.
//!
//! NATS lets a requester aim a reply at any subject, so arrival on a subject says nothing about who wrote it.

use async_nats::HeaderMap;
use bytes::Bytes;
use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::{Error, MAX_PAYLOAD_BYTES, Message, join::Join};

const FORMAT: &str = "Llmagent-Format";
const SENDER: &str = "Llmagent-Sender";
const PROOF: &str = "Llmagent-Proof";
const TRACE: &str = "traceparent";
/// The server counts headers against its payload limit.
const HEADER_ROOM: usize = 1024;

pub(crate) struct Sealed {
    pub(crate) subject: String,
    pub(crate) headers: HeaderMap,
    pub(crate) payload: Bytes,
}

pub(crate) struct Opened<M> {
    pub(crate) sender: String,
    pub(crate) body: M,
    pub(crate) trace: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Answer<T> {
    Ok(T),
    Error(String),
}

pub(crate) fn subject<M: Message>(from: &str, to: &str, account: &str) -> String {
    M::SUBJECT.replace("{from}", from).replace("{to}", to).replace("{account}", account)
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes, Error> {
    let payload = serde_json::to_vec(value).map_err(Error::transport)?;
    if payload.len() > MAX_PAYLOAD_BYTES - HEADER_ROOM {
        return Err(Error::TooLarge(payload.len()));
    }
    Ok(payload.into())
}

/// serde's own message would quote the value, which may be dialogue.
pub(crate) fn decode<T: serde::de::DeserializeOwned>(payload: &[u8]) -> Result<T, String> {
    serde_json::from_slice(payload).map_err(|error| match error.to_string() {
        text if text.starts_with("missing field") => text,
        _ => format!("the JSON does not fit its type at line {}, column {}", error.line(), error.column()),
    })
}

pub(crate) fn seal<M: Message>(join: &Join, to: &str, message: &M) -> Result<Sealed, Error> {
    let key = join.key_for(to).ok_or_else(|| Error::Refused(format!("{} may not address {to}", join.name)))?;
    let subject = subject::<M>(&join.name, to, message.account());
    let payload = encode(message)?;
    let mut headers = HeaderMap::new();
    headers.insert(FORMAT, "1");
    headers.insert(SENDER, join.name.as_str());
    headers.insert(PROOF, hex::encode(hmac::sign(&key, &signed(&join.name, &subject, &payload))));
    if let Some(trace) = crate::trace::current() {
        headers.insert(TRACE, trace);
    }
    Ok(Sealed { subject, headers, payload })
}

pub(crate) fn open<M: Message>(join: &Join, message: &async_nats::Message) -> Result<Opened<M>, String> {
    let header = |name| message.headers.as_ref().and_then(|headers| headers.get(name)).map(|value| value.as_str());
    let sender = header(SENDER).ok_or("the Llmagent-Sender header is missing")?;
    let proof = header(PROOF).and_then(|proof| hex::decode(proof).ok()).unwrap_or_default();
    let proven = |key| hmac::verify(&key, &signed(sender, &message.subject, &message.payload), &proof).is_ok();
    if !join.key_for(sender).is_some_and(proven) {
        return Err("the Llmagent-Proof header does not prove the sender".into());
    }
    if !M::SENDERS.is_empty() && !M::SENDERS.contains(&sender) {
        return Err(format!("{sender} may not send this"));
    }
    let body: M = decode(&message.payload)?;
    if subject::<M>(sender, &join.name, body.account()) != message.subject.as_str() {
        return Err("the subject does not match the sender and the account".into());
    }
    Ok(Opened { sender: sender.into(), body, trace: header(TRACE).map(Into::into) })
}

fn signed(sender: &str, subject: &str, payload: &[u8]) -> Vec<u8> {
    [sender.as_bytes(), subject.as_bytes(), payload].join(&b'\n')
}

#[cfg(test)]
mod tests {
    use domain::{
        Secret,
        admin::GetUsage,
        inbound::{Arrival, Inbound},
    };

    use super::*;
    use crate::names::CORE;

    fn join(name: &str) -> Join {
        Join::issue(&Secret::new("root"), name, "nats://127.0.0.1:1")
    }

    fn received(sealed: Sealed) -> async_nats::Message {
        let (subject, payload, headers) = (sealed.subject.into(), sealed.payload, Some(sealed.headers));
        async_nats::Message { subject, reply: None, payload, headers, status: None, description: None, length: 0 }
    }

    fn hello() -> Arrival {
        Arrival::Message(Box::new(Inbound { account: "default".into(), text: "hi".into(), ..Inbound::default() }))
    }

    #[test]
    fn a_message_proves_its_sender() {
        let message = received(seal(&join("vk"), CORE, &hello()).unwrap());
        assert_eq!(message.subject.as_str(), "inbox.vk.default");
        let opened = open::<Arrival>(&join(CORE), &message).unwrap();
        assert_eq!((opened.sender.as_str(), opened.body), ("vk", hello()));
    }

    #[test]
    fn a_message_aimed_at_another_subject_or_under_another_name_is_refused() {
        let mut aimed = seal(&join("plugin"), CORE, &hello()).unwrap();
        aimed.subject = "inbox.cli.default".into();
        assert!(open::<Arrival>(&join(CORE), &received(aimed)).is_err());
        let posing = Join { name: "cli".into(), ..join("plugin") };
        assert!(open::<Arrival>(&join(CORE), &received(seal(&posing, CORE, &hello()).unwrap())).is_err());
    }

    #[test]
    fn only_the_terminal_administers() {
        let ask = |name| open::<GetUsage>(&join(CORE), &received(seal(&join(name), CORE, &GetUsage {}).unwrap()));
        assert!(ask("cli").is_ok());
        assert!(ask("plugin").is_err());
    }
}
