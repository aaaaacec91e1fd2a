//! Discord's objects, with every field that its description requires.

use serde_json::{Value, json};

use super::{BOT, Channel, GUILD, World};
use crate::messenger::{Upload, merged};

const JOINED: &str = "2026-01-01T00:00:00+00:00";
const MESSAGE_CONTENT_LIMITED: u64 = 1 << 19;

pub(super) fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, false)
}

pub(super) fn user(id: i64) -> Value {
    let user = json!({"id": id.to_string(), "username": format!("user{id}"), "global_name": format!("User {id}"),
        "avatar": null, "discriminator": "0", "public_flags": 0, "flags": 0, "primary_guild": null});
    merged(user, &(BOT..BOT + 100).contains(&id).then(|| json!({"bot": true, "global_name": null})).into())
}

/// The role that a bot gets when it joins a server has the bot's id plus 1000.
pub(super) fn roles(bot: i64) -> Value {
    let role = |id: i64, name: &str| {
        json!({"id": id.to_string(), "name": name, "permissions": "0", "position": 0, "color": 0, "hoist": false,
            "colors": {"primary_color": 0, "secondary_color": null, "tertiary_color": null}, "managed": id != GUILD,
            "mentionable": false, "icon": null, "unicode_emoji": null, "flags": 0})
    };
    json!([
        role(GUILD, "@everyone"),
        merged(role(bot + 1000, "Assistant"), &json!({"tags": {"bot_id": bot.to_string()}}))
    ])
}

pub(super) fn guild() -> Value {
    json!({"id": GUILD.to_string(), "name": "Home", "icon": null, "banner": null, "owner": false, "permissions": "0",
        "features": []})
}

pub(super) fn message(id: i64, channel: i64, author: i64, content: &str) -> Value {
    json!({"id": id.to_string(), "type": 0, "channel_id": channel.to_string(), "author": user(author), "content": content,
        "timestamp": now(), "edited_timestamp": null, "flags": 0, "mentions": [], "mention_roles": [], "attachments": [],
        "embeds": [], "components": [], "pinned": false, "mention_everyone": false, "tts": false})
}

pub(super) fn as_reply(message: Value, to: &Value) -> Value {
    let reference = json!({"type": 0, "channel_id": to["channel_id"], "message_id": to["id"]});
    merged(message, &json!({"type": 19, "message_reference": reference, "referenced_message": to}))
}

impl World {
    pub(super) fn application(&self, bot: i64) -> Value {
        let flags = if self.lacks_intent { 0 } else { MESSAGE_CONTENT_LIMITED };
        json!({"id": bot.to_string(), "name": "Assistant", "icon": null, "description": "", "type": null, "verify_key": "",
            "flags": flags, "flags_new": flags.to_string(), "redirect_uris": [], "interactions_endpoint_url": null,
            "role_connections_verification_url": null, "owner": user(1), "approximate_guild_count": 1, "team": null,
            "approximate_user_install_count": 0, "approximate_user_authorization_count": 0, "explicit_content_filter": 0,
            "eligible_oauth2_scopes": [], "bot_public": false, "bot_require_code_grant": false})
    }

    pub(super) fn member(&self, id: i64) -> Value {
        json!({"user": user(id), "roles": self.roles.get(&id).cloned().unwrap_or_default(), "nick": null, "avatar": null,
            "banner": null, "communication_disabled_until": null, "flags": 0, "joined_at": JOINED, "pending": false,
            "premium_since": null, "mute": false, "deaf": false})
    }

    pub(super) fn channel(&self, id: i64) -> Value {
        let in_guild = json!({"guild_id": GUILD.to_string(), "name": format!("room-{id}")});
        let own = match self.channels[&id] {
            Channel::Direct { user: id, .. } => json!({"type": 1, "recipients": [user(id)]}),
            // The parent of a text channel is its category.
            Channel::Text => merged(in_guild, &json!({"type": 0, "position": 0, "parent_id": "701"})),
            Channel::Thread { parent } => {
                let state = json!({"archived": false, "archive_timestamp": JOINED, "auto_archive_duration": 1440, "locked": false});
                let thread = json!({"type": 11, "parent_id": parent.to_string(), "owner_id": "1", "thread_metadata": state,
                    "message_count": 0, "member_count": 1, "total_message_sent": 0});
                merged(in_guild, &thread)
            }
        };
        merged(own, &json!({"id": id.to_string(), "flags": 0}))
    }

    /// Only ASCII stays in a file's name. What it was called moves to `title`.
    pub(super) fn attachment(&mut self, Upload { name, bytes, .. }: Upload) -> Value {
        let id = self.files.len();
        let url = format!("{}/attachments/{id}", self.url);
        let mime = mime_guess::from_path(&name).first_or_octet_stream().to_string();
        let mut file = json!({"id": (id + 1).to_string(), "filename": name, "size": bytes.len(), "url": url, "proxy_url": url,
            "content_type": mime});
        if let Some((stem, extension)) = name.rsplit_once('.').filter(|_| !name.is_ascii()) {
            (file["filename"], file["title"]) = (format!("a1b2c3.{extension}").into(), stem.into());
        }
        self.files.push(bytes);
        file
    }
}
