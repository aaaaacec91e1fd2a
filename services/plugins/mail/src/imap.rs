//! The few IMAP commands that the plugin needs. None can change a mailbox: it is opened with EXAMINE, and read with PEEK.
//!
//! The library's own search and fetch take a refusal or a lost connection for an empty result, which would move the
//! cursor past unread mail. So replies are collected here.

use std::time::Duration;

use async_imap::imap_proto::{AttributeValue, MailboxDatum, RequestId, Response, Status};
use base64::Engine;
use chrono::DateTime;
use domain::{Time, text::shorten};
use tokio::time::timeout;

use crate::{
    config::Config,
    connect::{Session, log_in},
};

/// Text comes before attachments, so this much of a letter holds what it says.
pub(crate) const MAX_LETTER_BYTES: usize = 2 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// None of these quotes a letter or the password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Only the owner can mend it.
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Connection(String),
    #[error("the mail server refused: {0}")]
    Refused(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // The text of a parse error is whatever the server sent.
        Self::Connection(format!("the connection to the mail server failed ({})", error.kind()))
    }
}

impl From<async_imap::error::Error> for Error {
    fn from(error: async_imap::error::Error) -> Self {
        use async_imap::error::Error::{Bad, Io, No, Validate};
        match error {
            Io(error) => error.into(),
            No(words) | Bad(words) if !words.contains("UNAVAILABLE") => Self::Refused(shorten(&words, 200)),
            Validate(_) => Self::Setup("`user` or `password` has a line break in it".into()),
            _ => lost(),
        }
    }
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Connection("the mail server does not answer".into())
    }
}

fn lost() -> Error {
    std::io::Error::from(std::io::ErrorKind::ConnectionAborted).into()
}

#[derive(Debug, Default)]
pub(crate) struct Fetched {
    pub(crate) uid: u32,
    pub(crate) received: Option<Time>,
    pub(crate) unread: bool,
    pub(crate) size: usize,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) struct Mailbox {
    session: Session,
    pub(crate) validity: u32,
    /// No letter that was there at the opening has a higher UID.
    pub(crate) last_uid: u32,
    /// The server has told of a new letter since the last search began.
    news: bool,
}

impl Mailbox {
    pub(crate) async fn open(config: &Config, network: &domain::network::Network) -> Result<Self, Error> {
        let mut session = timeout(CONNECT_TIMEOUT, log_in(config, network)).await??;
        let opened = timeout(REPLY_TIMEOUT, session.examine(folder_name(&config.mailbox))).await?;
        let opened = opened.map_err(|error| match error.into() {
            Error::Refused(_) => Error::Setup(format!("the server has no folder {}; check `mailbox`", config.mailbox)),
            error => error,
        })?;
        let mut mailbox = Self { session, validity: opened.uid_validity.ok_or_else(lost)?, last_uid: 0, news: false };
        mailbox.last_uid = match opened.uid_next {
            Some(next) => next.saturating_sub(1),
            None => mailbox.search("ALL", &[]).await?.pop().unwrap_or(0),
        };
        Ok(mailbox)
    }

    pub(crate) async fn can_idle(&mut self) -> Result<bool, Error> {
        Ok(timeout(REPLY_TIMEOUT, self.session.capabilities()).await??.has_str("IDLE"))
    }

