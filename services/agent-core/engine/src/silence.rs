//! The words with which a model says that it has nothing to say.

pub(crate) const NO_REPLY: &str = "NO_REPLY";
const TOKENS: [&str; 2] = [NO_REPLY, "HEARTBEAT_OK"];

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*`_.!:\"'[]()".contains(c)
}

/// Whether a silence token stands at either end of the text, and the text without it.
fn without_silence(text: &str) -> (bool, &str) {
    let rest = TOKENS.iter().find_map(|token| {
        let after = text
            .trim_start_matches(is_decoration)
            .strip_prefix(token)
            .map(|rest| rest.trim_start_matches(is_decoration));
        let before = || {
            text.trim_end_matches(is_decoration)
                .strip_suffix(token)
                .map(|rest| rest.trim_end_matches(['*', '`', '[', '(']))
        };
        after.or_else(before)
    });
    (rest.is_some(), rest.unwrap_or(text).trim())
}

/// What stands beside a token that is at either end of the text, or on a line of its own. None: there is no such token.
pub(crate) fn remark_beside_silence(text: &str) -> Option<String> {
    if text.lines().any(is_silence) {
        return Some(text.lines().filter(|line| !is_silence(line)).collect::<Vec<_>>().join("\n").trim().into());
    }
    let (has_token, rest) = without_silence(text);
    has_token.then(|| rest.into())
}

pub(crate) fn is_silence(text: &str) -> bool {
    without_silence(text) == (true, "")
}

pub(crate) fn may_become_silence(text: &str) -> bool {
    TOKENS.iter().any(|token| token.starts_with(text.trim_matches(is_decoration)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_counts_at_either_end_and_not_in_the_middle() {
        assert!(is_silence("**HEARTBEAT_OK**."));
        assert_eq!(without_silence("All quiet. HEARTBEAT_OK"), (true, "All quiet."));
        assert_eq!(without_silence("Say HEARTBEAT_OK later"), (false, "Say HEARTBEAT_OK later"));
    }
}
