//! What a summary stands for, and what the next is made from.

use domain::{
    chat::Message,
    session::{About, Body, Entry},
    text::clip,
};

use super::size::{size, tokens};

pub(super) fn latest_summary(log: &[Entry]) -> Option<(&str, u64)> {
    log.iter().rev().find_map(|entry| match &entry.body {
        Body::Summary { text, keep_from } => Some((text.as_str(), *keep_from)),
        Body::Message { .. } => None,
    })
}

/// The seq from which about `keep` tokens remain. It is at a person's message, and no later than `latest`.
pub(crate) fn compaction_point(log: &[Entry], keep: u64, latest: u64) -> u64 {
    let mut kept = 0;
    let mut point = latest;
    for entry in log.iter().rev() {
        let Some((message, about)) = entry.message() else { continue };
        kept += size(std::slice::from_ref(message)) + tokens(about.context.len());
        if kept > keep {
            break;
        }
        if matches!(message, Message::User { .. }) {
            point = point.min(entry.seq);
        }
    }
    point
}

pub(crate) fn has_news_before(log: &[Entry], seq: u64) -> bool {
    let from = latest_summary(log).map_or(0, |(_, keep_from)| keep_from);
    log.iter().any(|entry| (from..seq).contains(&entry.seq) && entry.message().is_some())
}

/// The latest summary, and as plain text what has happened since, up to `seq`.
pub(crate) fn transcript(log: &[Entry], seq: u64) -> (String, String) {
    let (summary, from) = latest_summary(log).unwrap_or(("(none)", 0));
    let line = |(message, about): (&Message, &About)| match message {
        Message::User { text, .. } => format!("Person: {}\n{text}\n", clip(&about.context, 4000)),
        Message::Tool { text, .. } => format!("Tool result: {}\n", clip(text, 2000)),
        Message::Assistant(reply) => {
            let calls =
                reply.calls.iter().map(|call| format!("\n(calls {} {})", call.name, clip(&call.arguments, 500)));
            format!("Assistant: {}{}\n", reply.text, calls.collect::<String>())
        }
    };
    let news = log.iter().filter(|entry| (from..seq).contains(&entry.seq)).filter_map(Entry::message);
    (summary.into(), news.map(line).collect())
}
