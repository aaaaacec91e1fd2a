//! What differs between the messengers, for the stories that they share.

use llmagent_tests::{discord, slack, telegram, vk};

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) token: &'static str,
    pub(super) group: i64,
    pub(super) poll: &'static str,
    pub(super) send: &'static str,
    pub(super) edit: &'static str,
    pub(super) delete: &'static str,
    pub(super) typing: Option<&'static str>,
    pub(super) answer_press: &'static str,
    pub(super) remove_buttons: &'static str,
    /// Calls that no delivery causes.
    pub(super) background: &'static [&'static str],
    pub(super) link: &'static str,
    /// The longest message.
    pub(super) units: usize,
    /// The size of a file that it refuses.
    pub(super) unsendable: usize,
    /// A message can quote the one that it answers.
    pub(super) quotes: bool,
    /// A forward tells who wrote it.
    pub(super) names_authors: bool,
    /// Messages come over a WebSocket, and nothing is kept for a bot that has never connected.
    pub(super) has_socket: bool,
}

pub(super) const IN_TELEGRAM: Kind = Kind {
    name: "telegram",
    token: telegram::TOKEN,
    group: -1001234,
    poll: "getUpdates",
    send: "sendMessage",
    edit: "editMessageText",
    delete: "deleteMessage",
    typing: Some("sendChatAction"),
    answer_press: "answerCallbackQuery",
    remove_buttons: "editMessageReplyMarkup",
    background: &["setMyCommands"],
    link: "text_link",
    units: 4096,
    unsendable: 0,
    quotes: true,
    names_authors: true,
    has_socket: false,
};

pub(super) const IN_VK: Kind = Kind {
    name: "vk",
    token: vk::TOKEN,
    group: 2_000_000_001,
    poll: "poll",
    send: "messages.send",
    edit: "messages.edit",
    delete: "messages.delete",
    typing: Some("messages.setActivity"),
    answer_press: "messages.sendMessageEventAnswer",
    remove_buttons: "messages.edit",
    background: &["groups.getLongPollServer"],
    link: "url",
    ..IN_TELEGRAM
};

pub(super) const IN_DISCORD: Kind = Kind {
    name: "discord",
    token: discord::TOKEN,
    group: 50_001,
    poll: "poll",
    send: "create_message",
    edit: "update_message",
    delete: "delete_message",
    typing: Some("trigger_typing_indicator"),
    answer_press: "create_interaction_response",
    remove_buttons: "update_message",
    background: &["get_bot_gateway", "identify", "get_my_application", "bulk_set_application_commands"],
    link: "link",
    units: 2000,
    unsendable: (10 << 20) + 1,
    quotes: true,
    names_authors: false,
    has_socket: true,
};

pub(super) const IN_SLACK: Kind = Kind {
    name: "slack",
    token: slack::TOKEN,
    group: -42,
    poll: "poll",
    send: "chat.postMessage",
    edit: "chat.update",
    delete: "chat.delete",
    typing: None,
    answer_press: "ack interactive",
    remove_buttons: "chat.update",
    background: &["auth.test", "apps.connections.open", "users.info", "ack events_api"],
    link: "link",
    units: 4000,
    unsendable: 0,
    quotes: false,
    names_authors: true,
    has_socket: true,
};
