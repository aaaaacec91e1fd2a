//! The messengers' part of `init`: their flags, and the config that comes of them.

use domain::ids::Ids;
use serde_json::{Value, json};

use crate::output::Usage;

#[derive(clap::Args, Default)]
pub(super) struct Messengers {
    /// A bot's token from @BotFather
    #[arg(long, value_name = "TOKEN", env = "TELEGRAM_BOT_TOKEN", hide_env_values = true)]
    pub(super) telegram_token: Option<String>,
    /// Your numeric Telegram id. Without it, you pair by writing to the bot
    #[arg(long, value_name = "ID")]
    pub(super) telegram_user: Option<u64>,
    /// Such as socks5h://127.0.0.1:1080
    #[arg(long, value_name = "URL")]
    pub(super) telegram_proxy: Option<String>,
    /// A Bot API server of your own
    #[arg(long, value_name = "URL")]
    pub(super) telegram_api_root: Option<String>,
    /// A VK community's access token
    #[arg(long, value_name = "TOKEN", env = "VK_TOKEN", hide_env_values = true)]
    pub(super) vk_token: Option<String>,
    /// That community's id
    #[arg(long, value_name = "ID")]
    pub(super) vk_group: Option<u64>,
    /// Your numeric VK id
    #[arg(long, value_name = "ID")]
    pub(super) vk_user: Option<u64>,
    /// Another root for VK's API
    #[arg(long, value_name = "URL")]
    pub(super) vk_api_root: Option<String>,
    /// A Discord bot's token
    #[arg(long, value_name = "TOKEN", env = "DISCORD_BOT_TOKEN", hide_env_values = true)]
    pub(super) discord_token: Option<String>,
    /// Your numeric Discord id
    #[arg(long, value_name = "ID")]
    pub(super) discord_user: Option<u64>,
    /// Another root for Discord's API
    #[arg(long, value_name = "URL")]
    discord_api_root: Option<String>,
    /// A Slack app's bot token, xoxb-…
    #[arg(long, value_name = "TOKEN", env = "SLACK_BOT_TOKEN", hide_env_values = true)]
    pub(super) slack_token: Option<String>,
    /// That app's token for Socket Mode, xapp-…
    #[arg(long, value_name = "TOKEN", env = "SLACK_APP_TOKEN", hide_env_values = true)]
    pub(super) slack_app_token: Option<String>,
    /// Your Slack member id, such as U012AB3CD
    #[arg(long, value_name = "ID", value_parser = member)]
    pub(super) slack_user: Option<String>,
    /// Another root for Slack's API
    #[arg(long, value_name = "URL")]
    slack_api_root: Option<String>,
    /// The number that you write from in WhatsApp. `llmagent channels login whatsapp` then links the agent's
    #[arg(long, value_name = "NUMBER", value_parser = number)]
    pub(super) whatsapp_user: Option<String>,
}

fn sender(ids: Ids, typed: &str) -> Result<String, String> {
    Some(ids.spell(typed)).filter(|id| ids.is_sender(id)).ok_or_else(|| format!("write {}", ids.about_senders()))
}

pub(super) fn member(typed: &str) -> Result<String, String> {
    sender(Ids::Lettered, typed)
}

pub(super) fn number(typed: &str) -> Result<String, String> {
    sender(Ids::Phones, typed)
}

/// Keeps a secret under a variable's name, and returns what the config says in its place.
type Refer<'a> = &'a mut dyn FnMut(&str, Option<&str>) -> Option<String>;

impl Messengers {
    /// Each messenger's name, whether it is set up, and the owner's id in it.
    fn each(&self) -> [(&'static str, bool, Option<String>); 5] {
        let has = |token: &Option<String>| token.as_ref().is_some_and(|token| !token.trim().is_empty());
        let spell = |id: Option<u64>| id.map(|id| id.to_string());
        [
            ("telegram", has(&self.telegram_token), spell(self.telegram_user)),
            ("vk", has(&self.vk_token), spell(self.vk_user)),
            ("discord", has(&self.discord_token), spell(self.discord_user)),
            ("slack", has(&self.slack_token), self.slack_user.clone()),
            ("whatsapp", self.whatsapp_user.is_some(), self.whatsapp_user.clone()),
        ]
    }

    pub(super) fn has_any(&self) -> bool {
        self.each().iter().any(|(_, is_set_up, _)| *is_set_up)
    }

    pub(super) fn must_pair(&self) -> bool {
        self.each().iter().any(|(_, is_set_up, owner)| *is_set_up && owner.is_none())
    }

    pub(super) fn owners_addresses(&self) -> Result<Vec<String>, Usage> {
        let address = |(name, is_set_up, owner): (&str, bool, Option<String>)| match is_set_up {
            true => Some(Ok(format!("{name}:{}", owner?))),
            false => owner.map(|_| Err(Usage(format!("a user id needs its channel's token: --{name}-token")))),
        };
        self.each().into_iter().filter_map(address).collect()
    }

    /// The config's `channels`.
    pub(super) fn section(&self, refer: Refer) -> Value {
        let proxy = self.telegram_proxy.as_deref();
        let proxy = if proxy.is_some_and(config::secrets::carries_secret) {
            refer("TELEGRAM_PROXY", proxy)
        } else {
            proxy.map(Into::into)
        };
        let telegram = refer("TELEGRAM_BOT_TOKEN", self.telegram_token.as_deref()).map(|token| {
            json!({"botToken": token, "apiRoot": self.telegram_api_root, "proxy": proxy, "allowFrom": self.telegram_user.map(|id| [id])})
        });
        let vk = refer("VK_TOKEN", self.vk_token.as_deref()).map(|token| {
            json!({"token": token, "groupId": self.vk_group, "apiRoot": self.vk_api_root, "allowFrom": self.vk_user.map(|id| [id])})
        });
        let discord = refer("DISCORD_BOT_TOKEN", self.discord_token.as_deref()).map(|token| {
            json!({"token": token, "apiRoot": self.discord_api_root, "allowFrom": self.discord_user.map(|id| [id.to_string()])})
        });
        let slack = refer("SLACK_BOT_TOKEN", self.slack_token.as_deref()).map(|token| {
            json!({"botToken": token, "appToken": refer("SLACK_APP_TOKEN", self.slack_app_token.as_deref()),
                "apiRoot": self.slack_api_root, "allowFrom": self.slack_user.as_ref().map(|id| [id])})
        });
        let whatsapp = self.whatsapp_user.as_ref().map(|number| json!({"allowFrom": [number]}));
        json!({"telegram": telegram, "vk": vk, "discord": discord, "slack": slack, "whatsapp": whatsapp})
    }
}
