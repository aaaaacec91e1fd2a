//! One VK community as a [`Messenger`].

use std::{collections::HashMap, time::Duration};

use bus::{channels::Check, slices};
use channel::{
    Batch, Failure, Manners, Messenger, Outgoing, Press, Upload, async_trait, http,
    markdown::{MESSAGE_UNITS, Style, Styled},
};
use domain::{
    Address,
    inbound::{Attachment, Inbound, PeerKind},
    outbound::Button,
};
use parking_lot::Mutex;
use ring::digest;
use serde_json::{Value, json};

use crate::{
    api::{Api, Error, INVALID_PARAMETER},
    events, files,
    long_poll::LongPoll,
    probe,
};

const LABEL_CHARS: usize = 40;
const BUTTONS_PER_ROW: usize = 5;
const NAMES_KEPT: usize = 1000;
const NAMES_TIMEOUT: Duration = Duration::from_secs(2);

struct Community {
    api: Api,
    long_poll: LongPoll,
    names: Mutex<HashMap<String, String>>,
}

pub(crate) fn connect(account: &slices::Account) -> Result<Box<dyn Messenger>, String> {
    let group = account.group_id.ok_or("it has no groupId; that is the number in the community's address")?;
    let (client, _) = http::client(&account.api_root, account.proxy.as_ref())?;
    let token = domain::Secret::new(account.token.expose().trim());
    let api = Api { client, root: account.api_root.clone(), token, group };
    Ok(Box::new(Community { api, long_poll: LongPoll::default(), names: Mutex::default() }))
}

impl Community {
    /// Only the form with `peer_ids` tells the message's number in its conversation, which edits need.
    async fn post(&self, peer: i64, key: &str, mut params: Value) -> Result<String, Error> {
        params["peer_ids"] = peer.into();
        params["random_id"] = random_id(key).into();
        params["disable_mentions"] = 1.into();
        let answer = self.api.call("messages.send", params).await.map_err(Error::in_a_chat)?;
        match answer[0]["error"]["code"].as_u64() {
            Some(code) => Err(self.api.explain(code, &answer[0]["error"]["description"]).in_a_chat()),
            None => Ok(answer[0]["conversation_message_id"].to_string()),
        }
    }

    /// An event holds only the first of many photos. If the rest cannot be had, the message says that it lacks them.
    async fn uncrop(&self, message: &mut Value) {
        if message["is_cropped"] != true {
            return;
        }
        let asked =
            json!({"peer_id": message["peer_id"], "conversation_message_ids": message["conversation_message_id"]});
        match self.api.call("messages.getByConversationMessageId", asked).await {
            Ok(found) => found.pointer("/items/0").into_iter().for_each(|whole| message.clone_from(whole)),
            Err(Error { failure, .. }) => tracing::warn!(%failure, "a cropped message is passed on as it is"),
        }
    }

    /// Events carry no names, and in a group chat the agent must tell people apart.
    async fn name_senders(&self, messages: &mut [Inbound]) {
        let in_groups = messages.iter().filter(|message| message.chat.kind == PeerKind::Group);
        let unknown: Vec<_> =
            in_groups.map(|message| &*message.sender).filter(|id| !self.names.lock().contains_key(*id)).collect();
        if !unknown.is_empty() {
            let asking = self.api.call("users.get", json!({"user_ids": unknown.join(",")}));
            if let Ok(Ok(Value::Array(users))) = tokio::time::timeout(NAMES_TIMEOUT, asking).await {
                let name =
                    |user: &Value| ["first_name", "last_name"].map(|part| user[part].as_str().unwrap_or("")).join(" ");
                let mut names = self.names.lock();
                if names.len() > NAMES_KEPT {
                    names.clear();
                }
                names.extend(users.iter().map(|user| (user["id"].to_string(), name(user))));
            }
        }
        for message in messages {
            if let Some(name) = self.names.lock().get(&message.sender) {
                message.sender_name.clone_from(name);
            }
        }
    }
}

#[async_trait]
impl Messenger for Community {
    fn manners(&self) -> Manners {
        Manners {
            long_poll: Duration::from_secs(25),
            store_cursor: true,
            message_units: MESSAGE_UNITS,
            plain: false,
            edits: true,
            files: true,
            monospace: false,
            direct_pace: Duration::from_secs(2),
            group_pace: Duration::from_secs(3),
            is_group: |peer| peer.parse().is_ok_and(events::is_group),
        }
    }

