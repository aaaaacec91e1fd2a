//! The files of a parsed letter, with those of the letters that it forwards.

use std::borrow::Cow;

use domain::text::shorten;
use mail_parser::{
    Encoding, Message, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode},
};

pub(crate) struct Attachment<'a> {
    /// On one line, and never empty.
    pub(crate) name: String,
    pub(crate) mime: String,
    part: &'a MessagePart<'a>,
    /// What the part's offsets point into.
    source: &'a [u8],
}

/// `forwards` is how deep to look into letters within letters.
pub(crate) fn of<'a>(message: &'a Message<'a>, forwards: usize) -> Vec<Attachment<'a>> {
    let mut found = Vec::new();
    collect(message, forwards, &mut found);
    found
}

fn collect<'a>(message: &'a Message<'a>, forwards: usize, found: &mut Vec<Attachment<'a>>) {
    for part in message.attachments() {
        if let Some(inner) = part.message().filter(|_| forwards > 0) {
            collect(inner, forwards - 1, found);
            continue;
        }
        let kind = part.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)));
        let mime = shorten(&kind.unwrap_or_else(|| "application/octet-stream".into()).to_lowercase(), 100);
        let given = part.attachment_name().map(|name| shorten(name, 200)).filter(|name| !name.is_empty());
        let name = given.unwrap_or_else(|| format!("part-{}.{}", found.len() + 1, extension(&mime)));
        found.push(Attachment { name, mime, part, source: &message.raw_message });
    }
}

fn extension(mime: &str) -> &str {
    match mime.split_once('/').map_or(mime, |(_, subtype)| subtype) {
        "calendar" => "ics",
        "plain" => "txt",
        "rfc822" => "eml",
        subtype if subtype.bytes().all(|byte| byte.is_ascii_alphanumeric()) => subtype,
        _ => "bin",
    }
}

impl<'a> Attachment<'a> {
    pub(crate) fn is_calendar(&self) -> bool {
        ["text/calendar", "application/ics"].contains(&self.mime.as_str()) || self.name.to_lowercase().ends_with(".ics")
    }

    /// The parser takes text with no charset for UTF-8, which would ruin a table in windows-1251. That is given as it
    /// was sent.
    pub(crate) fn bytes(&self) -> Cow<'a, [u8]> {
        let as_sent = || {
            let raw = self.source.get(self.part.offset_body as usize..self.part.offset_end as usize)?;
            match self.part.encoding {
                Encoding::Base64 => base64_decode(raw).map(Cow::Owned),
                Encoding::QuotedPrintable => quoted_printable_decode(raw).map(Cow::Owned),
                Encoding::None => Some(Cow::Borrowed(raw)),
            }
        };
        let is_ruined =
            matches!(&self.part.body, PartType::Text(text) | PartType::Html(text) if text.contains('\u{fffd}'));
        is_ruined.then(as_sent).flatten().unwrap_or(Cow::Borrowed(self.part.contents()))
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use mail_parser::MessageParser;

    use super::*;

    #[test]
    fn files_keep_their_bytes_also_when_forwarded_nameless_or_in_an_undeclared_charset() {
        let table = encoding_rs::WINDOWS_1251.encode("Итого;4821").0;
        let letter = format!(
            "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nLook\n--b\nContent-Type: image/png\n\
             Content-Disposition: attachment\nContent-Transfer-Encoding: base64\n\niVBORw==\n--b\n\
             Content-Type: message/rfc822\n\nContent-Type: multipart/mixed; boundary=c\n\n--c\n\nInside\n--c\n\
             Content-Type: text/csv\nContent-Disposition: attachment; filename*=utf-8''%D1%81%D1%87%D1%91%D1%82.csv\n\
             Content-Transfer-Encoding: base64\n\n{}\n--c--\n--b--\n",
            BASE64_STANDARD.encode(&table)
        );
        let message = MessageParser::default().parse(&letter).unwrap();
        let files: Vec<_> = of(&message, 1).iter().map(|file| (file.name.clone(), file.bytes().to_vec())).collect();
        assert_eq!(files, [("part-1.png".into(), b"\x89PNG".to_vec()), ("счёт.csv".into(), table.to_vec())]);
    }
}
