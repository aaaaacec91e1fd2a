//! The values that came from the vault, and how they are found again in whatever a page shows.

use std::{fmt::Write, ops::Range, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use domain::Secret;
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
use service::ToolError;
use tokio::time::Instant;

pub(crate) const MARK: &str = "[secret]";
const MAX_CHARS: usize = 1000;
/// After this a one-time code is just a number, which a page may show for other reasons.
const CODE_LIFE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Secrets(Mutex<Vec<Known>>);

struct Known {
    value: Secret,
    pattern: Regex,
    until: Option<Instant>,
}

impl Secrets {
    /// Must succeed before the value goes to a page.
    pub(crate) fn learn(&self, value: &Secret, one_time: bool) -> Result<(), ToolError> {
        let usable = !value.expose().trim().is_empty() && value.expose().chars().count() <= MAX_CHARS;
        // The error would quote the pattern.
        let pattern = usable.then(|| pattern(value.expose()).ok()).flatten();
        let unusable = || ToolError(format!("The entry's password is empty, or longer than {MAX_CHARS} characters."));
        let pattern = pattern.ok_or_else(unusable)?;
        let now = Instant::now();
        let mut known = self.0.lock();
        known.retain(|known| known.value != *value && known.until.is_none_or(|until| until > now));
        known.push(Known { value: value.clone(), pattern, until: one_time.then(|| now + CODE_LIFE) });
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Where secrets stand in `text`, by start. They may overlap.
    pub(crate) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.0.lock();
        let live = known.iter().filter(|known| known.until.is_none_or(|until| until > Instant::now()));
        let mut found: Vec<_> = live.flat_map(|known| known.pattern.find_iter(text)).map(|m| m.range()).collect();
        found.sort_by_key(|range| range.start);
        found
    }

    /// Text is scrubbed before it is shortened, or the start of a secret would get through.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let mut clean = String::new();
        let mut done = 0;
        for range in self.find(text) {
            if range.start >= done {
                clean.extend([&text[done..range.start], MARK]);
            }
            done = done.max(range.end);
        }
        clean + &text[done..]
    }

    /// Scrubbed, on one line of at most `chars` characters.
    pub(crate) fn brief(&self, text: &str, chars: usize) -> String {
        domain::text::shorten(&self.scrub(text), chars)
    }
}

/// A shorter piece of Base64 would be found by chance.
const MIN_ENCODED_CHARS: usize = 7;

/// Matches in any case, spaced out, escaped for a URL, JSON or HTML, and in Base64.
fn pattern(value: &str) -> Result<Regex, regex::Error> {
    let spellings = |c: char| {
        let plain = c.to_string();
        let code = u32::from(c);
        let percent = plain.bytes().fold(String::new(), |mut all, byte| {
            write!(all, "%(?:25)?{byte:02x}").ok();
            all
        });
        let special = match c {
            ' ' => r"|\+|\s*",
            '&' => "|&amp;",
            '<' => "|&lt;",
            '>' => "|&gt;",
            '"' => "|&quot;",
            _ => "",
        };
        format!(r"(?:{percent}|\\u{code:04x}|&#0*{code};|&#x0*{code:x};{special}|\\?{})", regex::escape(&plain))
    };
    let spelled = value.chars().map(spellings).collect::<Vec<_>>().join(r"[\s\u{200b}\u{ad}]*");
    // Inside a longer text, such as `user:password`, it starts at any of three offsets and shares its end characters.
    let within = (0..3).filter_map(|offset: usize| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let own = encoded.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3)?;
        (own.len() >= MIN_ENCODED_CHARS).then(|| own.to_owned())
    });
    let encoded = [STANDARD_NO_PAD.encode(value)].into_iter().chain(within);
    let encoded = encoded.map(|text| regex::escape(&text)).collect::<Vec<_>>().join("|");
    RegexBuilder::new(&format!("{spelled}|{encoded}")).case_insensitive(true).size_limit(64 << 20).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(values: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        values.iter().for_each(|value| secrets.learn(&Secret::new(*value), false).unwrap());
        secrets
    }

    #[test]
    fn a_password_is_found_however_a_page_spells_it() {
        let mut rng = fastrand::Rng::with_seed(9);
        let alphabet = Vec::from_iter("abZ09жЁ&\"\\+%.*( <".chars());
        for _ in 0..12 {
            let middle: String = (0..rng.usize(6..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let password = format!("p{middle}q");
            let secrets = knowing(&[&password]);
            let spellings = [
                password.clone(),
                password.to_uppercase(),
                password.chars().map(String::from).collect::<Vec<_>>().join("\n "),
                url::form_urlencoded::byte_serialize(password.as_bytes()).collect(),
                serde_json::to_string(&password).unwrap().trim_matches('"').into(),
                password.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
                STANDARD_NO_PAD.encode(&password),
            ];
            for spelling in spellings {
                assert_eq!(secrets.scrub(&format!("Пароль: {spelling}!")), "Пароль: [secret]!", "{spelling}");
            }
            for user in ["a", "an", "ann"] {
                let token = STANDARD_NO_PAD.encode(format!("{user}:{password}:1"));
                assert!(secrets.scrub(&token).contains("[secret]"), "{token}");
            }
        }
    }

    #[test]
    fn overlapping_secrets_and_a_cut_leave_nothing_behind() {
        let secrets = knowing(&["winter-2026", "2026-spring"]);
        assert_eq!(secrets.scrub("a winter-2026-spring b"), "a [secret] b");
        assert_eq!(secrets.brief("is winter-2026", 8), "is [sec…");
        assert!(secrets.learn(&Secret::new(" "), false).is_err());
    }
}
