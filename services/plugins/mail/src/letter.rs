//! A letter as the model reads it.

use domain::text::shorten;
use mail_parser::{Address, Message, MessageParser, PartType};

use crate::{
    attachments::{self, Attachment},
    calendar, html,
    imap::{Fetched, MAX_LETTER_BYTES},
};

const LINKS_BYTES: usize = 1200;
const LISTING_CHARS: usize = 1500;
pub(crate) const FORWARDS_READ: usize = 3;

/// The start of a letter's text, which its [`content`] continues.
pub(crate) fn heading(letter: &Fetched, account: Option<&str>) -> String {
    let message = MessageParser::default().parse_headers(&letter.bytes).unwrap_or_default();
    let cut = (letter.size > MAX_LETTER_BYTES)
        .then(|| format!("only its first {} MiB were read, so it may have more attachments", MAX_LETTER_BYTES >> 20));
    fields(&[
        ("Id", letter.uid.to_string()),
        ("Account", account.unwrap_or_default().into()),
        ("From", people(message.from())),
        ("Reply-To", people(message.reply_to())),
        ("To", people(message.to())),
        ("Cc", people(message.cc())),
        ("Date", date(&message, letter)),
        ("Subject", subject(&message)),
        ("Note", cut.unwrap_or_default()),
    ])
}

/// Links and events come before the text, so that an excerpt or a cut keeps them. Only [`crate::reader`] may call this.
pub(crate) fn content(bytes: &[u8]) -> String {
    let message = MessageParser::default().parse(bytes).unwrap_or_default();
    let text = body(&message, FORWARDS_READ);
    let attachments = attachments::of(&message, FORWARDS_READ);
    let calendars = attachments.iter().filter(|file| file.is_calendar());
    let events = calendar::describe(calendars.filter_map(|file| calendar::read(&file.bytes())));
    let listed = fields(&[("Links", links(&text).join(" ")), ("Attachments", listing(&attachments))]);
    format!("{listed}{events}\n{text}")
}

pub(crate) fn listing(attachments: &[Attachment<'_>]) -> String {
    shorten(&attachments.iter().map(|file| file.name.as_str()).collect::<Vec<_>>().join(", "), LISTING_CHARS)
}

fn fields(fields: &[(&str, String)]) -> String {
    fields.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}\n")).collect()
}

pub(crate) fn headline(letter: &Fetched) -> String {
    let message = MessageParser::default().parse_headers(&letter.bytes).unwrap_or_default();
    if let Some(words) = &letter.refusal {
        return format!("{} | the server does not give this letter: {words}", letter.uid);
    }
    let unread = if letter.unread { " (unread)" } else { "" };
    format!("{} | {} | {} | {}{unread}", letter.uid, date(&message, letter), people(message.from()), subject(&message))
}

/// In full, for a search that the server cannot make.
pub(crate) fn sender(letter: &Fetched) -> String {
    let message = MessageParser::default().parse_headers(&letter.bytes).unwrap_or_default();
    spelled_out(message.from())
}

pub(crate) fn searched_headers(letter: &Fetched) -> String {
    let message = MessageParser::default().parse_headers(&letter.bytes).unwrap_or_default();
    let people = [message.from(), message.to(), message.cc()].map(spelled_out).join("\n");
    format!("{people}\n{}", message.subject().unwrap_or_default())
}

fn spelled_out(addresses: Option<&Address<'_>>) -> String {
    let each = addresses.into_iter().flat_map(Address::iter);
    each.map(|it| format!("{} <{}> ", it.name().unwrap_or_default(), it.address().unwrap_or_default())).collect()
}

/// The HTML version is preferred, because the plain one often lacks the links.
fn body(message: &Message<'_>, forwards: usize) -> String {
    let own = message.html_bodies().filter_map(|part| match &part.body {
        PartType::Html(page) => Some(html::to_text(page)),
        PartType::Text(text) => Some(domain::text::tidy(text).trim().to_owned()),
        _ => None,
    });
    let forwarded = message.attachments().filter_map(|part| part.message()).filter(|_| forwards > 0).map(|inner| {
        format!("Forwarded from {}: {}\n{}", people(inner.from()), subject(inner), body(inner, forwards - 1))
    });
    own.chain(forwarded).collect::<Vec<_>>().join("\n\n")
}

fn subject(message: &Message<'_>) -> String {
    shorten(message.subject().unwrap_or_default(), 200)
}

fn date(message: &Message<'_>, letter: &Fetched) -> String {
    let written = message.date().map(mail_parser::DateTime::to_rfc3339);
    written.or_else(|| letter.received.map(|time| time.to_rfc3339())).unwrap_or_default()
}

fn people(addresses: Option<&Address<'_>>) -> String {
    let each = addresses.into_iter().flat_map(Address::iter).take(10).map(|person| {
        format!("{} <{}>", shorten(person.name().unwrap_or_default(), 60), person.address().unwrap_or_default())
    });
    shorten(&each.collect::<Vec<_>>().join(", "), 200)
}

