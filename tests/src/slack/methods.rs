//! The Web API's methods, with their scopes and their refusals.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Api, TEAM, World, app_token, bearer, blocks, channel_id,
    people::{id_of, new_ts},
    spell,
};
use crate::messenger::{Fault, Log, Shown, Upload, merged, number, read_params, structured};

/// An app has what the shipped manifest asks for.
const MANIFEST: &str = include_str!("../../../deploy/slack-manifest.json");
const BOT_ID: &str = "B000000001";

type Outcome<T = Value> = Result<T, &'static str>;

pub(super) async fn call(State(api): State<Arc<Api>>, Path(method): Path<String>, request: Request) -> Response {
    let token = bearer(request.headers()).to_owned();
    let params = &read_params(request).await.unwrap_or_default().0;
    let answer = |fault| {
        let world = &mut *api.world.lock();
        let scopes = world.scopes();
        let lacking = scope_of(&method, params).filter(|needed| !scopes.iter().any(|scope| scope == needed));
        let bots = [world.bot(|app| app.token == token), world.bot(|app| app_token(&app.token) == token)];
        let outcome = match (fault, bots[usize::from(method.starts_with("apps."))]) {
            (Some(Fault::Flood(seconds)), _) => {
                let body = json!({"ok": false, "error": "ratelimited"});
                let response = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], Json(&body));
                return (body.clone(), response.into_response());
            }
            (Some(Fault::Error(_, error)), _) => Err(error),
            (_, None) => Err(if bots == [None; 2] { "invalid_auth" } else { "not_allowed_token_type" }),
            _ if lacking.is_some() => Err("missing_scope"),
            (_, Some(bot)) => api.record.change(|log| Method { world, log, bot, params }.run(&method)),
        };
        let refused =
            |error| merged(json!({"ok": false, "error": error}), &lacking.map(|it| json!({"needed": it})).into());
        let body = outcome.map_or_else(refused, |body| merged(json!({"ok": true}), &body));
        (body.clone(), ([("x-oauth-scopes", scopes.join(","))], Json(body)).into_response())
    };
    api.record.serve(&method, params, answer).await
}

impl World {
    fn scopes(&self) -> Vec<String> {
        let asked = MANIFEST.parse::<Value>().unwrap()["oauth_config"]["scopes"]["bot"].take();
        serde_json::from_value::<Vec<String>>(asked)
            .unwrap()
            .into_iter()
            .filter(|scope| self.has_scope(scope))
            .collect()
    }
}

fn scope_of(method: &str, params: &Value) -> Option<&'static str> {
    let is_direct = params["types"] == "im" || params["channel"].as_str().is_some_and(|id| id.starts_with('D'));
    Some(match method {
        "conversations.open" => "im:write",
        "conversations.history" | "conversations.replies" => ["channels:history", "im:history"][usize::from(is_direct)],
        "users.conversations" => ["channels:read", "im:read"][usize::from(is_direct)],
        "users.info" => "users:read",
        _ if method.starts_with("chat.") => "chat:write",
        _ if method.starts_with("files.") => "files:write",
        _ => return None,
    })
}

struct Method<'a> {
    world: &'a mut World,
    log: &'a mut Log,
    bot: i64,
    params: &'a Value,
}

