//! VK's methods, with the real server's refusals.

use serde_json::{Value, json};

use super::{World, people};
use crate::messenger::{Log, Shown, Upload, merged, number, stretch, structured};

type Refusal = (u16, &'static str);

const INVALID: Refusal = (100, "One of the parameters specified was missing or invalid");
const BAD_KEYBOARD: Refusal = (911, "Keyboard format is invalid");

struct Method<'a> {
    world: &'a mut World,
    log: &'a mut Log,
    community: i64,
    params: &'a Value,
}

fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

pub(super) fn run(world: &mut World, log: &mut Log, name: &str, params: &Value) -> Result<Value, Refusal> {
    let owner = world.communities.iter().find(|(_, community)| params["access_token"] == *community.token);
    let community = *owner.ok_or((5, "User authorization failed: invalid access_token (4)."))?.0;
    require(params["v"] == "5.199", (8, "Invalid request: v is required"))?;
    require(number(&params["group_id"]).is_none_or(|id| id == community), (15, "Access denied"))?;
    Method { world, log, community, params }.run(name)
}

impl Method<'_> {
    fn run(mut self, name: &str) -> Result<Value, Refusal> {
        let id = self.community;
        let url = self.world.url.clone();
        match name {
            "groups.getById" => Ok(json!({"groups": [{"id": id, "name": "Assistant"}], "profiles": []})),
            "groups.getLongPollServer" => {
                let community = self.world.community(self.number("group_id")?);
                require(!community.long_poll_off, (100, "longpoll for this group is not enabled"))?;
                let ts = community.events.len().to_string();
                Ok(json!({"server": format!("{url}/poll/{id}"), "key": community.key(), "ts": ts}))
            }
            "groups.getLongPollSettings" => {
                let on = !self.world.community(self.number("group_id")?).long_poll_off;
                Ok(json!({"is_enabled": on, "api_version": "5.199", "events": {"message_new": 1, "message_event": 1}}))
            }
            "users.get" => {
                let ids = self.params["user_ids"].as_str().ok_or(INVALID)?.split(',');
                Ok(ids.map(|id| json!({"id": number(&id.into()), "first_name": "User", "last_name": id})).collect())
            }
            "messages.isMessagesFromGroupAllowed" => {
                Ok(json!({"is_allowed": u8::from(self.may_write_to(self.number("user_id")?).is_ok())}))
            }
            "messages.send" => self.send(),
            "messages.edit" => self.edit(),
            "messages.delete" => {
                let for_all = self.params["delete_for_all"] == "1";
                let message = self.existing("cmids", (15, "Access denied: message can not be found"))?;
                message.deleted = for_all;
                Ok(json!([{"peer_id": message.chat, "conversation_message_id": message.id, "response": 1}]))
            }
            "messages.getByConversationMessageId" => {
                let shown = self.existing("conversation_message_ids", INVALID)?.clone();
                let format = self.world.formats.get(&shown.id).map(|format| json!({"format_data": format}));
                let message = merged(people::whole_message(shown.id, -id, shown.chat, &shown.text), &format.into());
                Ok(json!({"count": 1, "items": [message]}))
            }
            "messages.getConversations" => {
                let mut latest = self.history();
                latest.sort_by_key(|message| message["peer_id"].as_i64());
                latest.dedup_by_key(|message| message["peer_id"].as_i64());
                Ok(json!({"count": latest.len(), "items": latest.iter().map(people::dialog).collect::<Vec<_>>()}))
            }
            "messages.getHistory" => {
                let peer = self.number("peer_id")?;
                let mut history = self.history();
                require(peer < 2_000_000_000, (15, "Access denied"))?;
                history.retain(|message| message["peer_id"] == peer);
                Ok(json!({"count": history.len(), "items": history}))
            }
            "messages.setActivity" => {
                require(self.params["type"] == "typing", INVALID)?;
                self.may_write_to(self.number("peer_id")?).map(|()| 1.into())
            }
            "messages.sendMessageEventAnswer" => {
                self.number("user_id").and(self.number("peer_id"))?;
                let open = self.world.open_presses.iter().position(|press| self.params["event_id"] == **press);
                self.world.open_presses.remove(open.ok_or(INVALID)?);
                Ok(1.into())
            }
            "photos.getMessagesUploadServer" => {
                self.may_write_to(self.number("peer_id")?)?;
                Ok(json!({"upload_url": format!("{url}/upload/photo"), "album_id": -64, "user_id": 0}))
            }
            "docs.getMessagesUploadServer" => {
                self.may_write_to(self.number("peer_id")?)?;
                Ok(json!({"upload_url": format!("{url}/upload/file")}))
            }
            "photos.saveMessagesPhoto" => {
                require(self.params["hash"] == "h" && self.params["server"] == "1", (121, "Invalid hash"))?;
                Ok(json!([self.world.describe(self.uploaded("photo")?, -id)]))
            }
            "docs.save" => Ok(json!({"type": "doc", "doc": self.world.describe(self.uploaded("file")?, -id)})),
            _ => Err((3, "Unknown method passed")),
        }
    }

    fn number(&self, name: &str) -> Result<i64, Refusal> {
        number(&self.params[name]).ok_or(INVALID)
    }

    /// What people have written to the community, the newest first.
    fn history(&self) -> Vec<Value> {
        let events = self.world.communities[&self.community].events.iter().rev();
        events.filter_map(|event| event["object"].get("message")).cloned().collect()
    }

    fn uploaded(&self, name: &str) -> Result<usize, Refusal> {
        usize::try_from(self.number(name)?).ok().filter(|&index| index < self.world.files.len()).ok_or(INVALID)
    }

    fn may_write_to(&self, peer: i64) -> Result<(), Refusal> {
        let known = (1..10_000).contains(&peer) || self.world.chats.contains(&peer);
        let allowed = known && !self.log.blocked.contains(&(self.community, peer));
        require(allowed, (901, "Can't send messages for users without permission"))
    }

    fn existing(&mut self, parameter: &str, missing: Refusal) -> Result<&mut Shown, Refusal> {
        self.log.find(self.community, self.number("peer_id")?, self.number(parameter)?).ok_or(missing)
    }

    /// With `peer_ids`, a peer's refusal is an item of a successful answer.
    fn send(&mut self) -> Result<Value, Refusal> {
        let peer = self.number("peer_ids").or(self.number("peer_id"))?;
        let random_id = i32::try_from(self.number("random_id")?).map_err(|_| INVALID)?;
        let message = self.content(peer)?;
        let key = (self.community, peer, random_id.into());
        let sent = self.may_write_to(peer).map(|()| match self.world.sent.get(&key).filter(|_| random_id != 0) {
            Some(&first) => first,
            None => self.log.post(message).id,
        });
        if let Ok(id) = sent {
            self.world.sent.insert(key, id);
            self.keep_format(id);
        }
        if self.params["peer_ids"].is_null() {
            return sent.map(|id| (id + 9000).into());
        }
        let item = json!({"peer_id": peer, "message_id": 0, "conversation_message_id": sent.unwrap_or(0)});
        let error = sent.err().map(|(code, description)| json!({"error": {"code": code, "description": description}}));
        Ok(json!([merged(item, &error.into())]))
    }

    /// The community hears of its own edit, as it does in VK.
    fn edit(&mut self) -> Result<Value, Refusal> {
        let new = self.content(self.number("peer_id")?)?;
        let message = self.existing("cmid", (920, "Can't edit this kind of message"))?;
        message.rewrite(new);
        let id = message.id;
        let event = people::whole_message(message.id, -message.bot, message.chat, &message.text);
        self.keep_format(id);
        self.world.community(self.community).queue(self.community, "message_edit", event);
        Ok(1.into())
    }

    fn keep_format(&mut self, message: i64) {
        match structured(&self.params["format_data"]).filter(Value::is_object) {
            Some(format) => self.world.formats.insert(message, format),
            None => self.world.formats.remove(&message),
        };
    }

    fn content(&mut self, chat: i64) -> Result<Shown, Refusal> {
        let text = self.params["message"].as_str().unwrap_or_default();
        let files = self.attachments()?;
        require(!text.trim().is_empty() || !files.is_empty(), (100, "message is empty or invalid"))?;
        require(text.encode_utf16().count() <= 4096, (914, "Message is too long"))?;
        let format = structured(&self.params["format_data"]).ok_or(INVALID)?;
        let style = |item: &Value| {
            let kind = item["type"].as_str().filter(|kind| ["bold", "italic", "underline", "url"].contains(kind))?;
            let covered = stretch(text, item)?;
            Some((kind.to_owned(), if kind == "url" { item["url"].as_str()?.to_owned() } else { covered }))
        };
        let styles =
            format["items"].as_array().into_iter().flatten().map(style).collect::<Option<_>>().ok_or(INVALID)?;
        let forward = structured(&self.params["forward"]).ok_or(INVALID)?;
        let reply_to = forward["conversation_message_ids"][0].as_i64().filter(|_| forward["is_reply"] == true);
        require(reply_to.is_none_or(|id| id <= self.log.last_id && forward["peer_id"] == chat), INVALID)?;
        let bot = self.community;
        let text = text.trim().into();
        let buttons = self.buttons()?;
        Ok(Shown { bot, chat, text, styles, buttons, files, reply_to, ..Shown::default() })
    }

    fn attachments(&self) -> Result<Vec<Upload>, Refusal> {
        let file = |name: &str| {
            let (owner, index) = name.split_once('_')?;
            let file = self.world.files.get(index.parse::<usize>().ok()?)?;
            (owner == format!("{}-{}", if file.photo { "photo" } else { "doc" }, self.community)).then(|| file.clone())
        };
        let names = self.params["attachment"].as_str().into_iter().flat_map(|names| names.split(','));
        names.map(file).collect::<Option<_>>().ok_or(INVALID)
    }

    fn buttons(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        let keyboard = structured(&self.params["keyboard"]).ok_or(BAD_KEYBOARD)?;
        if keyboard.is_null() {
            return Ok(Vec::new());
        }
        let feature = (912, "This is a chat bot feature, change this status in settings");
        require(!self.world.community(self.community).buttons_off, feature)?;
        let rows: Vec<Vec<Value>> = serde_json::from_value(keyboard["buttons"].clone()).map_err(|_| BAD_KEYBOARD)?;
        let fits = rows.len() <= 6 && rows.iter().all(|row| (1..=5).contains(&row.len())) && rows.concat().len() <= 10;
        require(fits && keyboard["inline"] == true && keyboard["one_time"] != true, BAD_KEYBOARD)?;
        let button = |button: &Value| {
            let action = Some(&button["action"]).filter(|action| action["type"] == "callback")?;
            let label = action["label"].as_str().filter(|label| (1..=40).contains(&label.chars().count()))?;
            let payload =
                action["payload"].as_str().filter(|text| text.len() <= 255 && text.parse::<Value>().is_ok())?;
            Some((label.to_owned(), payload.to_owned()))
        };
        rows.iter().flatten().map(button).collect::<Option<_>>().ok_or(BAD_KEYBOARD)
    }
}