/// As many whole links as fit, in the letter's order, but a site's front page last: that is usually its logo.
fn links(text: &str) -> Vec<&str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "<>\"«»".contains(letter));
    let found =
        words.filter_map(|word| Some(&word[word.find("https://").into_iter().chain(word.find("http://")).min()?..]));
    let mut found: Vec<_> = found.map(without_punctuation).collect();
    found.sort_by_key(|link| link.trim_end_matches('/').matches('/').count() < 3);
    let mut kept = Vec::new();
    let mut room = LINKS_BYTES;
    for link in found {
        if link.len() < room && !kept.contains(&link) && !link.contains("unsubscribe") {
            room -= link.len() + 1;
            kept.push(link);
        }
    }
    kept
}

fn without_punctuation(link: &str) -> &str {
    let closes_itself = link.contains('(');
    link.trim_end_matches(|last| ".,;:!?]'".contains(last) || (last == ')' && !closes_itself))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(bytes: impl Into<Vec<u8>>) -> String {
        let letter = Fetched { uid: 7, bytes: bytes.into(), ..Fetched::default() };
        heading(&letter, None) + &content(&letter.bytes)
    }

    #[test]
    fn russian_charsets_are_read_in_headers_and_bodies() {
        for (label, encoding) in [("koi8-r", encoding_rs::KOI8_R), ("windows-1251", encoding_rs::WINDOWS_1251)] {
            let word: String = encoding.encode("Хакатон").0.iter().map(|byte| format!("={byte:02X}")).collect();
            let head = format!("Subject: =?{label}?Q?{word}?=\r\nContent-Type: text/html; charset={label}\r\n\r\n");
            let page = encoding.encode("<p>Ёлка: <a href='https://example.org/r?a=1&amp;b=2'>запись</a></p>").0;
            let link = "https://example.org/r?a=1&b=2";
            let expected = format!("Id: 7\nSubject: Хакатон\nLinks: {link}\n\nЁлка: запись <{link}>");
            assert_eq!(rendered([head.as_bytes(), &page].concat()), expected);
        }
    }

    #[test]
    fn a_layout_of_tables_becomes_lines_without_its_styles() {
        let page = "<head><title>x</title><style>a > b {}</style></head><table><tr><td>When</td><td>1&nbsp;May\
                    <tr><td><a href=https://example.org/go><img alt=Join></a><script>if (a<b) c()</script>";
        assert_eq!(html::to_text(page), "When 1 May\nJoin <https://example.org/go>");
    }

    #[test]
    fn a_link_at_the_end_of_a_long_letter_is_listed_at_its_top() {
        let text =
            format!("Subject: s\n\nhttps://example.org/ {} (see https://example.org/apply).", "word ".repeat(9000));
        assert!(
            rendered(text).starts_with("Id: 7\nSubject: s\nLinks: https://example.org/apply https://example.org/\n")
        );
    }

    #[test]
    fn a_forwarded_letter_is_read_and_an_attachment_is_named() {
        let text = rendered(
            "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nLook\n--b\nContent-Type: message/rfc822\n\n\
             From: a@example.org\nSubject: Inner\n\nInside\n--b\nContent-Type: application/pdf; name=rules.pdf\n\n%PDF\n--b--\n",
        );
        assert!(text.ends_with("rules.pdf\n\nLook\n\nForwarded from <a@example.org>: Inner\nInside"), "{text}");
    }

    #[test]
    fn an_invitation_is_read_however_it_is_attached() {
        let event = "BEGIN:VEVENT\r\nSUMMARY:Review\r\nDTSTART:20270305T093000Z\r\nLOCATION:Room\r\n  7\r\nEND:VEVENT";
        let beside_text = |kind: &str, part: &str| {
            format!("Content-Type: multipart/{kind}; boundary=b\n\n--b\n\nCome\n--b\n{part}\n\n{event}\n--b--\n")
        };
        for letter in [
            beside_text("alternative", "Content-Type: text/calendar; method=REQUEST"),
            beside_text("mixed", "Content-Type: application/octet-stream; name=Invite.ICS"),
            format!("Content-Type: text/calendar\n\n{event}"),
            format!("Content-Type: message/rfc822\n\n{}", beside_text("mixed", "Content-Type: application/ics")),
        ] {
            let text = rendered(letter);
            assert!(text.contains("Event: Review\n  Starts: Fri 2027-03-05 09:30 (UTC)\n  Place: Room 7\n"), "{text}");
        }
    }

    #[test]
    fn neither_deep_nesting_nor_damage_stops_the_reading() {
        assert_eq!(html::to_text(&format!("{}deep", "<div><b>".repeat(50_000))), "deep");
        let whole = "Subject: =?utf-8?B?0LY=?=\nContent-Type: multipart/alternative; boundary=b\n\n--b\n\
                     Content-Type: text/html\n\n<a href='http://example.org/ж'>ж</a>\n--b--\n";
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let mut bytes = whole.as_bytes()[..random.usize(1..whole.len())].to_vec();
            let damaged = random.usize(..bytes.len());
            bytes[damaged] = random.u8(..);
            assert!(rendered(bytes).starts_with("Id: 7\n"));
        }
    }
}