    /// The UIDs, ascending, that match `criteria` and every key and text in `texts`.
    pub(crate) async fn search(&mut self, criteria: &str, texts: &[(&str, &str)]) -> Result<Vec<u32>, Error> {
        // Literals carry any text as it is: each line ends with the length of the text that opens the next.
        let charset = if texts.iter().all(|(_, text)| text.is_ascii()) { "" } else { "CHARSET UTF-8 " };
        let mut lines = Vec::new();
        let mut line = format!("UID SEARCH {charset}{criteria}");
        for &(key, text) in texts {
            lines.push(format!("{line} {key} {{{}}}", text.len()));
            line = text.into();
        }
        lines.push(line);
        let mut uids = Vec::new();
        self.command(&lines, |response| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found);
            }
        })
        .await?;
        uids.sort_unstable();
        Ok(uids)
    }

    /// Makes the server show what has arrived.
    pub(crate) async fn refresh(&mut self) -> Result<(), Error> {
        self.command(&["NOOP".into()], |_| {}).await?;
        self.news = false;
        Ok(())
    }

    pub(crate) async fn letter(&mut self, uid: u32) -> Result<Option<Fetched>, Error> {
        Ok(self.fetch(&[uid], &format!("BODY.PEEK[]<0.{MAX_LETTER_BYTES}>")).await?.pop())
    }

    pub(crate) async fn headers(&mut self, uids: &[u32]) -> Result<Vec<Fetched>, Error> {
        self.fetch(uids, "BODY.PEEK[HEADER]<0.65536>").await
    }

    /// A letter that has been deleted meanwhile is left out.
    async fn fetch(&mut self, uids: &[u32], section: &str) -> Result<Vec<Fetched>, Error> {
        let mut letters = Vec::new();
        for uids in uids.chunks(200) {
            let set = uids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            let line = format!("UID FETCH {set} (UID FLAGS INTERNALDATE RFC822.SIZE {section})");
            self.command(&[line], |response| {
                if let Response::Fetch(_, attributes) = response {
                    letters.extend(fetched(attributes));
                }
            })
            .await?;
        }
        letters.sort_by_key(|letter| letter.uid);
        Ok(letters)
    }

    /// Returns when the server tells of a new letter, or when `until` completes.
    pub(crate) async fn idle(&mut self, until: impl Future<Output = ()>) -> Result<(), Error> {
        let id = timeout(REPLY_TIMEOUT, self.session.run_command("IDLE")).await??;
        self.replies(&id, &mut |_| {}).await?;
        let mut until = std::pin::pin!(until);
        while !self.news {
            tokio::select! {
                reply = self.session.read_response() => self.news = is_news(reply?.ok_or_else(lost)?.parsed()),
                () = &mut until => break,
            }
        }
        timeout(REPLY_TIMEOUT, self.session.run_command_untagged("DONE")).await??;
        self.replies(&id, &mut |_| {}).await
    }

    pub(crate) async fn close(mut self) {
        // The work is done, and the server notices a closed socket anyway.
        let _ = timeout(Duration::from_secs(1), self.session.logout()).await;
    }

    async fn command(&mut self, lines: &[String], mut take: impl FnMut(&Response<'_>) + Send) -> Result<(), Error> {
        let Some((first, rest)) = lines.split_first() else { return Ok(()) };
        let id = timeout(REPLY_TIMEOUT, self.session.run_command(first)).await??;
        for line in rest {
            self.replies(&id, &mut take).await?;
            timeout(REPLY_TIMEOUT, self.session.run_command_untagged(line)).await??;
        }
        self.replies(&id, &mut take).await
    }

    /// Reads until the command is done, or the server asks for more of it.
    async fn replies(&mut self, id: &RequestId, take: &mut (impl FnMut(&Response<'_>) + Send)) -> Result<(), Error> {
        loop {
            let reply = timeout(REPLY_TIMEOUT, self.session.read_response()).await??.ok_or_else(lost)?;
            self.news |= is_news(reply.parsed());
            match reply.parsed() {
                Response::Continue(_) => return Ok(()),
                Response::Done { tag, status: Status::Ok, .. } if tag == id => return Ok(()),
                Response::Done { outcome, .. } => {
                    return Err(Error::Refused(shorten(outcome.information.as_deref().unwrap_or_default(), 200)));
                }
                response => take(response),
            }
        }
    }
}

fn is_news(response: &Response<'_>) -> bool {
    matches!(response, Response::MailboxData(MailboxDatum::Exists(_)))
}

/// Nothing for a reply without a body, which is how a server tells that another client changed a flag.
fn fetched(attributes: &[AttributeValue<'_>]) -> Option<Fetched> {
    let mut letter = Fetched::default();
    let mut bytes = None;
    for attribute in attributes {
        match attribute {
            AttributeValue::Uid(uid) => letter.uid = *uid,
            AttributeValue::Rfc822Size(size) => letter.size = *size as usize,
            AttributeValue::Flags(flags) => {
                letter.unread = !flags.iter().any(|flag| flag.eq_ignore_ascii_case("\\Seen"))
            }
            AttributeValue::InternalDate(date) => {
                letter.received = DateTime::parse_from_str(date.trim(), "%d-%b-%Y %H:%M:%S %z").ok().map(Into::into);
            }
            AttributeValue::BodySection { data, .. } => bytes = data.as_deref().map(<[u8]>::to_vec),
            _ => {}
        }
    }
    Some(Fetched { bytes: bytes?, ..letter })
}

/// IMAP's modified UTF-7.
fn folder_name(name: &str) -> String {
    let is_plain = |letter: &char| (' '..='~').contains(letter);
    let letters: Vec<char> = name.chars().collect();
    let runs = letters.chunk_by(|one, other| is_plain(one) == is_plain(other)).map(|run| {
        let text: String = run.iter().collect();
        if run.iter().all(is_plain) {
            return text.replace('&', "&-");
        }
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!("&{}-", base64::engine::general_purpose::STANDARD_NO_PAD.encode(utf16).replace('/', ","))
    });
    runs.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn folder_names_are_spelled_as_imap_wants() {
        assert_eq!(super::folder_name("~peter/mail/台北/日本語"), "~peter/mail/&U,BTFw-/&ZeVnLIqe-");
        assert_eq!(super::folder_name("R&D/Спам"), "R&-D/&BCEEPwQwBDw-");
    }
}
