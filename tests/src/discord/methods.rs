//! The REST operations, with Discord's limits and its refusals.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use regex::Regex;
use serde_json::{Value, json};

use super::{Api, Channel, GUILD, World, markup, objects};
use crate::messenger::{Fault, Log, Shown, Upload, merged, number, read_params, structured};

const MESSAGES_PER_WINDOW: u64 = 5;
const WINDOW: Duration = Duration::from_secs(5);
const MAX_FILE_BYTES: usize = 10 << 20;
const NO_NOTIFICATION: u64 = 1 << 12;

/// A status and a body.
type Refusal = (u16, Value);

fn refusal(status: u16, code: u32, message: &str) -> Refusal {
    (status, json!({"code": code, "message": message}))
}

fn invalid(field: &str) -> Refusal {
    (400, json!({"code": 50035, "message": "Invalid Form Body", "errors": {field: {"_errors": []}}}))
}

fn flood(seconds: f64) -> Refusal {
    (429, json!({"message": "You are being rate limited.", "retry_after": seconds, "global": false}))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has_length(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

pub(super) async fn call(api: Arc<Api>, name: &str, ids: HashMap<String, String>, request: Request) -> Response {
    let sent = request.headers().clone();
    let [authorization, agent] =
        ["authorization", "user-agent"].map(|name| sent.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default());
    let wants_answer = request.uri().query().is_some_and(|query| query.contains("with_response="));
    let (params, files) = read_params(request).await.unwrap_or_default();
    let params = &params.get("payload_json").and_then(structured).unwrap_or(params);
    let recorded = if files.is_empty() { name } else { "upload" };
    let answer = |fault| {
        let world = &mut *api.world.lock();
        let mut headers = HeaderMap::new();
        let bot = authorization.strip_prefix("Bot ").and_then(|token| world.bot(token));
        // An interaction's own token is enough to answer it.
        let outcome = match (fault, bot.or(ids.contains_key("interaction_token").then_some(0))) {
            (Some(Fault::Flood(seconds)), _) => Err(flood(seconds as f64)),
            (Some(Fault::Error(code, message)), _) => Err(refusal(400, code.into(), message)),
            _ if bot.is_some() && !agent.starts_with("DiscordBot (") => {
                Err(refusal(403, 40333, "internal network error"))
            }
            (_, None) => Err(refusal(401, 0, "401: Unauthorized")),
            (_, Some(bot)) => api
                .record
                .change(|log| Method { world, log, bot, ids: &ids, params, files, headers: &mut headers }.run(name)),
        };
        let (status, body) = outcome.map_or_else(|refusal| refusal, |body| (200, body));
        let response = match body {
            Value::Null if wants_answer => {
                Json(json!({"interaction": {"id": ids["interaction_id"], "type": 3}})).into_response()
            }
            Value::Null => StatusCode::NO_CONTENT.into_response(),
            _ => (StatusCode::from_u16(status).unwrap(), headers, Json(&body)).into_response(),
        };
        (body, response)
    };
    api.record.serve(recorded, params, answer).await
}

struct Method<'a> {
    world: &'a mut World,
    log: &'a mut Log,
    bot: i64,
    ids: &'a HashMap<String, String>,
    params: &'a Value,
    files: HashMap<String, Upload>,
    headers: &'a mut HeaderMap,
}

impl Method<'_> {
    fn run(mut self, name: &str) -> Result<Value, Refusal> {
        let Self { bot, .. } = self;
        if self.ids.contains_key("guild_id") && self.id("guild_id")? != GUILD {
            return Err(refusal(404, 10004, "Unknown Guild"));
        }
        Ok(match name {
            "get_bot_gateway" => {
                let remaining = 1000 - self.world.sessions_started;
                let limit =
                    json!({"total": 1000, "remaining": remaining, "reset_after": 3_600_000, "max_concurrency": 1});
                json!({"url": self.world.gateway_url(), "shards": 1, "session_start_limit": limit})
            }
            "get_my_application" | "get_my_oauth2_application" => self.world.application(bot),
            "get_my_user" => merged(objects::user(bot), &json!({"mfa_enabled": false, "locale": "en-US"})),
            "list_my_guilds" => json!([objects::guild()]),
            "list_guild_roles" => objects::roles(bot),
            "get_guild_member" => self.world.member(self.id("user_id")?),
            "get_channel" => self.world.channel(self.channel()?.0),
            "trigger_typing_indicator" => self.channel().map(|_| Value::Null)?,
            "bulk_set_application_commands" => self.set_commands()?,
            "create_dm" => self.create_dm()?,
            "list_messages" => self.list_messages()?,
            "create_message" => self.create_message()?,
            "update_message" => self.update_message()?,
            "delete_message" => {
                let id = self.own_message().map(|shown| {
                    shown.deleted = true;
                    shown.id
                })?;
                self.world.messages.retain(|message| number(&message["id"]) != Some(id));
                Value::Null
            }
            _ => {
                let open = self.world.interactions.iter().position(|id| *id == self.ids["interaction_id"]);
                let open = open
                    .filter(|_| self.ids["interaction_token"] == format!("secret-key-{}", self.ids["interaction_id"]));
                self.world.interactions.remove(open.ok_or(refusal(404, 10062, "Unknown interaction"))?);
                Value::Null
            }
        })
    }

    fn id(&self, name: &str) -> Result<i64, Refusal> {
        self.ids[name].parse().map_err(|_| invalid(name))
    }

    /// Its id, and an empty message of the bot there.
    fn channel(&self) -> Result<(i64, Shown), Refusal> {
        let id = self.id("channel_id")?;
        let (chat, topic) = match self.world.channels.get(&id) {
            None => return Err(refusal(404, 10003, "Unknown Channel")),
            Some(Channel::Direct { bot, .. }) if *bot != self.bot => return Err(refusal(403, 50001, "Missing Access")),
            Some(Channel::Direct { user, .. }) => (*user, None),
            Some(Channel::Text) => (id, None),
            Some(Channel::Thread { parent }) => (*parent, Some(id)),
        };
        Ok((id, Shown { bot: self.bot, chat, topic, ..Shown::default() }))
    }

    fn own_message(&mut self) -> Result<&mut Shown, Refusal> {
        let (chat, id) = (self.channel()?.1.chat, self.id("message_id")?);
        self.log.find(self.bot, chat, id).ok_or(refusal(404, 10008, "Unknown Message"))
    }

    fn set_commands(&mut self) -> Result<Value, Refusal> {
        let name = Regex::new(r"^[-_\p{Ll}\p{N}]{1,32}$").unwrap();
        let is_sound =
            |it: &Value| name.is_match(it["name"].as_str().unwrap_or_default()) && has_length(&it["description"], 100);
        let commands = items(self.params);
        if commands.len() > 100 || !commands.iter().all(|it| is_sound(it) && items(&it["options"]).iter().all(is_sound))
        {
            return Err(invalid("0"));
        }
        let stored = |(index, command): (usize, &Value)| {
            let own = json!({"id": (index + 1).to_string(), "application_id": self.bot.to_string(), "version": "1", "type": 1,
                "default_member_permissions": null});
            merged(own, command)
        };
        self.world.commands = commands.iter().enumerate().map(stored).collect();
        Ok(json!(self.world.commands))
    }

    fn create_dm(&mut self) -> Result<Value, Refusal> {
        let user = number(&self.params["recipient_id"]).ok_or(invalid("recipient_id"))?;
        let has_written = self.world.channels.values().any(|it| *it == Channel::Direct { bot: self.bot, user });
        if user >= 10_000 && !has_written {
            return Err(refusal(400, 50033, "Invalid Recipient(s)"));
        }
        let id = self.world.direct_channel(self.bot, user);
        Ok(self.world.channel(id))
    }

    fn list_messages(&self) -> Result<Value, Refusal> {
        let channel = self.channel()?.0;
        let limit = Some(number(&self.params["limit"]).unwrap_or(50)).filter(|limit| (1..=100).contains(limit));
        let newest_first = self.world.messages.iter().rev().filter(|it| number(&it["channel_id"]) == Some(channel));
        Ok(newest_first.take(limit.ok_or(invalid("limit"))? as usize).cloned().collect())
    }

    fn spend_from_bucket(&mut self, channel: i64) -> Result<(), Refusal> {
        let (began, used) = self.world.buckets.entry((self.bot, channel)).or_insert((Instant::now(), 0));
        if began.elapsed() >= WINDOW {
            (*began, *used) = (Instant::now(), 0);
        }
        *used += 1;
        // Rounded up to the millisecond.
        let left = (WINDOW.saturating_sub(began.elapsed()).as_millis() + 1) as f64 / 1000.0;
        let said = [
            ("x-ratelimit-bucket", "messages".into()),
            ("x-ratelimit-limit", MESSAGES_PER_WINDOW.to_string()),
            ("x-ratelimit-remaining", MESSAGES_PER_WINDOW.saturating_sub(*used).to_string()),
            ("x-ratelimit-reset-after", left.to_string()),
        ];
        said.into_iter().for_each(|(name, value): (_, String)| drop(self.headers.insert(name, value.parse().unwrap())));
        if *used > MESSAGES_PER_WINDOW { Err(flood(left)) } else { Ok(()) }
    }

    /// The text and the buttons of a new or an edited message. A name that would notify somebody is a style `ping`.
    fn look_of(&self, message: &Value) -> Result<Shown, Refusal> {
        let content = message["content"].as_str().unwrap_or_default();
        if content.encode_utf16().count() > 2000 {
            return Err(invalid("content"));
        }
        let mut shown = markup::show(content);
        if self.params["allowed_mentions"]["parse"] != json!([]) {
            let pings = Regex::new(r"@everyone|@here|<@[!&]?\d+>").unwrap();
            shown.styles.extend(pings.find_iter(content).map(|name| ("ping".into(), name.as_str().into())));
        }
        let rows = items(&message["components"]);
        for button in rows.iter().flat_map(|row| items(&row["components"])) {
            let text = |field: &str| button[field].as_str().unwrap_or_default().to_owned();
            let is_repeated = shown.buttons.iter().any(|(_, data)| *data == text("custom_id"));
            if !has_length(&button["label"], 80) || !has_length(&button["custom_id"], 100) || is_repeated {
                return Err(invalid("components"));
            }
            shown.buttons.push((text("label"), text("custom_id")));
        }
        let fit = rows.len() <= 5 && rows.iter().all(|row| (1..=5).contains(&items(&row["components"]).len()));
        if fit { Ok(shown) } else { Err(invalid("components")) }
    }

    fn create_message(&mut self) -> Result<Value, Refusal> {
        let (params, (channel, place)) = (self.params, self.channel()?);
        self.spend_from_bucket(channel)?;
        let nonce = (self.bot, params["nonce"].as_str().unwrap_or_default().to_owned());
        let look = self.look_of(params)?;
        let quoted = number(&params["message_reference"]["message_id"]);
        let original = quoted.and_then(|id| self.world.message(id).cloned());
        if self.log.blocked.contains(&(self.bot, place.chat)) {
            return Err(refusal(403, 50007, "Cannot send messages to this user"));
        } else if nonce.1.len() > 25 {
            return Err(invalid("nonce"));
        } else if self.files.values().any(|file| file.bytes.len() > MAX_FILE_BYTES) {
            return Err(refusal(413, 40005, "Request entity too large"));
        } else if look.text.is_empty() && look.buttons.is_empty() && self.files.is_empty() {
            return Err(refusal(400, 50006, "Cannot send an empty message"));
        } else if quoted.is_some() && original.is_none() && params["message_reference"]["fail_if_not_exists"] != false {
            return Err(invalid("message_reference"));
        } else if let Some(first) = self.world.nonces.get(&nonce).filter(|_| params["enforce_nonce"] == true) {
            return Ok(first.clone());
        }
        let named = |file: Upload| {
            let name = params["attachments"][0]["filename"].as_str().map_or(file.name, Into::into);
            Upload { name, photo: infer::is_image(&file.bytes), bytes: file.bytes }
        };
        let files: Vec<_> = std::mem::take(&mut self.files).into_values().map(named).collect();
        let flags = params["flags"].as_u64().unwrap_or(0);
        let (reply_to, silent) = (quoted.filter(|_| original.is_some()), flags & NO_NOTIFICATION != 0);
        let Shown { text, styles, buttons, .. } = look;
        let shown = self.log.post(Shown { text, styles, buttons, files, reply_to, silent, ..place });
        let mut message = objects::message(shown.id, channel, self.bot, params["content"].as_str().unwrap_or_default());
        (message["flags"], message["components"]) = (flags.into(), numbered(&params["components"]));
        message["attachments"] = shown.files.into_iter().map(|file| self.world.attachment(file)).collect();
        let message = original.iter().fold(message, objects::as_reply);
        self.world.nonces.insert(nonce, message.clone());
        self.world.dispatch("MESSAGE_CREATE", &message);
        self.world.messages.push(message.clone());
        Ok(message)
    }

    fn update_message(&mut self) -> Result<Value, Refusal> {
        let id = self.own_message()?.id;
        let mut message = self.world.message(id).unwrap().clone();
        for field in ["content", "components", "flags"].into_iter().filter(|field| !self.params[field].is_null()) {
            message[field] = self.params[field].clone();
        }
        (message["components"], message["edited_timestamp"]) =
            (numbered(&message["components"]), objects::now().into());
        let look = self.look_of(&message)?;
        self.own_message()?.rewrite(look);
        self.world.message(id).unwrap().clone_from(&message);
        self.world.dispatch("MESSAGE_UPDATE", &message);
        Ok(message)
    }
}

/// Discord gives each component an id.
fn numbered(components: &Value) -> Value {
    let one = |(index, component): (usize, &Value)| {
        let inner = component.get("components").map(|inner| json!({"components": numbered(inner)}));
        merged(merged(component.clone(), &inner.into()), &json!({"id": index + 1}))
    };
    items(components).iter().enumerate().map(one).collect()
}
