//! The few IMAP commands that the plugin needs. None can change a mailbox: it is opened with EXAMINE, and read with PEEK.
//!
//! The library's own search and fetch take a refusal or a lost connection for an empty result, which would move the
//! cursor past unread mail. So replies are collected here.

use std::time::Duration;

use async_imap::{
    Client,
    imap_proto::{AttributeValue, MailboxDatum, RequestId, Response, Status},
};
use base64::Engine;
use chrono::DateTime;
use domain::{Time, network::Network, phrase, text::shorten};
use netguard::Stream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;

use crate::{
    config::{Account, Server},
    connect,
    error::Error,
};

/// Text comes before attachments, so this much of a letter holds what it says.
pub(crate) const MAX_LETTER_BYTES: usize = 2 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// Services lock an account that logs in without end.
const MAX_HANG_UPS: usize = 10;
const HEADERS: &str = "BODY.PEEK[HEADER]<0.65536>";

type Session = async_imap::Session<TlsStream<Stream>>;

#[derive(Debug, Default)]
pub(crate) struct Fetched {
    pub(crate) uid: u32,
    pub(crate) received: Option<Time>,
    pub(crate) unread: bool,
    pub(crate) size: usize,
    pub(crate) bytes: Vec<u8>,
    /// The server's words, if it gave nothing of this letter.
    pub(crate) refusal: Option<String>,
}

pub(crate) struct Mailbox {
    session: Session,
    pub(crate) validity: u32,
    /// No letter that was there at the opening has a higher UID.
    pub(crate) last_uid: u32,
    /// The server has told of a new letter since the last search began.
    news: bool,
    /// For logging in again.
    way: (Account, Network),
    hang_ups: usize,
}

