//! The Bot API's methods, with the real server's refusals.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Refusal, World, people, refusal};
use crate::messenger::{Log, Shown, Upload, merged, number, stretch, structured};

const STYLES: &[&str] = &["bold", "italic", "underline", "strikethrough", "code", "pre", "text_link", "blockquote"];

pub(super) struct Method<'a> {
    pub(super) world: &'a mut World,
    pub(super) log: &'a mut Log,
    pub(super) bot: i64,
    pub(super) params: &'a Value,
    pub(super) files: HashMap<String, Upload>,
}

fn bad(reason: &str) -> Refusal {
    refusal(400, &format!("Bad Request: {reason}"))
}

fn require(condition: bool, reason: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(bad(reason)) }
}

impl Method<'_> {
    pub(super) fn run(mut self, method: &str) -> Result<Value, Refusal> {
        match method {
            "getme" => Ok(merged(people::bot_user(self.bot), &json!({"can_join_groups": true}))),
            "getwebhookinfo" => {
                let bot = self.world.bot(self.bot);
                Ok(
                    json!({"url": bot.webhook, "has_custom_certificate": false, "pending_update_count": bot.pending.len()}),
                )
            }
            "sendmessage" => {
                let message = self.with_text(self.addressed()?)?;
                Ok(people::bot_message(&self.log.post(message)))
            }
            "sendphoto" => self.send_file("photo"),
            "senddocument" => self.send_file("document"),
            "editmessagetext" => self.edit(self.with_text(self.addressed()?)?),
            "editmessagereplymarkup" => {
                let buttons = self.buttons()?;
                let old = self.existing("edit")?.clone();
                self.edit(Shown { buttons, ..old })
            }
            "deletemessage" => self.existing("delete").map(|message| message.deleted = true).map(|()| true.into()),
            "sendchataction" => {
                require(self.params["action"] == "typing", "wrong parameter action in request")?;
                self.addressed().map(|_| true.into())
            }
            "answercallbackquery" => {
                let open = self.world.open_queries.iter().position(|id| self.params["callback_query_id"] == **id);
                let stale = || bad("query is too old and response timeout expired or query ID is invalid");
                self.world.open_queries.remove(open.ok_or_else(stale)?);
                Ok(true.into())
            }
            "setmycommands" => self.set_commands(),
            "getfile" => self.get_file(),
            _ => Err(refusal(404, "Not Found: method not found")),
        }
    }

    fn chat(&self, id: &Value) -> Result<i64, Refusal> {
        let chat = number(id).ok_or_else(|| bad("chat not found"))?;
        if let Some(new) = self.world.migrations.get(&chat) {
            let moved = json!({"parameters": {"migrate_to_chat_id": new}});
            return Err(merged(bad("group chat was upgraded to a supergroup chat"), &moved));
        }
        if self.log.blocked.contains(&(self.bot, chat)) {
            return Err(refusal(403, "Forbidden: bot was blocked by the user"));
        }
        require((1..10_000).contains(&chat) || self.world.places.contains(&(chat, None)), "chat not found")?;
        Ok(chat)
    }

    /// An empty message with everything that any send may carry.
    fn addressed(&self) -> Result<Shown, Refusal> {
        let chat = self.chat(&self.params["chat_id"])?;
        let topic = number(&self.params["message_thread_id"]);
        require(topic.is_none() || self.world.places.contains(&(chat, topic)), "message thread not found")?;
        let reply = structured(&self.params["reply_parameters"]).ok_or_else(|| bad("can't parse reply parameters"))?;
        let reply_to = reply["message_id"].as_i64();
        let exists = reply_to.is_none_or(|id| id <= self.log.last_id);
        require(exists || reply["allow_sending_without_reply"] == true, "message to be replied not found")?;
        let silent = self.params["disable_notification"] == true;
        let bot = self.bot;
        let buttons = self.buttons()?;
        let reply_to = reply_to.filter(|_| exists);
        Ok(Shown { bot, chat, topic, reply_to, silent, buttons, ..Shown::default() })
    }

    fn with_text(&self, message: Shown) -> Result<Shown, Refusal> {
        require(self.params["parse_mode"].is_null(), "unsupported parse_mode")?;
        let text = self.params["text"].as_str().unwrap_or_default();
        require(!text.trim().is_empty(), "message text is empty")?;
        require(text.encode_utf16().count() <= 4096, "message is too long")?;
        let entities = self.params["entities"].as_array().cloned().unwrap_or_default();
        let urls: usize = entities.iter().filter_map(|entity| entity["url"].as_str()).map(str::len).sum();
        require(urls <= 9500, "ENTITIES_TOO_LONG")?;
        let style = |entity: &Value| {
            let kind = entity["type"].as_str().filter(|kind| STYLES.contains(kind));
            let kind = kind.ok_or_else(|| bad("can't parse MessageEntity: Unsupported type specified"))?;
            let covered = stretch(text, entity).ok_or_else(|| bad("can't parse entities: wrong offset or length"))?;
            let url = entity["url"].as_str();
            require(kind != "text_link" || url.is_some_and(|url| url.contains("://")), "entity URL is invalid")?;
            Ok((kind.to_owned(), url.map_or(covered, Into::into)))
        };
        // Those past the hundredth are dropped without a word.
        let styles = entities.iter().take(100).map(style).collect::<Result<_, Refusal>>()?;
        Ok(Shown { text: text.trim().into(), styles, ..message })
    }

    fn buttons(&self) -> Result<Vec<(String, String)>, Refusal> {
        let markup =
            structured(&self.params["reply_markup"]).ok_or_else(|| bad("can't parse reply keyboard markup"))?;
        let rows = markup["inline_keyboard"].as_array().into_iter().flatten();
        let button = |button: &Value| {
            let field = |name| button[name].as_str().unwrap_or_default().to_owned();
            require((1..=64).contains(&field("callback_data").len()), "BUTTON_DATA_INVALID")?;
            require(!field("text").is_empty(), "text buttons are unallowed in the inline keyboard")?;
            Ok((field("text"), field("callback_data")))
        };
        rows.filter_map(Value::as_array).flatten().map(button).collect()
    }

    fn existing(&mut self, verb: &str) -> Result<&mut Shown, Refusal> {
        let chat = self.chat(&self.params["chat_id"])?;
        let id = number(&self.params["message_id"]).unwrap_or(0);
        self.log.find(self.bot, chat, id).ok_or_else(|| bad(&format!("message to {verb} not found")))
    }

    fn edit(&mut self, new: Shown) -> Result<Value, Refusal> {
        let message = self.existing("edit")?;
        require(
            (&message.text, &message.styles, &message.buttons) != (&new.text, &new.styles, &new.buttons),
            "message is not modified: specified new message content and reply markup are exactly the same as a \
             current content and reply markup of the message",
        )?;
        message.rewrite(new);
        Ok(people::bot_message(message))
    }

    fn send_file(&mut self, kind: &str) -> Result<Value, Refusal> {
        let message = self.addressed()?;
        let field = self.params[kind].as_str().and_then(|name| name.strip_prefix("attach://")).unwrap_or(kind);
        let upload = self.files.remove(field).ok_or_else(|| bad(&format!("there is no {kind} in the request")))?;
        let upload = Upload { photo: kind == "photo", ..upload };
        require(!upload.bytes.is_empty(), "file must be non-empty")?;
        if upload.bytes.len() > 50 << 20 && self.world.local_folder.is_none() {
            return Err(refusal(413, "Request Entity Too Large"));
        }
        require(!upload.photo || infer::is_image(&upload.bytes), "IMAGE_PROCESS_FAILED")?;
        require(!upload.photo || upload.bytes.len() <= 10 << 20, "file is too big for a photo")?;
        let message = self.log.post(Shown { files: vec![upload.clone()], ..message });
        Ok(merged(people::bot_message(&message), &self.world.media(upload)))
    }

    fn set_commands(&self) -> Result<Value, Refusal> {
        if self.params["scope"]["type"] == "chat" {
            self.chat(&self.params["scope"]["chat_id"])?;
        }
        let commands = self.params["commands"].as_array().ok_or_else(|| bad("can't parse commands"))?;
        require(commands.len() <= 100, "BOT_COMMANDS_TOO_MUCH")?;
        for command in commands {
            let name = command["command"].as_str().unwrap_or_default();
            let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            require(plain && (1..=32).contains(&name.len()), "BOT_COMMAND_INVALID")?;
            let description = command["description"].as_str().unwrap_or_default().chars().count();
            require((1..=256).contains(&description), "BOT_COMMAND_DESCRIPTION_INVALID")?;
        }
        Ok(true.into())
    }

    fn get_file(&self) -> Result<Value, Refusal> {
        let id = self.params["file_id"].as_str().unwrap_or_default();
        let index = id.strip_prefix("file_").and_then(|index| index.parse::<usize>().ok());
        let bytes = index.and_then(|index| self.world.files.get(index)).ok_or_else(|| bad("invalid file_id"))?;
        let mut path = format!("documents/{id}");
        if let Some(folder) = &self.world.local_folder {
            let file = folder.join(&self.world.bots[&self.bot].token).join(path);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(&file, bytes).unwrap();
            path = file.display().to_string();
        } else {
            require(bytes.len() <= 20 << 20, "file is too big")?;
        }
        Ok(json!({"file_id": id, "file_unique_id": id, "file_size": bytes.len(), "file_path": path}))
    }
}
