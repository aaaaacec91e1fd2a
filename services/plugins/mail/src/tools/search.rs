//! `mail_search`

use chrono::NaiveDate;
use domain::text::outside;
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Sends, ToolError, ToolOutput};

use super::{choose, given};
use crate::{
    config::{Account, Config},
    error::Error,
    imap::{Fetched, Mailbox},
    letter, reader,
};

const LISTED: usize = 20;
const MAX_WORDS: usize = 20;
const MAX_QUERY_BYTES: usize = 1000;
/// Where the server cannot search, this many of the newest letters are looked through here.
const HEADERS_SIFTED: usize = 500;
const TEXTS_SIFTED: usize = 50;
const SIFTED_BYTES: usize = 128 << 10;
/// One account that hangs must leave time to answer for the others.
const ACCOUNT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(110);

/// Find letters in the owner's mailbox, newest first.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Words that must all occur
    query: Option<String>,
    from: Option<String>,
    /// YYYY-MM-DD
    since: Option<String>,
    unread: Option<bool>,
    /// Default: all
    account: Option<String>,
}

impl Arguments for Search {
    const NAME: &'static str = "mail_search";
    const EFFECT: Effect = Effect::ReadOnly;
    const OWNERS_ONLY: bool = true;
    const TIMEOUT_SECONDS: Option<u64> = Some(120);
    const BRINGS: Brings = Brings::Letters;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

struct Query<'a> {
    /// What every server can search by.
    criteria: String,
    words: Vec<&'a str>,
    from: Option<&'a str>,
}

impl Search {
    pub(super) async fn run(self, config: &Config) -> Result<ToolOutput, ToolError> {
        let query = self.query()?;
        let accounts = match given(&self.account) {
            Some(name) => vec![choose(&config.accounts, Some(name))?],
            None => config.accounts.iter().collect(),
        };
        let searches = accounts.iter().map(async |account| {
            tokio::time::timeout(ACCOUNT_TIMEOUT, query.run(account)).await.unwrap_or_else(|late| Err(late.into()))
        });
        let found = join_all(searches).await;
        let failed = found.iter().all(Result::is_err);
        let sections = accounts.iter().zip(found).map(|(account, found)| {
            let found = found.unwrap_or_else(|error| format!("Not searched: {error}."));
            account.label().map_or_else(|| found.clone(), |name| format!("Account {name}. {found}"))
        });
        Ok(ToolOutput { failed, ..ToolOutput::text(sections.collect::<Vec<_>>().join("\n")) })
    }

    fn query(&self) -> Result<Query<'_>, ToolError> {
        let (text, from) = (given(&self.query).unwrap_or_default(), given(&self.from));
        let words: Vec<_> = text.split_whitespace().collect();
        if words.len() + from.iter().len() > MAX_WORDS || text.len() + from.map_or(0, str::len) > MAX_QUERY_BYTES {
            return Err(ToolError(format!("Give at most {MAX_WORDS} words and {MAX_QUERY_BYTES} bytes.")));
        }
        let mut criteria = String::from(if self.unread == Some(true) { "UNSEEN" } else { "ALL" });
        if let Some(since) = given(&self.since) {
            let day = since.parse::<NaiveDate>().map_err(|_| ToolError::new("Give `since` as YYYY-MM-DD."))?;
            criteria.push_str(&format!(" SINCE {}", day.format("%d-%b-%Y")));
        }
        Ok(Query { criteria, words, from })
    }
}

impl Query<'_> {
    async fn run(&self, account: &Account) -> Result<String, Error> {
        let mut mailbox = Mailbox::open(account, &service::network()).await?;
        let texts = self.words.iter().map(|&word| ("TEXT", word)).chain(self.from.map(|from| ("FROM", from)));
        let texts: Vec<_> = texts.collect();
        let (uids, caveat) = match mailbox.search(&self.criteria, &texts).await {
            Err(Error::Refused(words)) if !texts.is_empty() => {
                let caveat = format!(
                    "\nThe server refused to search by text or sender ({words}). Only the headers of the newest \
                     {HEADERS_SIFTED} letters were looked through, and the text of the newest {TEXTS_SIFTED}."
                );
                (self.sift(&mut mailbox).await?, caveat)
            }
            found => (found?, String::new()),
        };
        let letters = mailbox.headers(newest(&uids, LISTED)).await?;
        mailbox.close().await;
        if letters.is_empty() {
            return Ok(format!("No letter matches. Try fewer words, or their stems.{caveat}"));
        }
        let lines = letters.iter().rev().map(letter::headline).collect::<Vec<_>>().join("\n");
        let head = format!("The newest {} of {} (id | date | from | subject):", letters.len(), uids.len());
        Ok(format!("{head}\n{}{caveat}", outside("mailbox", &lines)))
    }

    async fn sift(&self, mailbox: &mut Mailbox) -> Result<Vec<u32>, Error> {
        let all = mailbox.search(&self.criteria, &[]).await?;
        let mut uids = Vec::new();
        for letter in mailbox.headers(newest(&all, HEADERS_SIFTED)).await? {
            let is_sender = self.from.is_none_or(|from| has_each(&letter::sender(&letter), &[from]));
            let is_recent = newest(&all, TEXTS_SIFTED).contains(&letter.uid);
            if is_sender
                && (has_each(&letter::searched_headers(&letter), &self.words)
                    || (is_recent && self.is_in_text(mailbox, &letter).await?))
            {
                uids.push(letter.uid);
            }
        }
        Ok(uids)
    }

    async fn is_in_text(&self, mailbox: &mut Mailbox, letter: &Fetched) -> Result<bool, Error> {
        match mailbox.letter(letter.uid, SIFTED_BYTES).await {
            Ok(Some(letter)) => Ok(has_each(&reader::render(&letter, None).await?, &self.words)),
            Ok(None) | Err(Error::Refused(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn newest(uids: &[u32], count: usize) -> &[u32] {
    &uids[uids.len().saturating_sub(count)..]
}

fn has_each(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(&word.to_lowercase()))
}
