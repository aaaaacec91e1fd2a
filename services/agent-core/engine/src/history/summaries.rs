//! What a summary stands for, and what the next is made from.

use domain::{
    chat::Message,
    session::{About, Body, Entry},
    text::clip,
};

use super::size::{size, tokens};

pub(super) struct Summary<'a> {
    pub(super) text: &'a str,
    pub(super) keep_from: u64,
    pub(super) request: &'a str,
    /// The one in which it was made.
    pub(super) turn: &'a str,
}

pub(super) fn latest_summary(log: &[Entry]) -> Option<Summary<'_>> {
    log.iter().rev().find_map(|entry| match &entry.body {
        Body::Summary { text, keep_from, request, .. } => {
            Some(Summary { text, keep_from: *keep_from, request, turn: &entry.turn })
        }
        Body::Message { .. } => None,
    })
}

/// The seq from which about `keep` tokens remain, at a person's message or at a step of the running turn.
///
/// That turn began at `first_seq`. It is kept whole unless it is well over `keep`, and its latest step always is.
pub(crate) fn compaction_point(log: &[Entry], keep: u64, first_seq: u64) -> u64 {
    let weight =
        |(message, about): (&Message, &About)| size(std::slice::from_ref(message)) + tokens(about.context.len());
    let own = || log.iter().filter(|entry| entry.seq >= first_seq);
    let is_long = own().filter_map(Entry::message).map(weight).sum::<u64>() > keep * 3 / 2;
    let is_step = |entry: &Entry| entry.message().is_some_and(|(message, _)| !message.calls().is_empty());
    let mut point = own().rfind(|entry| is_long && is_step(entry)).map_or(first_seq, |entry| entry.seq);
    let mut kept = 0;
    for entry in log.iter().rev() {
        let Some((message, about)) = entry.message() else { continue };
        kept += weight((message, about));
        if kept > keep {
            break;
        }
        if matches!(message, Message::User { .. }) || (entry.seq >= first_seq && is_step(entry)) {
            point = point.min(entry.seq);
        }
    }
    point
}

pub(crate) fn has_news_before(log: &[Entry], seq: u64) -> bool {
    news(log, seq).any(|entry| entry.message().is_some())
}

fn news(log: &[Entry], seq: u64) -> impl Iterator<Item = &Entry> {
    let from = latest_summary(log).map_or(0, |summary| summary.keep_from);
    log.iter().filter(move |entry| (from..seq).contains(&entry.seq))
}

/// What `turn` has been asked before `seq`. Empty: all of that turn comes later.
pub(crate) fn request_before(log: &[Entry], seq: u64, turn: &str) -> String {
    let carried = latest_summary(log).filter(|summary| summary.turn == turn).map(|summary| summary.request.to_owned());
    let own = news(log, seq).filter(|entry| entry.turn == turn).filter_map(Entry::message);
    let asked = own.filter(|(message, _)| matches!(message, Message::User { .. }));
    let asked = asked.map(|(message, about)| {
        let pictures =
            if message.images().is_empty() { "" } else { "\n[To see its pictures again, read their files.]" };
        format!("{}\n{}{pictures}", about.context, message.text())
    });
    carried.into_iter().chain(asked).collect::<Vec<_>>().join("\n\n").trim().into()
}

/// The latest summary, and as plain text what has happened since, up to `seq`.
///
/// An earlier turn has said what it found in its answer. The running one has not, so its results are given whole.
pub(crate) fn transcript(log: &[Entry], seq: u64, turn: &str) -> (String, String) {
    let line = |entry: &Entry| {
        let (message, about) = entry.message()?;
        let most = |bytes| if entry.turn == turn { usize::MAX } else { bytes };
        Some(match message {
            Message::User { text, .. } => format!("Person: {}\n{text}\n", clip(&about.context, most(4000))),
            Message::Tool { text, .. } => format!("Tool result: {}\n", clip(text, most(2000))),
            Message::Assistant(reply) => {
                let calls =
                    reply.calls.iter().map(|call| format!("\n(calls {} {})", call.name, clip(&call.arguments, 500)));
                format!("Assistant: {}{}\n", reply.text, calls.collect::<String>())
            }
        })
    };
    (latest_summary(log).map_or("(none)", |summary| summary.text).into(), news(log, seq).filter_map(line).collect())
}
