//! What Discord's clients show of a message's content.

use std::sync::LazyLock;

use regex::Regex;

use crate::messenger::Shown;

/// The first that matches at a place wins. Each has the style's name, and captures what it covers.
static RULES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let rules = [
        ("", r"\\([^0-9A-Za-z\s])"),
        ("pre", r"```(?:[\w+-]*\n)?(.+?)\n?```"),
        ("code", r"`` ?(.+?) ?``"),
        ("code", r"`([^`]+)`"),
        ("link", r"\[((?:\\.|[^\]])+)\]\(<(?<url>https?://[^\s>]+)>\)"),
        ("", r"<(https?://[^\s>]+)>"),
        ("bold", r"\*\*((?:\\.|.)+?\*?)\*\*"),
        ("italic", r"\*((?:\\.|\*\*|[^*])+?)\*"),
        ("strike", r"~~((?:\\.|.)+?)~~"),
        ("underline", r"__(.+?)__"),
        ("spoiler", r"\|\|(.+?)\|\|"),
        ("mention", r"<(@[!&]?\d+)>"),
    ];
    rules.map(|(style, pattern)| (style, Regex::new(&format!("(?s)^(?:{pattern})")).unwrap())).into()
});

pub(super) fn show(content: &str) -> Shown {
    let mut shown = Shown::default();
    let unquoted: Vec<_> = content.trim().split('\n').map(|line| line.strip_prefix("> ").unwrap_or(line)).collect();
    read(&unquoted.join("\n"), &mut shown);
    shown
}

fn read(mut rest: &str, shown: &mut Shown) {
    while let Some(first) = rest.chars().next() {
        let rules = RULES.iter().filter(|_| first.is_ascii_punctuation());
        let Some((style, found)) = rules.filter_map(|(style, rule)| Some((*style, rule.captures(rest)?))).next() else {
            shown.text.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        };
        let start = shown.text.len();
        if ["", "pre", "code", "mention"].contains(&style) {
            shown.text += &found[1];
        } else {
            read(&found[1], shown);
        }
        let covered = found.name("url").map_or(&shown.text[start..], |url| url.as_str()).to_owned();
        shown.styles.extend((!style.is_empty()).then(|| (style.into(), covered)));
        rest = &rest[found[0].len()..];
    }
}
