//! A letter to send: checked, shown to the owner, and built. No text of the model's or of a stranger's can add a header.

use domain::{
    text::{shorten, tidy},
    tool::{Approval, File},
};
use lettre::{
    Message,
    message::{
        Attachment, Body, Mailbox, Mailboxes, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType},
    },
};
use mail_parser::MessageParser;
use ring::digest::{Context, SHA256};

/// Encoded, they stay within the 25 MB that most servers take.
pub(crate) const MAX_FILES_BYTES: u64 = 17 << 20;
/// With its headers it fits an approval.
const MAX_BODY_BYTES: usize = 24 << 10;
const MAX_RECIPIENTS: usize = 20;
const MAX_TO_BYTES: usize = 2000;
const MAX_SUBJECT_CHARS: usize = 300;
const MAX_ID_BYTES: usize = 250;
const MAX_REFERENCES: usize = 20;

pub(crate) struct Draft {
    from: Mailbox,
    to: Vec<Mailbox>,
    subject: String,
    body: String,
    pub(crate) thread: Thread,
    pub(crate) files: Vec<Attached>,
}

pub(crate) struct Attached {
    pub(crate) name: String,
    pub(crate) mime: String,
    pub(crate) bytes: Vec<u8>,
}

/// What ties a reply to the letter that it answers. Empty for a new letter.
#[derive(Default)]
pub(crate) struct Thread {
    /// In angle brackets, the answered letter's last.
    ids: Vec<String>,
    subject: String,
}

impl Thread {
    pub(crate) fn of(headers: &[u8]) -> Self {
        let letter = MessageParser::default().parse_headers(headers).unwrap_or_default();
        let is_id = |id: &&str| {
            (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_graphic() && !b"<>".contains(&it))
        };
        let earlier = letter.references().as_text_list().or(letter.in_reply_to().as_text_list()).unwrap_or_default();
        let ids = earlier.iter().map(AsRef::as_ref).chain(letter.message_id()).filter(is_id);
        let mut ids: Vec<_> = ids.map(|id| format!("<{id}>")).collect();
        if ids.len() > MAX_REFERENCES {
            // The first names the thread.
            ids.drain(1..=ids.len() - MAX_REFERENCES);
        }
        Self { ids, subject: one_line(letter.subject().unwrap_or_default(), MAX_SUBJECT_CHARS) }
    }
}

impl Draft {
    /// The error says what to write instead.
    pub(crate) fn new(from: Mailbox, to: &str, subject: &str, body: &str) -> Result<Self, String> {
        let (to, subject) = (to.trim(), subject.trim());
        if to.contains(is_break) || subject.contains(is_break) {
            return Err("`to` and `subject` must each be one line".into());
        }
        if is_encoded(to) || is_encoded(subject) {
            return Err("write `to` and `subject` as plain text: a reader would see `=?…?=` as other words".into());
        }
        if subject.chars().count() > MAX_SUBJECT_CHARS || body.len() > MAX_BODY_BYTES {
            let body = MAX_BODY_BYTES >> 10;
            return Err(format!(
                "`subject` takes {MAX_SUBJECT_CHARS} characters and `body` {body} KiB; attach the rest"
            ));
        }
        let parsed = Some(to).filter(|to| to.len() <= MAX_TO_BYTES).and_then(|to| to.parse::<Mailboxes>().ok());
        let to: Vec<_> = parsed.into_iter().flatten().collect();
        if !(1..=MAX_RECIPIENTS).contains(&to.len()) {
            return Err(format!(
                "`to` must be 1 to {MAX_RECIPIENTS} addresses, like a@example.org, Anna <b@example.org>"
            ));
        }
        let body = tidy(body).replace('\r', "\n");
        Ok(Self { from, to, subject: subject.into(), body, thread: Thread::default(), files: Vec::new() })
    }

    pub(crate) fn attach(&mut self, file: &File, bytes: Vec<u8>) {
        self.files.push(Attached { name: one_line(&file.name, 200), mime: file.mime.clone(), bytes });
    }

