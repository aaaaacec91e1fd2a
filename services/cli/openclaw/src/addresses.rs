//! The messengers that both products have, and OpenClaw's ways to write their people and chats.

use domain::{Address, ids::Ids};

use crate::name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Messenger {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// Each secret's key, which is the same in both products, and the variable that the default account falls back on.
    pub(crate) tokens: &'static [(&'static str, &'static str)],
}

pub(crate) const TELEGRAM: Messenger =
    Messenger { name: "telegram", title: "Telegram", tokens: &[("botToken", "TELEGRAM_BOT_TOKEN")] };
pub(crate) const DISCORD: Messenger =
    Messenger { name: "discord", title: "Discord", tokens: &[("token", "DISCORD_BOT_TOKEN")] };
pub(crate) const SLACK: Messenger = Messenger {
    name: "slack",
    title: "Slack",
    tokens: &[("botToken", "SLACK_BOT_TOKEN"), ("appToken", "SLACK_APP_TOKEN")],
};
pub(crate) const WHATSAPP: Messenger = Messenger { name: "whatsapp", title: "WhatsApp", tokens: &[] };
pub(crate) const MESSENGERS: [Messenger; 4] = [TELEGRAM, DISCORD, SLACK, WHATSAPP];

/// No id of Telegram's is so long, and none of Discord's is shorter.
const DISCORD_DIGITS: usize = 17;

fn without<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.get(..prefix.len()).filter(|start| start.eq_ignore_ascii_case(prefix)).map(|_| &text[prefix.len()..])
}

impl Messenger {
    pub(crate) fn named(name: &str) -> Option<Self> {
        MESSENGERS.into_iter().find(|messenger| messenger.name.eq_ignore_ascii_case(name.trim()))
    }

    pub(crate) fn ids(self) -> Ids {
        bus::services::row(self.name).as_messenger().map(|messenger| messenger.ids).unwrap_or_default()
    }

    /// A user's or a chat's id, from any of OpenClaw's spellings. A name is none.
    pub(crate) fn id(self, text: &str) -> Option<String> {
        let named = format!("{}:", self.name);
        let own = [&*named, if self == TELEGRAM { "tg:" } else { "" }];
        let prefixes = own.into_iter().chain(["group:", "channel:", "user:"]);
        let bare = prefixes.fold(text.trim(), |text, prefix| without(text, prefix).unwrap_or(text));
        let mentioned = bare.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let id = self.ids().spell(mentioned.map_or(bare, |inside| inside.trim_start_matches(['@', '!', '#'])));
        (self.ids().is_sender(&id) || self.ids().is_group(&id)).then_some(id)
    }

    /// The one that a target names, or whose ids look like it.
    fn of_target(to: &str) -> Option<Self> {
        let named = to.split_once(':').and_then(|(name, _)| Self::named(name));
        let digits = DISCORD.id(to).map_or(0, |id| id.len());
        let looks_like = |messenger: &Self| match *messenger {
            TELEGRAM => digits < DISCORD_DIGITS && !to.trim().starts_with('+') && messenger.chat(to).is_some(),
            _ => messenger.id(to).is_some() && (*messenger != DISCORD || digits >= DISCORD_DIGITS),
        };
        named.or_else(|| MESSENGERS.into_iter().find(looks_like))
    }

    /// With its topic: `CHAT:topic:N` or `CHAT:N` in Telegram, and `CHAT:thread:ID` in Slack and Discord.
    fn chat(self, to: &str) -> Option<(String, Option<String>)> {
        if let Some(chat) = self.id(to) {
            return Some((chat, None));
        }
        let (chat, inner) = to.rsplit_once(':')?;
        let chat = self.id(chat.trim_end_matches(":topic").trim_end_matches(":thread"))?;
        match self {
            TELEGRAM => Some((chat, Some(self.id(inner)?))),
            SLACK => inner.parse::<f64>().ok().map(|_| (chat, Some(inner.into()))),
            // A thread there is a channel of its own.
            _ => Some((self.id(inner)?, None)),
        }
    }
}

/// A delivery target, if it is in a messenger that we have.
pub(crate) fn address(channel: Option<&str>, account: Option<&str>, to: &str) -> Option<Address> {
    let channel = channel.filter(|channel| !["last", "owner"].contains(&channel.to_lowercase().as_str()));
    let messenger = channel.map_or_else(|| Messenger::of_target(to), Messenger::named)?;
    let (peer, topic) = messenger.chat(to)?;
    Some(Address { channel: messenger.name.into(), account: account.map(name), peer, topic })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_read_in_each_spelling_and_a_name_is_none() {
        let cases = [
            (None, "tg:7", "telegram:7"),
            (None, "-100:4", "telegram:-100:topic:4"),
            (None, "79001234567", "telegram:79001234567"),
            (Some("last"), "+7 900 123-45-67", "whatsapp:+79001234567"),
            (Some("whatsapp"), "79001234567@s.whatsapp.net", "whatsapp:+79001234567"),
            (None, "1203630252@g.us", "whatsapp:1203630252@g.us"),
            (None, "user:123456789012345678", "discord:123456789012345678"),
            (Some("Discord"), "<@!42>", "discord:42"),
            (None, "discord:channel:42:thread:43", "discord:43"),
            (None, "slack:channel:c012ab:thread:1700000000.000100", "slack:C012AB:topic:1700000000.000100"),
            (None, "U012AB", "slack:U012AB"),
        ];
        for (channel, to, meant) in cases {
            assert_eq!(address(channel, None, to).map(|it| it.to_string()).as_deref(), Some(meant), "{to}");
        }
        for (channel, to) in
            [(None, "@anna"), (Some("slack"), "#general"), (None, "signal:+79001234567"), (Some("irc"), "7")]
        {
            assert_eq!(address(channel, None, to), None, "{to}");
        }
    }
}
