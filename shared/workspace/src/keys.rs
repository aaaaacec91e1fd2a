//! Keeps the values of skills' keys out of what the model is shown.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use domain::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const MARK: &str = "[secret]";
/// A shorter value would be blotted out of unrelated text.
const SHORTEST: usize = 4;
const SHORTEST_ENCODED: usize = 8;
const SHORTEST_BROKEN: usize = 16;
const IN_A_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Each key as it is, and as programs commonly print it. The longest comes first.
#[derive(Clone, Default)]
pub struct Keys(Vec<Vec<u8>>);

impl Keys {
    pub(crate) fn new<'a>(keys: impl IntoIterator<Item = &'a Secret>) -> Self {
        Self::default().with(keys)
    }

    pub(crate) fn with<'a>(&self, keys: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut forms = self.0.clone();
        for key in keys.into_iter().map(|key| key.expose().trim()).filter(|key| key.len() >= SHORTEST) {
            let json = serde_json::json!(key).to_string();
            let json = &json[1..json.len() - 1];
            let in_url = utf8_percent_encode(key, IN_A_URL).to_string();
            let mut encoded = vec![json.into(), json.replace('/', "\\/"), in_url, hex::encode(key)];
            // Within a longer text, such as a Basic header, it may begin at any of three places of a group.
            let groups = (0..3).map(|skipped| &key.as_bytes()[skipped..]).map(|rest| &rest[..rest.len() / 3 * 3]);
            encoded.extend(groups.map(|groups| BASE64_STANDARD_NO_PAD.encode(groups)));
            encoded.retain(|form: &String| form.len() >= SHORTEST_ENCODED);
            forms.extend(encoded.into_iter().chain([key.into()]).map(String::into_bytes));
        }
        forms.sort_by(|one, other| other.len().cmp(&one.len()).then(one.cmp(other)));
        forms.dedup();
        Self(forms)
    }

    pub fn hide(&self, text: String) -> String {
        if self.0.is_empty() {
            return text;
        }
        String::from_utf8_lossy(&self.take(&mut text.into_bytes(), true)).into()
    }

    /// Takes what can be shown from the front of a stream. Until `is_whole`, what may be the start of a key stays.
    pub(crate) fn take(&self, stream: &mut Vec<u8>, is_whole: bool) -> Vec<u8> {
        let mut starts = [false; 256];
        self.0.iter().for_each(|form| starts[usize::from(form[0])] = true);
        let mut shown = Vec::with_capacity(stream.len());
        let mut rest = &stream[..];
        while let Some(at) = rest.iter().position(|byte| starts[usize::from(*byte)]) {
            shown.extend(&rest[..at]);
            rest = &rest[at..];
            let found = |form: &Vec<u8>| compare(form, rest).filter(|end| end.is_some() || !is_whole);
            match self.0.iter().find_map(found) {
                Some(None) => {
                    *stream = rest.into();
                    return shown;
                }
                Some(Some(end)) => {
                    shown.extend(MARK.bytes());
                    rest = &rest[end..];
                }
                None => {
                    shown.push(rest[0]);
                    rest = &rest[1..];
                }
            }
        }
        shown.extend(rest);
        stream.clear();
        shown
    }
}

/// Where `form` ends in `text`, which begins with it, or `Some(None)` if `text` ends first. `base64` and `xxd` break
/// their lines, so a form that is long enough for that may have line breaks in it.
fn compare(form: &[u8], text: &[u8]) -> Option<Option<usize>> {
    let mut at = 0;
    for (place, expected) in form.iter().enumerate() {
        if place > 0 && form.len() >= SHORTEST_BROKEN && !b"\r\n".contains(expected) {
            at += text[at..].iter().take(2).take_while(|byte| b"\r\n".contains(byte)).count();
        }
        match text.get(at) {
            None => return Some(None),
            Some(byte) if byte == expected => at += 1,
            Some(_) => return None,
        }
    }
    Some(Some(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_wherever_the_stream_is_cut() {
        let keys = Keys::new(&["ключ/12345", "ключ/12345-long"].map(Secret::new));
        let text = "a ключ/12345-long, ключ/1 and ключ/12345";
        let mut rng = fastrand::Rng::with_seed(20);
        for _ in 0..300 {
            let mut stream = Vec::new();
            let mut shown = Vec::new();
            for chunk in text.as_bytes().chunks(rng.usize(1..30)) {
                stream.extend(chunk);
                shown.extend(keys.take(&mut stream, false));
            }
            shown.extend(keys.take(&mut stream, true));
            assert_eq!(String::from_utf8(shown).unwrap(), "a [secret], ключ/1 and [secret]");
        }
    }

    #[test]
    fn a_long_key_is_hidden_across_the_lines_of_base64() {
        let key = "0123456789abcdefghijklmnopq".repeat(4);
        let mut wrapped = BASE64_STANDARD_NO_PAD.encode(format!("me:{key}"));
        wrapped.insert(76, '\n');
        assert_eq!(Keys::new([&Secret::new(key)]).hide(wrapped), "bWU6[secret]");
    }

    #[test]
    fn a_key_is_hidden_in_a_url_in_json_and_in_a_basic_header() {
        let key = "tok/en+\"0123456789";
        let keys = Keys::new([&Secret::new(key)]);
        let basic = ["a:", "ab:", "abc:"].map(|user| BASE64_STANDARD_NO_PAD.encode(format!("{user}{key}")));
        for form in basic.into_iter().chain(["tok%2Fen%2B%220123456789".into(), "tok\\/en+\\\"0123456789".into()]) {
            let shown = keys.hide(form.clone());
            assert!(shown.contains(MARK) && shown.len() <= MARK.len() + 12, "{form}: {shown}");
        }
    }
}