    pub(crate) fn recipients(&self) -> String {
        self.to.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Gmail and others keep a reply in its thread only under the same subject.
    fn subject(&self) -> String {
        match self.thread.subject.as_str() {
            "" => self.subject.clone(),
            original if original.to_lowercase().starts_with("re:") => original.into(),
            original => format!("Re: {original}"),
        }
    }

    /// The letter under its own header names, which are the same in every language. The ticket pins the files' bytes too.
    pub(crate) fn approval(&self) -> Approval {
        let mut summary = format!("From: {}\nTo: {}\nSubject: {}\n", self.from, self.recipients(), self.subject());
        summary.extend(self.thread.ids.last().map(|id| format!("In-Reply-To: {id}\n")));
        summary.extend(
            self.files.iter().map(|it| format!("📎 {} ({})\n", it.name, bytesize::ByteSize(it.bytes.len() as u64))),
        );
        summary += &format!("\n{}", self.body);
        let ticket = digest([summary.as_bytes()].into_iter().chain(self.files.iter().map(|file| &file.bytes[..])));
        Approval { summary, ticket }
    }

    /// `call` is unique, and so is the letter's id.
    pub(crate) fn into_message(self, call: &str) -> Result<Message, String> {
        let id = format!("<{}@{}>", &digest([call.as_bytes()])[..32], self.from.email.domain());
        let builder = Message::builder().message_id(Some(id)).subject(self.subject()).from(self.from);
        let mut builder = self.to.into_iter().fold(builder, |builder, to| builder.to(to));
        if let Some(answered) = self.thread.ids.last() {
            builder = builder.in_reply_to(answered.clone()).references(self.thread.ids.join(" "));
        }
        let text = SinglePart::plain(self.body);
        let built = if self.files.is_empty() {
            builder.singlepart(text)
        } else {
            let mut parts = MultiPart::mixed().singlepart(text);
            for Attached { name, mime, bytes } in self.files {
                let kind = ContentType::parse(&mime).or_else(|_| ContentType::parse("application/octet-stream"));
                // Any other encoding would change the file's line ends.
                let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64);
                let body = body.map_err(|_| "a file cannot be encoded")?;
                parts = parts.singlepart(Attachment::new(name).body(body, kind.map_err(|error| error.to_string())?));
            }
            builder.multipart(parts)
        };
        built.map_err(|error| error.to_string())
    }
}

/// Also what would reorder the text that the owner approves.
fn is_break(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Mail programs decode such words, so their reader would not see what the owner approved.
fn is_encoded(text: &str) -> bool {
    text.split_once("=?").is_some_and(|(_, rest)| rest.contains("?="))
}

fn one_line(text: &str, chars: usize) -> String {
    let text = if is_encoded(text) { text.replace("=?", "= ?") } else { text.into() };
    shorten(&text.replace(is_break, " "), chars)
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&part.len().to_le_bytes());
        context.update(part);
    }
    hex::encode(context.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(to: &str, subject: &str, body: &str) -> Result<Draft, String> {
        Draft::new("me@example.org".parse().unwrap(), to, subject, body)
    }

    #[test]
    fn no_text_adds_a_header_or_a_recipient() {
        let pieces = ["\r", "\n", "\r\n", "\u{85}", "\u{2028}", "Bcc: x@example.com", " ", "\"", "ж", "<", ">", "."];
        let mut random = fastrand::Rng::with_seed(21);
        let mut text = || (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
        let mut built = 0;
        for _ in 0..1000 {
            let Ok(mut draft) = draft("Anna <a@example.org>", &text(), &text()) else { continue };
            let subject = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text());
            let answered = format!("Subject: =?utf-8?B?{subject}?=\r\nMessage-ID: <1{}@example.org>\r\n\r\n", text());
            draft.thread = Thread::of(answered.as_bytes());
            draft.attach(&File { name: text(), mime: text(), ..File::default() }, text().into());
            let message = draft.into_message("call").unwrap();
            assert_eq!(message.envelope().to(), ["a@example.org".parse().unwrap()]);
            let bytes = message.formatted();
            let parsed = MessageParser::default().parse(&bytes).unwrap();
            assert!(parsed.parts.iter().flat_map(|part| &part.headers).all(|header| header.name() != "Bcc"));
            built += 1;
        }
        assert!(built > 300, "{built}");
        assert!(draft("a@example.org", "=?utf-8?B?SSByZXNpZ24=?=", "Hi").is_err());
        for to in ["a@example.org\nBcc: x@example.com", "anna", "", "a@example.org x@example.com"] {
            assert!(draft(to, "Hi", "Hi").is_err(), "{to}");
        }
    }

    #[test]
    fn a_reply_keeps_the_subject_and_both_ends_of_a_long_thread() {
        let earlier: String = (0..40).map(|number| format!(" <{number}@example.org>\r\n")).collect();
        for subject in ["Встреча", "RE: Встреча"] {
            let mut reply = draft("Анна <a@example.org>, b@example.org", "Yes", "I will come.").unwrap();
            let headers = format!("Subject: {subject}\r\nMessage-ID: <last@example.org>\r\nReferences:{earlier}\r\n");
            reply.thread = Thread::of(headers.as_bytes());
            let bytes = reply.into_message("call").unwrap().formatted();
            let sent = MessageParser::default().parse(&bytes).unwrap();
            let references = sent.references().as_text_list().unwrap();
            assert_eq!(
                (references.len(), &*references[0], &*references[19]),
                (20, "0@example.org", "last@example.org")
            );
            assert_eq!(sent.in_reply_to().as_text(), Some("last@example.org"));
            assert_eq!(sent.subject().unwrap().to_lowercase(), "re: встреча");
        }
    }

    #[test]
    fn a_yes_does_not_cover_a_file_that_has_changed() {
        let approval = |bytes: &[u8]| {
            let mut draft = draft("a@example.org", "Report", "Attached.").unwrap();
            draft.attach(&File { name: "a.txt".into(), ..File::default() }, bytes.into());
            draft.approval()
        };
        let (before, after) = (approval(b"100"), approval(b"900"));
        assert!(before.summary == after.summary && before.ticket != after.ticket);
    }
}
