//! `mail_send`

use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Sends, Service, ToolCall, ToolError, ToolOutput};

use super::{choose, given, senders};
use crate::{
    config::{Account, Config},
    draft::{Draft, MAX_FILES_BYTES, Thread},
    imap::Mailbox,
    reader::MAX_FILES,
    smtp::{self, Failure},
};

/// Send a letter, once the owner approves it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Send {
    /// Addresses, with commas
    to: String,
    subject: String,
    /// Plain text
    body: String,
    /// Id of the letter that it answers
    reply_to: Option<u32>,
    /// Workspace paths
    #[serde(default)]
    #[schemars(extend("x-file" = true))]
    attachments: Vec<String>,
    account: Option<String>,
}

impl Arguments for Send {
    const NAME: &'static str = "mail_send";
    /// So the core marks the call in its journal first, and never repeats it.
    const EFFECT: Effect = Effect::Unknown;
    const OWNERS_ONLY: bool = true;
    const TIMEOUT_SECONDS: Option<u64> = Some(420);
    const BRINGS: Brings = Brings::Nothing;

    /// An owner sees each letter whole before it goes, so there is nothing left to report.
    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Send {
    pub(super) async fn run(
        self,
        service: &Service,
        config: &Config,
        call: &ToolCall,
    ) -> Result<ToolOutput, ToolError> {
        let senders = senders(config);
        let not_set_up = || ToolError::new("Not sent: the mail plugin has no `smtp` in its config.");
        if senders.is_empty() {
            return Err(not_set_up());
        }
        // No letter has the id 0, which is what a model fills in for none.
        let answered = self.reply_to.filter(|&id| id > 0);
        let candidates = if answered.is_some() { config.accounts.iter().collect() } else { senders };
        let account = choose(candidates, given(&self.account))?;
        let smtp = account.smtp.as_ref().ok_or_else(not_set_up)?;
        let mut draft = Draft::new(smtp.from.clone(), &self.to, &self.subject, &self.body).map_err(not_sent)?;
        if let Some(id) = answered {
            draft.thread = thread(account, id).await?;
        }
        let named = self.attachments.iter().filter(|path| !path.trim().is_empty()).count();
        if named > MAX_FILES || call.files.iter().map(|file| file.size).sum::<u64>() > MAX_FILES_BYTES {
            return Err(not_sent(format!("a letter takes {MAX_FILES} files of {} MiB in all", MAX_FILES_BYTES >> 20)));
        } else if named != call.files.len() {
            return Err(not_sent("the core did not hand over its files; upgrade every service together".into()));
        }
        for file in &call.files {
            draft.attach(file, service.bus.get_file(file).await?);
        }
        let approval = draft.approval();
        if call.approved.as_ref() != Some(&approval.ticket) {
            let mut question = ToolOutput { approval: Some(approval), ..ToolOutput::default() };
            for file in &draft.files {
                question.files.push(service.bus.put_file(&file.name, &file.mime, &file.bytes).await?);
            }
            return Ok(question);
        }
        let told = format!("Sent to {}.", draft.recipients());
        match smtp::send(&smtp.server, &service::network(), &draft.into_message(&call.id).map_err(not_sent)?).await {
            Ok(()) => Ok(ToolOutput::text(told)),
            Err(Failure::NotSent(error)) => Err(not_sent(error.to_string())),
            Err(Failure::Unconfirmed) => Err(ToolError::new(
                "The server did not confirm the letter, so it may or may not have been sent. Tell the owner, and do \
                 not send it again unasked.",
            )),
        }
    }
}

fn not_sent(why: String) -> ToolError {
    ToolError(format!("Not sent: {why}."))
}

async fn thread(account: &Account, id: u32) -> Result<Thread, ToolError> {
    let reading = async {
        let mut mailbox = Mailbox::open(account, &service::network()).await?;
        let letter = mailbox.header(id).await;
        mailbox.close().await;
        letter
    };
    let letter = reading.await.map_err(|error| not_sent(format!("letter {id} cannot be read: {error}")))?;
    let letter = letter.ok_or_else(|| not_sent(format!("there is no letter {id} to answer; use mail_search")))?;
    Ok(Thread::of(&letter.bytes))
}
