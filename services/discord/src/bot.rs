//! One Discord bot as a [`Messenger`].

use std::time::Duration;

use bus::{channels::Check, slices};
use channel::{
    Batch, Config, Failure, Manners, Messenger, Outgoing, Press, Upload, async_trait, digest, http, markdown::Styled,
};
use domain::{Address, Secret, commands::COMMANDS, inbound::Attachment, outbound::Button, text::shorten};
use reqwest012::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::{
    api::{Api, Method},
    directory::Directory,
    events::text,
    intake::Intake,
    markup, probe,
};

const MESSAGE_UNITS: usize = 2000;
const LABEL_CHARS: usize = 80;
const DESCRIPTION_CHARS: usize = 100;
const BUTTONS_PER_ROW: usize = 5;
/// A channel takes five messages or edits in five seconds.
const PACE: Duration = Duration::from_millis(1200);

const NO_PREVIEWS: u32 = 1 << 2;
const ONLY_FOR_THE_ASKER: u32 = 1 << 6;
const NO_NOTIFICATION: u32 = 1 << 12;

struct Bot {
    directory: Directory,
    intake: tokio::sync::Mutex<Intake>,
}

pub(crate) fn connect(account: &slices::Account) -> Result<Box<dyn Messenger>, String> {
    let (client, _) = http::client(&account.api_root, account.proxy.as_ref())?;
    let token = Secret::new(account.token.expose().trim().trim_start_matches("Bot "));
    let directory = Directory::new(Api::new(client, &account.api_root, token));
    Ok(Box::new(Bot { directory, intake: Default::default() }))
}

impl Bot {
    fn api(&self) -> &Api {
        &self.directory.api
    }

    /// The path of a chat's messages, and what every new message there has.
    async fn new_message(&self, to: &Address, key: &str) -> Result<(String, Value), Failure> {
        let channel = self.directory.channel(&to.peer).await?;
        // Discord compares a nonce with those of all the bot's channels.
        let nonce = digest(&format!("{channel}/{key}"));
        let body =
            json!({"nonce": nonce, "enforce_nonce": true, "allowed_mentions": {"parse": []}, "flags": NO_PREVIEWS});
        Ok((format!("channels/{channel}/messages"), body))
    }

    async fn path_of(&self, peer: &str, message: &str) -> Result<String, Failure> {
        Ok(format!("channels/{}/messages/{message}", self.directory.channel(peer).await?))
    }

    fn content(&self, text: &Styled) -> Result<String, Failure> {
        if self.size(text) > MESSAGE_UNITS { Err(Failure::Styles) } else { Ok(markup::write(text)) }
    }
}

#[async_trait]
impl Messenger for Bot {
    fn manners(&self) -> Manners {
        Manners {
            // Just within the gateway's usual interval between heartbeats, so that a poll costs no extra one.
            long_poll: Duration::from_secs(40),
            message_units: MESSAGE_UNITS,
            plain: false,
            edits: true,
            files: true,
            monospace: true,
            direct_pace: PACE,
            group_pace: PACE,
            ..Manners::default()
        }
    }

    fn size(&self, text: &Styled) -> usize {
        markup::write(text).encode_utf16().count()
    }

    /// A token begins with the bot's id.
    fn identity(&self) -> String {
        digest(self.api().token.expose().split('.').next().unwrap_or_default())
    }

    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure> {
        self.intake.lock().await.poll(&self.directory, cursor, wait).await
    }

    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        let (path, mut body) = self.new_message(to, message.key).await?;
        body["content"] = self.content(message.text)?.into();
        body["components"] = rows(message.buttons);
        if message.silent {
            body["flags"] = (NO_PREVIEWS | NO_NOTIFICATION).into();
        }
        if let Some(id) = message.reply_to {
            body["message_reference"] = json!({"message_id": id, "fail_if_not_exists": false});
        }
        Ok(text(&self.api().call(Method::Post, &path, &body).await?["id"]).into())
    }

    /// Discord itself decides what is shown as a picture or played as sound.
    async fn send_file(&self, to: &Address, file: Upload<'_>, key: &str) -> Result<(), Failure> {
        let (path, mut body) = self.new_message(to, key).await?;
        body["attachments"] = json!([{"id": "0", "filename": file.name}]);
        let part = Part::bytes(file.bytes.to_vec()).file_name(file.name.replace(['"', '\\', '\r', '\n'], "_"));
        let form = Form::new().percent_encode_noop().text("payload_json", body.to_string()).part("files[0]", part);
        let sending = self.api().request(Method::Post, &path, |it| it.multipart(form).timeout(http::UPLOAD_TIMEOUT));
        sending.await.map(drop)
    }

    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure> {
        let body = json!({"content": self.content(text)?, "allowed_mentions": {"parse": []}, "flags": NO_PREVIEWS});
        self.api().call(Method::Patch, &self.path_of(&to.peer, id).await?, &body).await.map(drop)
    }

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure> {
        self.api().request(Method::Delete, &self.path_of(&to.peer, id).await?, |request| request).await.map(drop)
    }

    async fn show_typing(&self, to: &Address) -> Result<(), Failure> {
        let path = format!("channels/{}/typing", self.directory.channel(&to.peer).await?);
        self.api().request(Method::Post, &path, |request| request.header("content-length", 0)).await.map(drop)
    }

    /// A command must be answered with a message. The real answer follows as one of its own.
    async fn answer_press(&self, press: &Press) -> Result<(), Failure> {
        let answer = match press.message {
            Some(_) => json!({"type": 6}),
            None => json!({"type": 4, "data": {"content": "✓", "flags": ONLY_FOR_THE_ASKER}}),
        };
        self.api().call(Method::Post, &format!("interactions/{}/callback", press.id), &answer).await.map(drop)
    }

    async fn remove_buttons(&self, press: &Press) -> Result<(), Failure> {
        let Some(id) = &press.message else { return Ok(()) };
        let body = json!({"components": [], "allowed_mentions": {"parse": []}});
        self.api().call(Method::Patch, &self.path_of(&press.chat, id).await?, &body).await.map(drop)
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        http::download(&self.api().client, &attachment.reference).await
    }

    /// It replaces the commands that another program may have left on this bot.
    async fn introduce(&self, config: &Config) -> Result<(), Failure> {
        let application = self.api().get("applications/@me").await?;
        let commands = COMMANDS.iter().map(|command| {
            let description = shorten(&command.description().in_language(config.language), DESCRIPTION_CHARS);
            let words = (!command.hint.is_empty()).then(|| json!({"type": 3, "name": "text", "description": command.hint}));
            // In guilds and in the bot's own direct chats, where it can answer.
            json!({"name": command.name, "description": description, "options": Vec::from_iter(words), "contexts": [0, 1],
                "integration_types": [0]})
        });
        let path = format!("applications/{}/commands", text(&application["id"]));
        self.api().call(Method::Put, &path, &commands.collect()).await.map(drop)
    }

    async fn probe(&self, _owners: &[String]) -> Vec<Check> {
        probe::checks(self.api()).await
    }
}

fn rows(buttons: &[Button]) -> Value {
    let button =
        |it: &Button| json!({"type": 2, "style": 2, "label": shorten(&it.label, LABEL_CHARS), "custom_id": it.command});
    let row = |row: &[Button]| json!({"type": 1, "components": row.iter().map(button).collect::<Value>()});
    buttons.chunks(BUTTONS_PER_ROW).map(row).collect()
}
