//! `mail_read`

use domain::text::outside;
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Sends, Service, ToolError, ToolOutput};

use super::{choose, given};
use crate::{
    config::Config,
    imap::{Fetched, MAX_LETTER_BYTES, Mailbox},
    reader::{self, Files, MAX_FILES},
};

const PAGE_CHARS: usize = 12_000;
/// The 25 MiB of files that most providers allow take this much in a letter.
const MAX_WHOLE_BYTES: usize = 36 << 20;

/// Read a letter. It stays unread.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    id: u32,
    offset: Option<usize>,
    /// A file's name, or * for all: gets that instead
    attachment: Option<String>,
    account: Option<String>,
}

impl Arguments for Read {
    const NAME: &'static str = "mail_read";
    const EFFECT: Effect = Effect::ReadOnly;
    const OWNERS_ONLY: bool = true;
    const TIMEOUT_SECONDS: Option<u64> = Some(120);
    const BRINGS: Brings = Brings::Letters;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Read {
    pub(super) async fn run(self, service: &Service, config: &Config) -> Result<ToolOutput, ToolError> {
        let account = choose(&config.accounts, given(&self.account))?;
        let attachment = given(&self.attachment);
        let mut mailbox = Mailbox::open(account, &service::network()).await?;
        let letter = mailbox.letter(self.id, attachment.map_or(MAX_LETTER_BYTES, |_| MAX_WHOLE_BYTES)).await?;
        mailbox.close().await;
        let letter = letter.ok_or_else(|| ToolError(format!("There is no letter {}; use mail_search.", self.id)))?;
        if let Some(name) = attachment {
            return hand_over(service, &letter, name).await;
        }
        let text = reader::render(&letter, account.label()).await?;
        let offset = self.offset.unwrap_or(0);
        let mut rest = text.chars().skip(offset);
        let mut page = outside("letter", &rest.by_ref().take(PAGE_CHARS).collect::<String>());
        if rest.next().is_some() {
            page.push_str(&format!("\nThere is more, from offset {}.", offset + PAGE_CHARS));
        }
        Ok(ToolOutput::text(page))
    }
}

/// The core saves the files in the workspace, and shows the model what it can read of them.
async fn hand_over(service: &Service, letter: &Fetched, name: &str) -> Result<ToolOutput, ToolError> {
    if letter.size > MAX_WHOLE_BYTES {
        let limit = MAX_WHOLE_BYTES >> 20;
        return Err(ToolError(format!("The letter is over {limit} MiB, so the owner has to open its files.")));
    }
    let tangled = || ToolError::new("The letter is too tangled to be read, so the owner has to open its files.");
    let Files { listing, files, left_out } = reader::files(letter, name).await?.ok_or_else(tangled)?;
    if listing.is_empty() {
        return Err(ToolError::new("The letter has no attachment."));
    } else if files.is_empty() {
        return Err(ToolError(format!("No attachment has that name. There are:\n{}", outside("letter", &listing))));
    }
    let mut output = ToolOutput::text(format!("From letter {}:", letter.uid));
    for file in files {
        output.files.push(service.bus.put_file(&file.name, &file.mime, &file.bytes).await?);
    }
    if left_out > 0 {
        output.text += &format!(" the first {MAX_FILES} files. Ask for the other {left_out} by name.");
    }
    Ok(output)
}
