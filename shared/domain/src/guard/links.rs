//! Whether a URL stands in a session, and was not put there by a model that may have been misled.

use memchr::memmem::Finder;
use url::{Position, Url};

use super::web_address;
use crate::{
    chat::Message,
    session::{Body, Entry},
};

/// Longer than any address that a site takes.
const MAX_URL_BYTES: usize = 8 << 10;

/// Finds one URL in texts, however its scheme and its letters are written there.
pub struct Link<'a> {
    url: &'a Url,
    /// The part of it that is least likely to stand elsewhere, and that has only one spelling.
    finder: Finder<'static>,
}

impl<'a> Link<'a> {
    pub fn new(url: &'a Url) -> Self {
        let rest = percent_encoding::percent_decode_str(&url[Position::BeforePath..]).decode_utf8_lossy();
        let runs = rest.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= 3);
        let has_digit = |run: &&str| (run.contains(|c: char| c.is_ascii_digit()), run.len());
        // A name in another alphabet has no part that is the same in both of its spellings.
        let host = url.host_str().filter(|host| !host.contains("xn--")).unwrap_or(".");
        Self { url, finder: Finder::new(runs.max_by_key(has_digit).unwrap_or(host)).into_owned() }
    }

    pub fn is_in(&self, text: &str) -> bool {
        let is_edge = |c: char| c.is_whitespace() || "\"<>`«»“”|\\".contains(c);
        let mut looked_until = 0;
        self.finder.find_iter(text.as_bytes()).any(|at| {
            if at < looked_until {
                return false;
            }
            let before = text[..at].rsplit(is_edge).next().unwrap_or_default();
            let after = text[at..].split(is_edge).next().unwrap_or_default();
            looked_until = at + after.len();
            before.len() + after.len() <= MAX_URL_BYTES && self.is_in_word(&text[at - before.len()..looked_until])
        })
    }

    /// Markdown and sentences put signs around a URL, and a URL may hold the same signs.
    fn is_in_word(&self, word: &str) -> bool {
        let word = word.replace("&amp;", "&");
        let after_signs = word.match_indices(['(', '[', '\'', '*', '=', ':']).map(|(at, _)| at + 1);
        [0].into_iter().chain(after_signs).take(8).any(|start| {
            let rest = &word[start..];
            let before_signs = rest.match_indices([')', ']', '\'', ',', ';']).map(|(at, _)| &rest[..at]).take(8);
            let whole = [rest, rest.trim_end_matches(['.', ',', ';', ':', '!', '?', '*', ')'])];
            whole.into_iter().chain(before_signs).filter_map(web_address).any(|found| self.is(&found))
        })
    }

    /// A site's front page counts as standing in each of its addresses, and a page in each link to a part of it.
    fn is(&self, found: &Url) -> bool {
        let end = if self.url.fragment().is_some() { Position::AfterFragment } else { Position::AfterQuery };
        let [own, other] = [self.url, found].map(|url| &url[Position::BeforePath..end]);
        let place = Position::BeforeUsername..Position::AfterPort;
        self.url[place.clone()] == found[place]
            && (own == "/" || own.strip_suffix('/').unwrap_or(own) == other.strip_suffix('/').unwrap_or(other))
    }

    /// The first to write it decides, because a tool may echo what the model gave it. A person's own message counts
    /// in any case. `is_exposed` says whether outside text came before these entries.
    pub fn is_quoted_in<'e>(&self, log: impl IntoIterator<Item = &'e Entry>, mut is_exposed: bool) -> bool {
        // An echo may add the sign that ends its sentence.
        let bare =
            web_address(self.url.as_str().trim_end_matches(|c: char| !c.is_alphanumeric())).filter(|it| it != self.url);
        let bare = bare.as_ref().map(Link::new);
        let mut is_models = false;
        for entry in log {
            is_exposed |= entry.origin().is_some_and(|origin| !origin.is_empty());
            let Body::Message { message, about } = &entry.body else { continue };
            if let Message::Assistant(reply) = message {
                let arguments = reply.calls.iter().map(|call| &call.arguments);
                // JSON has many ways to write one letter.
                let plainly = |text: &String| serde_json::from_str::<serde_json::Value>(text).map(|it| it.to_string());
                let has = |text: &String| {
                    self.is_in(text) || text.contains('\\') && plainly(text).is_ok_and(|it| self.is_in(&it))
                };
                if !is_models && arguments.chain([&reply.text]).any(has) {
                    if !is_exposed {
                        return true;
                    }
                    is_models = true;
                }
                is_models |=
                    is_exposed && bare.iter().any(|bare| reply.calls.iter().any(|call| bare.is_in(&call.arguments)));
            } else if let Some(from) = about.unshaped_from {
                let is_persons = matches!(message, Message::User { .. }) && about.is_request;
                let in_context = || self.is_in(about.context.get(from..).unwrap_or_default());
                if (is_persons || !is_models) && self.is_in(message.text()) || !is_models && in_context() {
                    return true;
                }
            }
            is_models |= about.notes.iter().any(|note| !note.origin.is_empty() && self.is_in(&note.text));
            if !is_models && about.notes.iter().any(|note| self.is_in(&note.text)) {
                return true;
            }
        }
        false
    }
}
