//! Whether the answer of a job, a heartbeat or a plugin's turn is worth sending, and what its next run should know.

use domain::{
    Phrase, Time,
    inbound::{RunResult, Wake, WakeKind},
    phrase,
    text::clip,
};

use crate::silence::remark_beside_silence;

/// A remark this short beside the token of silence is still silence. A longer text is a report, and is not lost.
const MAX_QUIET_CHARS: usize = 300;
/// This much around a message that has been sent is only "here it is".
const MAX_FRAME_CHARS: usize = 60;
const MAX_RESULT_BYTES: usize = 4 << 10;

pub(crate) struct Verdict {
    pub(crate) send: Option<Phrase>,
    /// Only a job has one.
    pub(crate) result: Option<RunResult>,
}

/// `sent` is what the turn has sent its reader on its way.
pub(crate) fn judge(wake: &Wake, answer: &str, has_files: bool, sent: &[String], now: Time) -> Verdict {
    let remark = remark_beside_silence(answer);
    let words = remark.as_deref().unwrap_or(answer).trim();
    let is_quiet = remark.is_some() && words.chars().count() <= MAX_QUIET_CHARS;
    let is_repeat = is_old_alert(wake, words) || sent.iter().any(|sent| adds_nothing(words, sent));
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
    let text = if told.is_empty() && !is_repeat { words.into() } else { told.join("\n\n") };
    let result = RunResult { at: now, text: clip(&text, MAX_RESULT_BYTES), was_sent: !told.is_empty() };
    Verdict { send, result: Some(result).filter(|result| wake.job.is_some() && !result.text.is_empty()) }
}

/// A job may be meant to say the same each time, so only a heartbeat is held to this.
pub(crate) fn is_old_alert(wake: &Wake, words: &str) -> bool {
    let words = plain(&clip(words.trim(), MAX_RESULT_BYTES));
    wake.kind == WakeKind::Heartbeat && wake.earlier.iter().any(|it| it.was_sent && plain(&it.text) == words)
}

fn adds_nothing(words: &str, sent: &str) -> bool {
    let (words, sent) = (plain(words), plain(sent));
    let added = words.chars().count().saturating_sub(sent.chars().count());
    let is_framed = words.contains(&sent) && added <= MAX_FRAME_CHARS.min(sent.chars().count());
    !words.is_empty() && (sent.contains(&words) || is_framed)
}

/// Without what a model varies when it says the same again.
fn plain(text: &str) -> String {
    let text = text.to_lowercase().replace(['*', '_', '`', '#'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(['.', '!']).into()
}