    fn identity(&self) -> String {
        self.api.group.to_string()
    }

    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure> {
        let (mut events, ts) = self.long_poll.next(&self.api, cursor, wait).await?;
        for message in events.iter_mut().flatten().filter_map(|event| event.pointer_mut("/object/message")) {
            self.uncrop(message).await;
        }
        let mut batch = events::translate(events.as_deref().unwrap_or_default(), self.api.group);
        self.name_senders(&mut batch.messages).await;
        Ok(Batch { cursor: Some(ts), only_renewed: events.is_none(), ..batch })
    }

    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        let peer = number(&to.peer)?;
        let quoted = message.reply_to.and_then(|id| id.parse::<i64>().ok());
        let forward = quoted.map(|id| json!({"peer_id": peer, "conversation_message_ids": [id], "is_reply": true}));
        let format = format_data(message.text);
        let adorned = forward.is_some() || format.is_some();
        let params = json!({
            "message": message.text.text,
            "format_data": format,
            "forward": forward,
            "keyboard": (!message.buttons.is_empty()).then(|| keyboard(message.buttons)),
            "dont_parse_links": 1,
        });
        match self.post(peer, message.key, params).await {
            // The error does not say which parameter is wrong, and a quoted message may be gone.
            Err(Error { code: Some(INVALID_PARAMETER), .. }) if adorned => Err(Failure::Styles),
            outcome => Ok(outcome?),
        }
    }

    async fn send_file(&self, to: &Address, file: Upload<'_>, key: &str) -> Result<(), Failure> {
        let peer = number(&to.peer)?;
        let attachment = files::upload(&self.api, peer, file).await?;
        Ok(self.post(peer, key, json!({"attachment": attachment})).await.map(drop)?)
    }

    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure> {
        let params = edit_params(&to.peer, id, &text.text, format_data(text).into())?;
        Ok(self.api.call("messages.edit", params).await.map(drop)?)
    }

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure> {
        let params = json!({"peer_id": number(&to.peer)?, "cmids": number(id)?, "delete_for_all": 1});
        Ok(self.api.call("messages.delete", params).await.map(drop)?)
    }

    async fn show_typing(&self, to: &Address) -> Result<(), Failure> {
        Ok(self
            .api
            .call("messages.setActivity", json!({"peer_id": number(&to.peer)?, "type": "typing"}))
            .await
            .map(drop)?)
    }

    async fn answer_press(&self, press: &Press) -> Result<(), Failure> {
        let params = json!({"event_id": press.id, "user_id": press.sender, "peer_id": press.chat});
        Ok(self.api.call("messages.sendMessageEventAnswer", params).await.map(drop)?)
    }

    /// VK edits only whole messages, so the text is read back first.
    async fn remove_buttons(&self, press: &Press) -> Result<(), Failure> {
        let Some(id) = &press.message else { return Ok(()) };
        let asked = json!({"peer_id": press.chat, "conversation_message_ids": id});
        let found = self.api.call("messages.getByConversationMessageId", asked).await?;
        let message = &found["items"][0];
        let Some(text) = message["text"].as_str() else { return Ok(()) };
        let mut params = edit_params(&press.chat, id, text, message["format_data"].clone())?;
        params["keyboard"] = keyboard(&[]);
        Ok(self.api.call("messages.edit", params).await.map(drop)?)
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        if attachment.reference.is_empty() {
            return Err(Failure::Refused("VK does not give bots this kind of content".into()));
        }
        http::download(&self.api.client, &attachment.reference).await
    }

    async fn probe(&self, owners: &[String]) -> Vec<Check> {
        probe::checks(&self.api, owners).await
    }
}

fn number(id: &str) -> Result<i64, Failure> {
    id.parse().map_err(|_| Failure::Refused(format!("{id} is no VK id; an id is a number")))
}

/// A positive int32, because zero turns VK's check for repeats off.
fn random_id(key: &str) -> u32 {
    let hash = digest::digest(&digest::SHA256, key.as_bytes());
    (hash.as_ref().iter().take(4).fold(0, |id, &byte| id << 8 | u32::from(byte)) >> 1).max(1)
}

fn edit_params(peer: &str, id: &str, text: &str, format_data: Value) -> Result<Value, Failure> {
    Ok(json!({
        "peer_id": number(peer)?,
        "cmid": number(id)?,
        "message": text,
        "format_data": format_data,
        "keep_forward_messages": 1,
        "dont_parse_links": 1,
        "disable_mentions": 1,
    }))
}

/// VK has no style for code or for struck text, so those are shown plainly.
fn format_data(text: &Styled) -> Option<Value> {
    let item = |(style, units): (&Style, std::ops::Range<usize>)| {
        let mut item = match style {
            Style::Bold => json!({"type": "bold"}),
            Style::Italic | Style::Quote => json!({"type": "italic"}),
            Style::Link(url) => json!({"type": "url", "url": url.as_str()}),
            Style::Strike | Style::Code | Style::CodeBlock { .. } => return None,
        };
        (item["offset"], item["length"]) = (units.start.into(), units.len().into());
        Some(item)
    };
    let items: Vec<_> = text.styles().filter_map(item).collect();
    (!items.is_empty()).then(|| json!({"version": 1, "items": items}))
}

fn keyboard(buttons: &[Button]) -> Value {
    let button = |button: &Button| {
        let label = domain::text::shorten(&button.label, LABEL_CHARS);
        let payload = json!({"command": button.command});
        json!({"action": {"type": "callback", "label": label, "payload": payload.to_string()}})
    };
    let rows: Vec<Vec<_>> = buttons.chunks(BUTTONS_PER_ROW).map(|row| row.iter().map(button).collect()).collect();
    json!({"inline": true, "buttons": rows})
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    #[tokio::test]
    async fn a_cropped_message_is_read_back_or_else_says_what_it_lacks() {
        let message = |text: &str| json!({"peer_id": 5, "from_id": 5, "conversation_message_id": 3, "text": text});
        let answers = [json!({"response": {"items": [message("whole")]}}), json!({"error": {"error_code": 10}})];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let root = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for answer in answers {
                let (mut stream, _) = listener.accept().await.unwrap();
                let mut request = Vec::new();
                while !String::from_utf8_lossy(&request).contains("conversation_message_ids=3&access_token=a&v=5.199") {
                    assert!(stream.read_buf(&mut request).await.unwrap() > 0);
                }
                stream
                    .write_all(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{answer}").as_bytes())
                    .await
                    .unwrap();
            }
        });
        let api = Api { client: http::client(&root, None).unwrap().0, root, token: domain::Secret::new("a"), group: 1 };
        let community = Community { api, long_poll: LongPoll::default(), names: Mutex::default() };
        for told in ["whole", "part\n[VK has left out some of its attachments]"] {
            let mut cropped = message("part");
            cropped["is_cropped"] = true.into();
            community.uncrop(&mut cropped).await;
            let event = json!({"type": "message_new", "object": {"message": cropped}});
            assert_eq!(events::translate(&[event], 1).messages[0].text, told);
        }
    }
}
