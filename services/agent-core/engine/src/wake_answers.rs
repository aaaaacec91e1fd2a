//! Whether the answer of a job, a heartbeat or a plugin's turn is worth sending, and what its next run should know.

use std::ops::Range;

use domain::{
    Phrase, Time,
    inbound::{RunResult, Wake, WakeKind},
    phrase,
    text::clip,
};

use crate::silence::remark_beside_silence;

/// A remark this short beside the token of silence is still silence. A longer text is a report, and is not lost.
const MAX_QUIET_CHARS: usize = 300;
const MAX_RESULT_BYTES: usize = 4 << 10;

pub(crate) struct Verdict {
    pub(crate) send: Option<Phrase>,
    /// Only a job has one.
    pub(crate) result: Option<RunResult>,
}

/// `written` is what the turn has given the `message` tool, and `sent` the part of it that has gone to its reader.
pub(crate) fn judge(
    wake: &Wake,
    answer: &str,
    has_files: bool,
    (written, sent): (&[String], &[String]),
    now: Time,
) -> Verdict {
    let remark = remark_beside_silence(answer);
    let whole = remark.as_deref().unwrap_or(answer).trim();
    let rest = sent.iter().fold(whole.to_owned(), |rest, sent| without(&rest, sent));
    let words = rest.as_str();
    let is_quiet = remark.is_some() && words.chars().count() <= MAX_QUIET_CHARS;
    let is_repeat = is_old_alert(wake, words) || (words.is_empty() && !whole.is_empty());
    let is_news = !wake.silent && !is_quiet && !is_repeat;
    let always_reports = wake.kind == WakeKind::Heartbeat && !wake.quiet && sent.is_empty();
    let send = match () {
        () if wake.silent => None,
        () if is_news => Some(Phrase::by_model(words)),
        () if has_files => Some(Phrase::by_model(if is_repeat { "" } else { words })),
        () if !always_reports => None,
        () if !is_repeat && !words.is_empty() => Some(Phrase::by_model(words)),
        // What it has reported may still be wrong.
        () if wake.earlier.iter().any(|result| result.was_sent) => Some(phrase!("nothing-new")),
        () => Some(phrase!("all-is-well")),
    };
    let told: Vec<_> = sent.iter().map(String::as_str).chain(is_news.then_some(words)).collect();
    // An alert that still stands is kept with the new one, or the next beat would take it for news.
    let standing = written.iter().map(String::as_str).chain([words]).filter(|words| is_old_alert(wake, words));
    let text = match told.is_empty() {
        true => (if is_repeat { "" } else { words }).into(),
        false => told.iter().copied().chain(standing).collect::<Vec<_>>().join("\n\n"),
    };
    let result =
        RunResult { at: now, text: clip(&text, MAX_RESULT_BYTES), was_sent: !told.is_empty(), ..RunResult::default() };
    Verdict { send, result: Some(result).filter(|result| wake.job.is_some() && !result.text.is_empty()) }
}

/// Only the latest report counts: a server that is down again, after "it is back", is news. A job may be meant to say
/// the same each time, so only a heartbeat is held to this.
pub(crate) fn is_old_alert(wake: &Wake, words: &str) -> bool {
    let paragraphs = |text: &str| text.split("\n\n").map(plain).filter(|it| !it.is_empty()).collect::<Vec<_>>();
    let latest =
        wake.earlier.iter().filter(|it| it.was_sent && wake.kind == WakeKind::Heartbeat).max_by_key(|it| it.at);
    let (told, new) = (latest.map(|it| paragraphs(&it.text)), paragraphs(&clip(words.trim(), MAX_RESULT_BYTES)));
    !new.is_empty()
        && told.is_some_and(|told| new.iter().all(|it| told.contains(it)) || new.join(" ") == told.join(" "))
}

/// The answer without the sentences that repeat a sent message, and without the line that leads in to them.
fn without(answer: &str, sent: &str) -> String {
    if plain(sent).contains(&plain(answer)) {
        return String::new();
    }
    let (own, sent) = (words_of(answer), words_of(sent));
    let ends_sentence = |before: &str| before.trim_end_matches([' ', '*', '_']).ends_with(['.', '!', '?', ':', '\n']);
    let repeated = own.windows(sent.len().max(1)).find_map(|words| {
        let (before, after) = (&answer[..words[0].1.start], &answer[words[words.len() - 1].1.end..]);
        let is_whole = (plain(before).is_empty() || ends_sentence(before.trim_end_matches(['#', ' '])))
            && (after.trim().is_empty() || ends_sentence(&answer[..answer.len() - after.len()]));
        (is_whole && words.iter().map(|it| &it.0).eq(sent.iter().map(|it| &it.0))).then_some((before, after))
    });
    let Some((before, after)) = repeated else { return answer.into() };
    let before = before.trim_end_matches(|letter: char| letter == '#' || letter.is_whitespace());
    let before = if plain(before).ends_with(':') { before.rsplit_once('\n').map_or("", |it| it.0) } else { before };
    format!("{}\n\n{}", before.trim(), after.trim()).trim().into()
}

/// Each in its plain form, with its place, which takes in the blank after it.
fn words_of(text: &str) -> Vec<(String, Range<usize>)> {
    let mut end = 0;
    let words = text.split_inclusive(char::is_whitespace).map(|word| {
        end += word.len();
        (plain(word), end - word.len()..end)
    });
    words.filter(|(word, _)| !word.is_empty()).collect()
}

/// Without what a model varies when it says the same again.
fn plain(text: &str) -> String {
    let text = text.to_lowercase().replace(['*', '_', '`', '#'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(['.', '!']).into()
}