impl Method<'_> {
    fn run(mut self, method: &str) -> Outcome {
        match method {
            "auth.test" => Ok(json!({"url": self.world.url, "team": "Home", "team_id": TEAM, "user": "assistant",
                "user_id": spell(self.bot), "bot_id": BOT_ID})),
            "apps.connections.open" => {
                let ticket = format!("secret-key-{:x}", fastrand::u64(..));
                let url = format!("{}/link/{ticket}", self.world.url.replace("http", "ws"));
                self.world.app(self.bot).tickets.push(ticket);
                Ok(json!({"url": url}))
            }
            "users.info" => {
                let id = self.user("user")?;
                let profile = json!({"display_name": "", "real_name": format!("User {id}")});
                Ok(
                    json!({"user": {"id": spell(id), "name": format!("user{id}"), "real_name": profile["real_name"], "profile": profile}}),
                )
            }
            "conversations.open" => {
                let chat = (self.bot, self.user("users")?);
                self.world.chats.extend(Some(chat).filter(|chat| !self.world.chats.contains(chat)));
                Ok(json!({"channel": {"id": channel_id(chat.0, chat.1)}}))
            }
            "users.conversations" => {
                let types = self.params["types"].as_str().unwrap_or("public_channel");
                let is_asked =
                    |chat: i64| types.split(',').any(|kind| kind == if chat < 0 { "public_channel" } else { "im" });
                let chats = self.world.chats.iter().filter(|(bot, chat)| *bot == self.bot && is_asked(*chat));
                Ok(
                    json!({"channels": chats.map(|(bot, chat)| json!({"id": channel_id(*bot, *chat)})).collect::<Value>()}),
                )
            }
            "conversations.history" => self.history(),
            "conversations.replies" => self.replies(),
            "chat.postMessage" => self.post_message(),
            "chat.update" => self.update(),
            "chat.delete" => {
                self.own_message()?.deleted = true;
                self.world.messages.retain(|(_, message)| message["ts"] != self.params["ts"]);
                Ok(json!({"channel": self.params["channel"], "ts": self.params["ts"]}))
            }
            "files.getUploadURLExternal" => {
                let name = self.params["filename"].as_str().filter(|_| number(&self.params["length"]) > Some(0));
                let index = self.world.files.len();
                self.world.files.push(Upload::document(name.ok_or("invalid_arguments")?, ""));
                Ok(
                    json!({"upload_url": format!("{}/upload/{index}", self.world.url), "file_id": format!("F{index:09}")}),
                )
            }
            "files.completeUploadExternal" => self.share_file(),
            _ => Err("unknown_method"),
        }
    }

    fn user(&self, field: &str) -> Outcome<i64> {
        let id = self.params[field].as_str().and_then(|id| id.strip_prefix('U')?.parse().ok());
        id.filter(|id| *id < 10_000 || *id == self.bot || self.world.chats.contains(&(self.bot, *id)))
            .ok_or("user_not_found")
    }

    fn chat(&self, field: &str) -> Outcome<i64> {
        let is_it = |(bot, chat): &&(i64, i64)| *bot == self.bot && self.params[field] == channel_id(*bot, *chat);
        self.world.chats.iter().find(is_it).map(|(_, chat)| *chat).ok_or("channel_not_found")
    }

    fn own_message(&mut self) -> Outcome<&mut Shown> {
        let (chat, id) = (self.chat("channel")?, id_of(&self.params["ts"]).unwrap_or(0));
        self.log.find(self.bot, chat, id).ok_or("message_not_found")
    }

    /// Of the channel, the oldest first.
    fn messages(&self) -> Outcome<impl DoubleEndedIterator<Item = &Value>> {
        self.chat("channel")?;
        Ok(self
            .world
            .messages
            .iter()
            .filter(|(channel, _)| self.params["channel"] == *channel)
            .map(|(_, message)| message))
    }

    fn limit(&self) -> usize {
        number(&self.params["limit"]).unwrap_or(100).clamp(1, 999) as usize
    }

    /// It has no replies.
    fn history(&self) -> Outcome {
        let is_outside_threads =
            |message: &&Value| message["thread_ts"].is_null() || message["thread_ts"] == message["ts"];
        let mut newest_first = self.messages()?.rev().filter(is_outside_threads);
        let page: Vec<_> = newest_first.by_ref().take(self.limit()).collect();
        Ok(
            json!({"messages": page, "has_more": newest_first.next().is_some(), "pin_count": 0, "channel_actions_ts": null,
            "channel_actions_count": 0}),
        )
    }

    fn replies(&self) -> Outcome {
        let (ts, oldest) = (&self.params["ts"], self.params["oldest"].as_str().unwrap_or_default());
        let is_asked = |it: &&Value| it["ts"] == *ts || it["thread_ts"] == *ts && it["ts"].as_str() > Some(oldest);
        let page: Vec<_> = self.messages()?.filter(is_asked).take(self.limit()).collect();
        if page.is_empty() { Err("thread_not_found") } else { Ok(json!({"messages": page, "has_more": false})) }
    }

    fn content(&self) -> Outcome {
        let blocks = structured(&self.params["blocks"]).ok_or("invalid_blocks_format")?;
        let text = json!({"text": self.params["text"].as_str().unwrap_or_default()});
        Ok(merged(text, &blocks.is_array().then(|| json!({"blocks": blocks})).into()))
    }

    fn post(&mut self, channel: &str, look: Shown, content: &Value) -> Outcome {
        let (chat, topic) = (self.chat(channel)?, id_of(&self.params["thread_ts"]));
        if self.log.blocked.contains(&(self.bot, chat)) {
            return Err("restricted_action");
        }
        let id = self.log.post(Shown { bot: self.bot, chat, topic, ..look }).id;
        let own = json!({"type": "message", "user": spell(self.bot), "bot_id": BOT_ID, "team": TEAM, "ts": new_ts(id)});
        Ok(self.world.post(self.bot, chat, topic, merged(own, content)))
    }

    fn post_message(&mut self) -> Outcome {
        let content = self.content()?;
        let message = self.post("channel", blocks::show(&content)?, &content)?;
        Ok(json!({"channel": self.params["channel"], "ts": message["ts"], "message": message}))
    }

    fn update(&mut self) -> Outcome {
        let content = self.content()?;
        if content["text"].as_str().is_some_and(|text| text.len() > 4000) {
            return Err("msg_too_long");
        }
        let look = blocks::show(&content)?;
        let shown = self.own_message()?;
        shown.rewrite(look);
        let (chat, id) = (shown.chat, shown.id);
        let ts = new_ts(self.log.next_id());
        let message = self.world.message(id).unwrap();
        *message = merged(merged(message.take(), &content), &json!({"edited": {"user": BOT_ID, "ts": ts}}));
        let message = message.clone();
        self.world.announce_edit(self.bot, chat, &ts, &message);
        Ok(json!({"channel": self.params["channel"], "ts": message["ts"], "text": message["text"], "message": message}))
    }

    fn share_file(&mut self) -> Outcome {
        let named = structured(&self.params["files"]).unwrap_or_default();
        let index =
            named[0]["id"].as_str().and_then(|id| id.strip_prefix('F')?.parse().ok()).ok_or("invalid_arguments")?;
        let file: &Upload =
            self.world.files.get::<usize>(index).filter(|file| !file.bytes.is_empty()).ok_or("file_not_found")?;
        let look =
            Shown { files: vec![Upload { photo: infer::is_image(&file.bytes), ..file.clone() }], ..Shown::default() };
        let files = json!([self.world.file(index)]);
        self.post("channel_id", look, &json!({"text": "", "files": files}))?;
        Ok(json!({"files": files}))
    }
}