impl Mailbox {
    pub(crate) async fn open(account: &Account, network: &Network) -> Result<Self, Error> {
        let mut session = timeout(CONNECT_TIMEOUT, log_in(&account.imap, network)).await??;
        let opened = timeout(REPLY_TIMEOUT, session.examine(folder_name(&account.mailbox))).await?;
        let no_folder = |words: String| phrase!("mail-no-folder", folder = account.mailbox, words = words);
        let opened = opened.map_err(|error| Error::from(error).busy_or(&account.mailbox, no_folder))?;
        let mut mailbox = Self {
            session,
            validity: opened.uid_validity.ok_or_else(Error::lost)?,
            last_uid: 0,
            news: false,
            way: (account.clone(), network.clone()),
            hang_ups: 0,
        };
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

    /// Its first `bytes`. None: there is no such letter.
    pub(crate) async fn letter(&mut self, uid: u32, bytes: usize) -> Result<Option<Fetched>, Error> {
        self.fetch_one(uid, &format!("BODY.PEEK[]<0.{bytes}>")).await
    }

    pub(crate) async fn header(&mut self, uid: u32) -> Result<Option<Fetched>, Error> {
        self.fetch_one(uid, HEADERS).await
    }

    pub(crate) async fn headers(&mut self, uids: &[u32]) -> Result<Vec<Fetched>, Error> {
        self.fetch_each(uids, HEADERS).await
    }

    /// When each was received. It asks for nothing that a damaged letter could lack.
    pub(crate) async fn dates(&mut self, uids: &[u32]) -> Result<Vec<Fetched>, Error> {
        self.fetch_each(uids, "").await
    }

    async fn fetch_one(&mut self, uid: u32, section: &str) -> Result<Option<Fetched>, Error> {
        if uid == 0 {
            return Ok(None);
        }
        let letter = self.fetch(&[uid], section).await?.pop();
        // Some servers answer OK and leave out what they cannot read.
        if letter.is_none() && self.search(&format!("UID {uid}"), &[]).await?.contains(&uid) {
            return Err(Error::Refused(phrase!("mail-given-empty")));
        }
        Ok(letter)
    }

    /// One letter can make a server refuse the whole command, so then each is asked for alone. One that has been deleted
    /// meanwhile is left out.
    async fn fetch_each(&mut self, uids: &[u32], section: &str) -> Result<Vec<Fetched>, Error> {
        let mut letters = Vec::new();
        for uids in uids.chunks(100) {
            let mut given = match self.fetch(uids, section).await {
                Err(Error::Refused(_)) => Vec::new(),
                given => given?,
            };
            for &uid in uids {
                let letter = match given.iter().position(|letter| letter.uid == uid) {
                    Some(index) => Ok(Some(given.swap_remove(index))),
                    None => self.fetch_one(uid, section).await,
                };
                letters.extend(match letter {
                    Err(Error::Refused(words)) => {
                        Some(Fetched { uid, refusal: Some(words.to_string()), ..Fetched::default() })
                    }
                    letter => letter?,
                });
            }
        }
        Ok(letters)
    }

    async fn fetch(&mut self, uids: &[u32], section: &str) -> Result<Vec<Fetched>, Error> {
        let set = uids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let items = match section {
            "" => "UID INTERNALDATE".into(),
            _ => format!("UID FLAGS INTERNALDATE RFC822.SIZE {section}"),
        };
        let mut letters = Vec::new();
        let fetching = self
            .command(&[format!("UID FETCH {set} ({items})")], |response| {
                if let Response::Fetch(_, attributes) = response {
                    letters
                        .extend(fetched(attributes, !section.is_empty()).filter(|letter| uids.contains(&letter.uid)));
                }
            })
            .await;
        match fetching {
            // Some servers hang up on a damaged letter. If a new login works, the server itself is well.
            Err(Error::Connection(cause)) if self.hang_ups < MAX_HANG_UPS => {
                let again = Self::open(&self.way.0, &self.way.1).await?;
                if again.validity != self.validity {
                    return Err(Error::Connection(cause));
                }
                (self.session, self.news, self.hang_ups) = (again.session, true, self.hang_ups + 1);
                Err(Error::Refused(phrase!("mail-hangs-up")))
            }
            outcome => outcome.map(|()| letters),
        }
    }

    /// Returns when the server tells of a new letter, or when `until` completes.
    pub(crate) async fn idle(&mut self, until: impl Future<Output = ()>) -> Result<(), Error> {
        let id = timeout(REPLY_TIMEOUT, self.session.run_command("IDLE")).await??;
        self.replies(&id, &mut |_| {}).await?;
        let mut until = std::pin::pin!(until);
        while !self.news {
            tokio::select! {
                reply = self.session.read_response() => self.news = is_news(reply?.ok_or_else(Error::lost)?.parsed()),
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
            let reply = timeout(REPLY_TIMEOUT, self.session.read_response()).await??.ok_or_else(Error::lost)?;
            self.news |= is_news(reply.parsed());
            match reply.parsed() {
                Response::Continue(_) => return Ok(()),
                Response::Done { tag, status: Status::Ok, .. } if tag == id => return Ok(()),
                Response::Done { outcome, .. } => {
                    return Err(Error::Refused(
                        shorten(outcome.information.as_deref().unwrap_or_default(), 200).into(),
                    ));
                }
                response => take(response),
            }
        }
    }
}

async fn log_in(server: &Server, network: &Network) -> Result<Session, Error> {
    let start_tls = async |stream: Stream| {
        let mut plain = Client::new(stream);
        check_greeting(plain.read_response().await?.as_ref().map(|reply| reply.parsed()))?;
        plain.run_command_and_check_ok("STARTTLS", None).await.map_err(|_| connect::no_starttls(server))?;
        Ok(plain.into_inner())
    };
    let mut client = Client::new(connect::secure(server, network, 143, start_tls).await?);
    if !server.starttls {
        check_greeting(client.read_response().await?.as_ref().map(|reply| reply.parsed()))?;
    }
    client.login(&server.user, server.password.expose()).await.map_err(|(error, _)| match Error::from(error) {
        Error::Refused(words) => Error::Refused(server.password.scrub(&words.to_string()).into())
            .busy_or(&server.user, |words| phrase!("mail-login-refused", host = server.host, words = words)),
        error => error,
    })
}

fn check_greeting(greeting: Option<&Response<'_>>) -> Result<(), Error> {
    match greeting.ok_or_else(Error::lost)? {
        Response::Data { status: Status::Bye, outcome } => {
            Err(Error::Busy(shorten(outcome.information.as_deref().unwrap_or_default(), 200)))
        }
        _ => Ok(()),
    }
}

fn is_news(response: &Response<'_>) -> bool {
    matches!(response, Response::MailboxData(MailboxDatum::Exists(_)))
}

/// Nothing for a reply without what was asked for, which is how a server tells that another client changed a flag.
fn fetched(attributes: &[AttributeValue<'_>], wants_body: bool) -> Option<Fetched> {
    let mut letter = Fetched::default();
    let mut bytes = None;
    let mut has_date = false;
    for attribute in attributes {
        match attribute {
            AttributeValue::Uid(uid) => letter.uid = *uid,
            AttributeValue::Rfc822Size(size) => letter.size = *size as usize,
            AttributeValue::Flags(flags) => {
                letter.unread = !flags.iter().any(|flag| flag.eq_ignore_ascii_case("\\Seen"))
            }
            AttributeValue::InternalDate(date) => {
                has_date = true;
                letter.received = DateTime::parse_from_str(date.trim(), "%d-%b-%Y %H:%M:%S %z").ok().map(Into::into);
            }
            AttributeValue::BodySection { data, .. } => bytes = data.as_deref().map(<[u8]>::to_vec),
            _ => {}
        }
    }
    if wants_body { Some(Fetched { bytes: bytes?, ..letter }) } else { has_date.then_some(letter) }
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
