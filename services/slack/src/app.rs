//! One Slack app as a [`Messenger`].

use std::time::Duration;

use bus::{channels::Check, slices};
use channel::{
    Batch, Failure, Manners, Messenger, Outgoing, Press, Upload, async_trait, digest,
    http::{self, Url},
    markdown::Styled,
};
use domain::{Address, ids::Ids, inbound::Attachment, text::head};
use serde_json::{Value, json};

use crate::{api::Api, blocks, directory::Directory, events::text, intake::Intake, probe};

const MESSAGE_UNITS: usize = 4000;
/// An edit's `text` must be short. It is not what the chat shows.
const EDIT_TEXT_BYTES: usize = 3900;
const FILE_HOSTS: &[&str] = &["files.slack.com", "files.slack-gov.com"];

struct App {
    directory: Directory,
    intake: tokio::sync::Mutex<Intake>,
}

pub(crate) fn connect(account: &slices::Account) -> Result<Box<dyn Messenger>, String> {
    let app_token = account.app_token.clone().ok_or("it has no appToken; make one under Basic Information")?;
    if account.token.expose().starts_with("xapp-") {
        return Err("its botToken is the app's token; botToken begins with xoxb-, and appToken with xapp-".into());
    }
    let (client, _) = http::client(&account.api_root, account.proxy.as_ref())?;
    let api = Api { client, root: account.api_root.clone(), bot_token: account.token.clone(), app_token };
    Ok(Box::new(App { directory: Directory::new(api), intake: Default::default() }))
}

impl App {
    fn api(&self) -> &Api {
        &self.directory.api
    }

    /// Posts or edits, with no previews of links and no name turned into a mention.
    async fn write(&self, method: &str, mut params: Value) -> Result<Value, Failure> {
        if method == "chat.update" {
            params["text"] = head(text(&params["text"]), EDIT_TEXT_BYTES).into();
        } else {
            (params["unfurl_links"], params["unfurl_media"]) = (false.into(), false.into());
        }
        (params["parse"], params["link_names"]) = ("none".into(), false.into());
        self.api().call(method, params).await
    }
}

#[async_trait]
impl Messenger for App {
    fn manners(&self) -> Manners {
        Manners {
            message_units: MESSAGE_UNITS,
            plain: false,
            edits: true,
            files: true,
            monospace: true,
            // A workspace may edit about 50 times a minute.
            direct_pace: Duration::from_millis(1500),
            is_group: |peer| Ids::Lettered.is_group(peer),
            ..Manners::default()
        }
    }

    /// An app's sockets share its events between them. Its token is `xapp-1-APP-NUMBER-SECRET`.
    fn identity(&self) -> String {
        digest(&self.api().app_token.expose().split('-').take(3).collect::<String>())
    }

    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure> {
        self.intake.lock().await.poll(&self.directory, cursor, wait).await
    }

    /// Slack's only reply is a thread, which would have another history than the question, so `reply_to` is not used.
    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        let channel = self.directory.channel(&to.peer).await?;
        to.topic.iter().for_each(|thread| self.directory.note_joined(&channel, thread));
        let params = json!({
            "channel": channel,
            "thread_ts": to.topic,
            "text": blocks::escape(&message.text.text),
            "mrkdwn": false,
            "blocks": blocks::of(message.text, message.buttons),
        });
        let is_plain = message.text.spans().next().is_none();
        match self.write("chat.postMessage", params).await {
            // One error stands for any block.
            Err(Failure::Styles) if is_plain && !message.buttons.is_empty() => Err(Failure::Buttons),
            sent => Ok(text(&sent?["ts"]).into()),
        }
    }

    /// Nothing shows in the chat before the last of the three steps.
    async fn send_file(&self, to: &Address, file: Upload<'_>, _key: &str) -> Result<(), Failure> {
        let channel = self.directory.channel(&to.peer).await?;
        let asked = json!({"filename": file.name, "length": file.bytes.len()});
        let place = self.api().call("files.getUploadURLExternal", asked).await?;
        let uploading = self.api().client.post(text(&place["upload_url"])).body(file.bytes.to_vec());
        let status = uploading.send().await.map_err(http::failure)?.status();
        if !status.is_success() {
            return Err(Failure::Unreachable(format!("the file server answered {status}")));
        }
        let files = json!([{"id": place["file_id"], "title": file.name}]);
        let params = json!({"files": files, "channel_id": channel, "thread_ts": to.topic});
        self.api().call("files.completeUploadExternal", params).await.map(drop)
    }

    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure> {
        let channel = self.directory.channel(&to.peer).await?;
        let params =
            json!({"channel": channel, "ts": id, "text": blocks::escape(&text.text), "blocks": blocks::of(text, &[])});
        self.write("chat.update", params).await.map(drop)
    }

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure> {
        let channel = self.directory.channel(&to.peer).await?;
        self.api().call("chat.delete", json!({"channel": channel, "ts": id})).await.map(drop)
    }

    async fn remove_buttons(&self, press: &Press) -> Result<(), Failure> {
        let Some(edit) = press.message.as_ref().and_then(|edit| edit.parse().ok()) else { return Ok(()) };
        self.write("chat.update", edit).await.map(drop)
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        let Api { client, root, bot_token, .. } = self.api();
        if !may_get_the_token(&attachment.reference, root) {
            return Err(Failure::Refused("Slack does not hold this file itself; upload a copy of it".into()));
        }
        let request = client.get(&attachment.reference).bearer_auth(bot_token.expose());
        let response = request.timeout(http::DOWNLOAD_TIMEOUT).send().await.map_err(http::failure)?;
        // A token that may not read files is led to the page for signing in.
        let is_page = response.headers().get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        if is_page && Url::parse(&attachment.reference).is_ok_and(|asked| asked.path() != response.url().path()) {
            return Err(Failure::Refused("the app may not read files; give it the scope files:read".into()));
        }
        http::file(response).await
    }

    async fn probe(&self, owners: &[String]) -> Vec<Check> {
        probe::checks(self.api(), owners).await
    }
}

/// Whoever shares a file from another service chooses its address.
fn may_get_the_token(url: &str, api_root: &str) -> bool {
    let Ok((url, root)) = Url::parse(url).and_then(|url| Ok((url, Url::parse(api_root)?))) else { return false };
    let is_slacks = url.scheme() == "https" && url.host_str().is_some_and(|host| FILE_HOSTS.contains(&host));
    (is_slacks || url.origin() == root.origin()) && !url.path().starts_with("/api/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_goes_only_to_slacks_own_files() {
        let goes = |url| may_get_the_token(url, "https://slack.com");
        assert!(goes("https://files.slack.com/files-pri/T1-F1/download/a.txt"));
        let others = [
            "https://docs.example.org/d/1",
            "https://files.slack.com.example.org/a",
            "https://files.slack.com@example.org/a",
            "http://files.slack.com/a",
            "https://slack.com/api/chat.postMessage?channel=C1",
            "",
        ];
        assert!(!others.into_iter().any(goes));
    }
}
