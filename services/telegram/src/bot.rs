//! One Telegram bot as a [`Messenger`].

use std::{collections::HashMap, time::Duration};

use bus::{channels::Check, slices};
use channel::{
    Batch, Failure, Manners, Messenger, Outgoing, Press, Upload, async_trait, http,
    markdown::{MESSAGE_UNITS, Style, Styled},
};
use domain::{Address, Language, commands::COMMANDS, inbound::Attachment};
use parking_lot::Mutex;
use serde_json::Value;
use teloxide::{
    payloads::{
        AnswerCallbackQuery, DeleteMessage, EditMessageReplyMarkup, EditMessageText, GetMe, GetUpdates, GetWebhookInfo,
        SendChatAction, SendMessage, SetMyCommands,
    },
    types::{
        AllowedUpdate, BotCommand, BotCommandScope, CallbackQueryId, ChatAction, ChatId, InlineKeyboardButton,
        InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity, MessageEntityKind, MessageId, ReplyParameters,
        ThreadId, UserId,
    },
};
use tokio::sync::OnceCell;

use crate::{
    api::{Api, Error},
    files,
    updates::{self, Me},
};

/// Telegram would fetch any address in an answer, and an injected page can make the model put secrets in one.
const NO_LINK_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

struct Bot {
    api: Api,
    id: UserId,
    username: OnceCell<String>,
    /// Groups that have become supergroups.
    migrated: Mutex<HashMap<i64, i64>>,
}

pub(crate) fn connect(account: &slices::Account) -> Result<Box<dyn Messenger>, String> {
    let token = domain::Secret::new(account.token.expose().trim());
    let fits_a_path = |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let id = token.expose().split_once(':').filter(|(_, key)| fits_a_path(key)).and_then(|(id, _)| id.parse().ok());
    let id = id.map(UserId).ok_or("its botToken does not look like 123456:letters; get it from @BotFather")?;
    let (client, root) = http::client(&account.api_root, account.proxy.as_ref())?;
    Ok(Box::new(Bot { api: Api { client, root, token }, id, username: OnceCell::new(), migrated: Mutex::default() }))
}

impl Bot {
    async fn ask_username(&self) -> Result<String, Failure> {
        Ok(self.api.call(GetMe::new()).await?["username"].as_str().unwrap_or_default().into())
    }

    fn chat(&self, peer: &str) -> Result<ChatId, Failure> {
        let id = number(peer)?;
        Ok(ChatId(self.migrated.lock().get(&id).copied().unwrap_or(id)))
    }

    /// Makes a call in a chat, and again under the chat's new id if it has one. Not for a call that names a message:
    /// under the new id its number means another one.
    async fn in_chat<F>(&self, peer: &str, call: impl Fn(ChatId) -> F) -> Result<Value, Failure>
    where
        F: Future<Output = Result<Value, Error>>,
    {
        match call(self.chat(peer)?).await {
            Err(Error::Migrated(new)) => {
                tracing::warn!(old = peer, new, "a group has a new id; put it in the config");
                self.migrated.lock().insert(number(peer)?, new);
                Ok(call(ChatId(new)).await?)
            }
            outcome => Ok(outcome?),
        }
    }

    async fn set_menu(&self, language: Language, chat: Option<ChatId>, is_owner: bool) -> Result<(), Failure> {
        let listed = COMMANDS.iter().filter(|command| is_owner || !command.owners_only);
        let mut menu = SetMyCommands::new(
            listed.map(|command| BotCommand::new(command.name, command.description().in_language(language))),
        );
        menu.scope = chat.map(|chat| BotCommandScope::Chat { chat_id: chat.into() });
        Ok(self.api.call(menu).await.map(drop)?)
    }
}

#[async_trait]
impl Messenger for Bot {
    fn manners(&self) -> Manners {
        Manners {
            long_poll: Duration::from_secs(30),
            store_cursor: false,
            message_units: MESSAGE_UNITS,
            plain: false,
            edits: true,
            files: true,
            monospace: true,
            direct_pace: Duration::from_secs(1),
            group_pace: Duration::from_secs(3),
            is_group: |peer| peer.starts_with('-'),
        }
    }

    fn identity(&self) -> String {
        self.id.to_string()
    }

