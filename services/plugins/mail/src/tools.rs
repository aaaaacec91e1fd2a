//! `mail_search` and `mail_read`. Each call has a connection of its own, so the watcher is never interrupted.

use chrono::NaiveDate;
use domain::text::outside;
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Effect, Tool, ToolCall, ToolError, ToolOutput};

use crate::{Mail, imap::Mailbox, letter, reader};

const LISTED: usize = 20;
const MAX_WORDS: usize = 20;
const MAX_QUERY_BYTES: usize = 1000;
const PAGE_CHARS: usize = 12_000;

/// Find letters in the owner's mailbox, newest first.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Search {
    /// Words that must all occur
    query: Option<String>,
    from: Option<String>,
    /// YYYY-MM-DD
    since: Option<String>,
    unread: Option<bool>,
}

impl Arguments for Search {
    const NAME: &'static str = "mail_search";
    const EFFECT: Effect = Effect::ReadOnly;
    const OWNERS_ONLY: bool = true;
}

impl Tool<Mail> for Search {
    async fn call(self, mail: &Mail, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let query = self.query.unwrap_or_default();
        let from = self.from.unwrap_or_default();
        let mut texts: Vec<_> = query.split_whitespace().map(|word| ("TEXT", word)).collect();
        texts.extend(Some(("FROM", from.trim())).filter(|(_, from)| !from.is_empty()));
        if texts.len() > MAX_WORDS || query.len() + from.len() > MAX_QUERY_BYTES {
            return Err(ToolError(format!("Give at most {MAX_WORDS} words and {MAX_QUERY_BYTES} bytes.")));
        }
        let mut criteria = String::from(if self.unread == Some(true) { "UNSEEN" } else { "ALL" });
        if let Some(since) = self.since.filter(|since| !since.trim().is_empty()) {
            let day = since.trim().parse::<NaiveDate>().map_err(|_| ToolError::new("Give `since` as YYYY-MM-DD."))?;
            criteria.push_str(&format!(" SINCE {}", day.format("%d-%b-%Y")));
        }
        let mut mailbox = open(mail, call).await?;
        let uids = mailbox.search(&criteria, &texts).await?;
        let letters = mailbox.headers(&uids[uids.len().saturating_sub(LISTED)..]).await?;
        mailbox.close().await;
        if letters.is_empty() {
            return Ok(ToolOutput::text("No letter matches. Try fewer words, or their stems."));
        }
        let lines = letters.iter().rev().map(letter::headline).collect::<Vec<_>>().join("\n");
        let head = format!("The newest {} of {} (id | date | from | subject):", letters.len(), uids.len());
        Ok(ToolOutput::text(format!("{head}\n{}", outside("mailbox", &lines))))
    }
}

/// Read a letter. It stays unread.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Read {
    id: u32,
    offset: Option<usize>,
}

impl Arguments for Read {
    const NAME: &'static str = "mail_read";
    const EFFECT: Effect = Effect::ReadOnly;
    const OWNERS_ONLY: bool = true;
}

impl Tool<Mail> for Read {
    async fn call(self, mail: &Mail, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let mut mailbox = open(mail, call).await?;
        let letter = if self.id == 0 { None } else { mailbox.letter(self.id).await? };
        mailbox.close().await;
        let letter = letter.ok_or_else(|| ToolError(format!("There is no letter {}; use mail_search.", self.id)))?;
        let text = reader::render(&letter).await?;
        let offset = self.offset.unwrap_or(0);
        let mut rest = text.chars().skip(offset);
        let mut page = outside("letter", &rest.by_ref().take(PAGE_CHARS).collect::<String>());
        if rest.next().is_some() {
            page.push_str(&format!("\nThere is more, from offset {}.", offset + PAGE_CHARS));
        }
        Ok(ToolOutput::text(page))
    }
}

async fn open(mail: &Mail, call: &ToolCall) -> Result<Mailbox, ToolError> {
    if !call.scope.owner || call.scope.group {
        return Err(ToolError::new("Mail is read only for an owner, in a direct chat."));
    }
    let config = mail.config.borrow().clone();
    Ok(Mailbox::open(&config, &service::network()).await?)
}