    /// An empty answer leaves no cursor: all is confirmed, and after a quiet week the numbering starts anywhere.
    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure> {
        let request = GetUpdates {
            offset: cursor.and_then(|offset| offset.parse().ok()),
            limit: None,
            timeout: Some(wait.as_secs() as u32),
            allowed_updates: Some(vec![
                AllowedUpdate::Message,
                AllowedUpdate::EditedMessage,
                AllowedUpdate::CallbackQuery,
            ]),
        };
        let Value::Array(raw) = self.api.call_within(request, wait + http::POLL_GRACE).await? else {
            return Err(Failure::Unknown("getUpdates did not answer with a list; check apiRoot".into()));
        };
        let username = match raw.iter().any(updates::may_name_a_bot) {
            true => self.username.get_or_try_init(|| self.ask_username()).await?,
            false => "",
        };
        Ok(updates::translate(&raw, &Me { id: self.id, username }))
    }

    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        let message_thread_id = thread(to)?;
        let buttons =
            message.buttons.iter().map(|button| InlineKeyboardButton::callback(&button.label, &button.command));
        let keyboard = (!message.buttons.is_empty()).then(|| InlineKeyboardMarkup::new([buttons]));
        let quoted = message.reply_to.and_then(|id| id.parse().ok()).map(MessageId);
        let request = |chat| SendMessage {
            message_thread_id,
            entities: entities(message.text),
            link_preview_options: Some(NO_LINK_PREVIEW),
            disable_notification: message.silent.then_some(true),
            reply_parameters: quoted.map(|id| ReplyParameters::new(id).allow_sending_without_reply()),
            reply_markup: keyboard.clone().map(Into::into),
            ..SendMessage::new(chat, &message.text.text)
        };
        Ok(self.in_chat(&to.peer, |chat| self.api.call(request(chat))).await?["message_id"].to_string())
    }

    async fn send_file(&self, to: &Address, file: Upload<'_>, _key: &str) -> Result<(), Failure> {
        let thread = thread(to)?;
        self.in_chat(&to.peer, |chat| files::upload(&self.api, chat, thread, file)).await.map(drop)
    }

    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure> {
        let request = EditMessageText {
            entities: entities(text),
            link_preview_options: Some(NO_LINK_PREVIEW),
            ..EditMessageText::new(self.chat(&to.peer)?, MessageId(number(id)?), &text.text)
        };
        match self.api.call(request).await {
            Ok(_) | Err(Error::NotModified) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure> {
        Ok(self.api.call(DeleteMessage::new(self.chat(&to.peer)?, MessageId(number(id)?))).await.map(drop)?)
    }

    async fn show_typing(&self, to: &Address) -> Result<(), Failure> {
        let message_thread_id = thread(to)?;
        let request = |chat| SendChatAction { message_thread_id, ..SendChatAction::new(chat, ChatAction::Typing) };
        self.in_chat(&to.peer, |chat| self.api.call(request(chat))).await.map(drop)
    }

    async fn answer_press(&self, press: &Press) -> Result<(), Failure> {
        Ok(self.api.call(AnswerCallbackQuery::new(CallbackQueryId(press.id.clone()))).await.map(drop)?)
    }

    async fn remove_buttons(&self, press: &Press) -> Result<(), Failure> {
        let Some(id) = &press.message else { return Ok(()) };
        let request = EditMessageReplyMarkup::new(ChatId(number(&press.chat)?), MessageId(number(id)?));
        Ok(self.api.call(request).await.map(drop)?)
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        files::download(&self.api, &attachment.reference).await
    }

    async fn introduce(&self, config: &channel::Config) -> Result<(), Failure> {
        self.set_menu(config.language, None, false).await?;
        let with_own_menu: std::collections::BTreeSet<_> =
            config.owners.iter().chain(config.languages.keys()).collect();
        for (peer, id) in with_own_menu.into_iter().filter_map(|peer| Some((peer, peer.parse().ok()?))) {
            match self.set_menu(config.language_of(peer), Some(ChatId(id)), config.owners.contains(peer)).await {
                Err(failure) if failure.may_pass() => return Err(failure),
                // Whoever has not started this bot has no chat to set a menu in.
                _ => {}
            }
        }
        Ok(())
    }

    async fn probe(&self, _owners: &[String]) -> Vec<Check> {
        let token = self.ask_username().await.map(|name| format!("@{name}")).map_err(|failure| failure.to_string());
        let mut checks = vec![Check::new("token", token)];
        if checks[0].ok {
            let webhook = match self.api.call(GetWebhookInfo::new()).await {
                Ok(info) if info["url"].as_str().is_none_or(str::is_empty) => Ok(format!(
                    "none; updates waiting at Telegram: {}",
                    info["pending_update_count"].as_u64().unwrap_or(0)
                )),
                Ok(_) => Err("one is set, so polling gets nothing; call deleteWebhook".into()),
                Err(error) => Err(Failure::from(error).to_string()),
            };
            checks.push(Check::new("webhook", webhook));
        }
        checks
    }
}

fn number<N: std::str::FromStr>(id: &str) -> Result<N, Failure> {
    id.parse().map_err(|_| Failure::Refused(format!("{id} is no Telegram id; an id is a number")))
}

/// A forum's General topic has the number 1, which Telegram refuses in a send.
fn thread(to: &Address) -> Result<Option<ThreadId>, Failure> {
    let topic = to.topic.as_deref().filter(|topic| *topic != "1" || !to.peer.starts_with('-'));
    topic.map(|topic| number(topic).map(|topic| ThreadId(MessageId(topic)))).transpose()
}

fn entities(text: &Styled) -> Option<Vec<MessageEntity>> {
    let kind = |style: &Style| match style.clone() {
        Style::Bold => MessageEntityKind::Bold,
        Style::Italic => MessageEntityKind::Italic,
        Style::Strike => MessageEntityKind::Strikethrough,
        Style::Code => MessageEntityKind::Code,
        Style::CodeBlock { language } => MessageEntityKind::Pre { language },
        Style::Link(url) => MessageEntityKind::TextLink { url },
        Style::Quote => MessageEntityKind::Blockquote,
    };
    let entities = text.styles().map(|(style, units)| MessageEntity::new(kind(style), units.start, units.len()));
    Some(entities.collect::<Vec<_>>()).filter(|entities| !entities.is_empty())
}
