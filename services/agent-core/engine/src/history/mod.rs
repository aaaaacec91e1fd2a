//! From a session's log to the messages of a request: paired, and within their room.

use std::collections::HashSet;

use domain::{
    chat::{Call, Message, Prompt},
    session::{About, Body, Entry},
    text::clip,
    tool::ToolSpec,
};

use crate::ids::new_id;

const IMAGE_TOKENS: u64 = 1200;
/// Older pictures give way to a mark, because each is uploaded again with every request.
const MAX_IMAGES: usize = 20;
const MESSAGE_OVERHEAD_BYTES: usize = 30;
const LEAST_CLIP_BYTES: usize = 300;
/// A turn ends when the same call has failed this many times.
const MAX_SAME_FAILURES: usize = 3;
const LEFT_OUT: &str = "[Earlier messages are left out here, for lack of room.]";

/// An estimate that holds for English, Russian and JSON with today's tokenisers, with a little to spare.
pub(crate) fn tokens(bytes: usize) -> u64 {
    (bytes as u64 * 2).div_ceil(7)
}

pub(crate) fn bytes(tokens: u64) -> usize {
    (tokens * 7 / 2) as usize
}

pub(crate) fn size(messages: &[Message]) -> u64 {
    let one = |message: &Message| {
        let calls: usize = message.calls().iter().map(|call| call.arguments.len() + call.name.len() + 60).sum();
        tokens(message.text().len() + calls + MESSAGE_OVERHEAD_BYTES) + message.images().len() as u64 * IMAGE_TOKENS
    };
    messages.iter().map(one).sum()
}

pub(crate) fn spec_bytes(spec: &ToolSpec) -> usize {
    const WRAPPING: usize = 70;
    spec.name.len() + spec.description.len() + spec.parameters.to_string().len() + WRAPPING
}

/// What a quota reserves for a prompt: the estimate, and a fifth more.
pub(crate) fn most_tokens(prompt: &Prompt) -> u64 {
    let tools: usize = prompt.tools.iter().map(|tool| spec_bytes(tool)).sum();
    (tokens(prompt.system.len() + tools) + size(&prompt.messages)) * 6 / 5 + 50
}

/// The context's size at the latest reply since the latest summary, as the provider counted it.
pub(crate) fn counted_tokens(log: &[Entry]) -> u64 {
    log.iter().rev().map_while(Entry::message).find_map(|(_, about)| about.tokens).unwrap_or(0)
}

pub(crate) struct View {
    pub(crate) messages: Vec<Message>,
    /// Whether the first message is a summary.
    summarised: bool,
    /// Where the running turn's messages begin.
    current: usize,
}

fn latest_summary(log: &[Entry]) -> Option<(&str, u64)> {
    log.iter().rev().find_map(|entry| match &entry.body {
        Body::Summary { text, keep_from } => Some((text.as_str(), *keep_from)),
        Body::Message { .. } => None,
    })
}

pub(crate) fn project(log: &[Entry], turn: &str, sees_images: bool) -> View {
    let summary = latest_summary(log);
    let mut messages = Vec::from_iter(
        summary.map(|(text, _)| Message::user(format!("[A summary of the conversation so far]\n{text}"))),
    );
    let mut current = None;
    for entry in log.iter().filter(|entry| entry.seq >= summary.map_or(0, |(_, keep_from)| keep_from)) {
        let Some((message, about)) = entry.message() else { continue };
        if entry.turn == turn {
            current.get_or_insert(messages.len());
        }
        let mut message = message.clone();
        if let Message::User { text, .. } = &mut message {
            *text = format!("{}\n{text}", about.context).trim().into();
        }
        messages.push(message);
    }
    let mut room = if sees_images { MAX_IMAGES } else { 0 };
    for message in messages.iter_mut().rev() {
        match room.checked_sub(message.images().len()) {
            Some(left) => room = left,
            None => drop_images(message),
        }
    }
    View { current: current.unwrap_or(messages.len()), summarised: summary.is_some(), messages }
}

fn drop_images(message: &mut Message) {
    if let Message::User { text, images } | Message::Tool { text, images, .. } = message
        && !std::mem::take(images).is_empty()
    {
        *text += "\n[A picture is not shown here.]";
    }
}

/// Gives up, in this order and only as far as needed: older tool results, earlier turns, the newest results, this
/// turn's earlier steps, and the middle of its request. Each loss leaves a mark.
pub(crate) fn fit(View { mut messages, summarised, current }: View, room: u64) -> Vec<Message> {
    let is_result = |message: &Message| matches!(message, Message::Tool { .. });
    let last_step = |messages: &[Message]| messages.iter().rposition(|m| !m.calls().is_empty()).unwrap_or(0);
    let older = last_step(&messages).max(current);
    shorten(&mut messages, older, room, is_result);
    let current = leave_out(&mut messages, usize::from(summarised), current, room);
    shorten(&mut messages, usize::MAX, room, is_result);
    let last = last_step(&messages);
    leave_out(&mut messages, current + 1, last, room);
    shorten(&mut messages, usize::MAX, room, |message| matches!(message, Message::User { .. }));
    repair(messages)
}

/// Clips the chosen messages before `end`, the largest ones to an equal length.
fn shorten(messages: &mut [Message], end: usize, room: u64, chosen: impl Fn(&Message) -> bool) {
    let excess = bytes(size(messages).saturating_sub(room));
    if excess == 0 {
        return;
    }
    let lengths: Vec<_> = messages.iter().take(end).filter(|m| chosen(m)).map(|m| m.text().len()).collect();
    // The mark of a clip takes room too.
    let saved = |cap: usize| lengths.iter().map(|length| length.saturating_sub(cap + 50)).sum::<usize>();
    let mut cap = lengths.iter().copied().max().unwrap_or(0);
    while cap > LEAST_CLIP_BYTES && saved(cap) < excess {
        cap = (cap * 9 / 10).max(LEAST_CLIP_BYTES);
    }
    let enough = saved(cap) >= excess;
    for message in messages.iter_mut().take(end).filter(|message| chosen(message)) {
        if !enough && end != usize::MAX {
            drop_images(message);
        }
        if let Message::User { text, .. } | Message::Tool { text, .. } = message
            && text.len() > cap + 50
        {
            *text = clip(text, cap);
        }
    }
}

/// Replaces as few as will do of the messages in `start..end` with one mark. Returns where `end` is afterwards.
fn leave_out(messages: &mut Vec<Message>, start: usize, end: usize, room: u64) -> usize {
    let mut excess = size(messages).saturating_sub(room);
    if excess == 0 || start >= end {
        return end;
    }
    excess += size(&[Message::user(LEFT_OUT)]);
    let mut cut = start;
    while cut < end && (excess > 0 || matches!(messages[cut], Message::Tool { .. })) {
        excess = excess.saturating_sub(size(&messages[cut..=cut]));
        cut += 1;
    }
    messages.splice(start..cut, [Message::user(LEFT_OUT)]);
    end + 1 - (cut - start)
}

/// Every call is followed at once by its one result, no result stands alone, and a user speaks first.
fn repair(messages: Vec<Message>) -> Vec<Message> {
    let mut repaired = Vec::with_capacity(messages.len());
    let mut messages = messages.into_iter().peekable();
    while let Some(message) = messages.next() {
        if matches!(message, Message::Tool { .. })
            || (message.text().is_empty() && message.calls().is_empty() && message.images().is_empty())
        {
            continue;
        }
        if repaired.is_empty() && matches!(message, Message::Assistant(_)) {
            repaired.push(Message::user("[The conversation begins.]"));
        }
        let ids: Vec<_> = message.calls().iter().map(|call| call.id.clone()).collect();
        repaired.push(message);
        let mut results: Vec<_> =
            std::iter::from_fn(|| messages.next_if(|m| matches!(m, Message::Tool { .. }))).collect();
        for id in ids {
            let own = results.iter().position(|m| matches!(m, Message::Tool { call_id, .. } if *call_id == id));
            let text = "Interrupted; its outcome is unknown.".into();
            repaired.push(own.map_or(Message::Tool { call_id: id, text, images: Vec::new(), failed: true }, |at| {
                results.remove(at)
            }));
        }
    }
    repaired
}

/// Some servers give every call the same id, or none.
pub(crate) fn make_ids_unique(log: &[Entry], calls: &mut [Call]) {
    let earlier = log.iter().filter_map(Entry::message).flat_map(|(message, _)| message.calls());
    let mut taken: HashSet<String> =
        if calls.is_empty() { HashSet::new() } else { earlier.map(|c| c.id.clone()).collect() };
    for call in calls {
        if call.id.is_empty() || !taken.insert(call.id.clone()) {
            call.id = format!("call_{}", new_id());
        }
    }
}

/// The calls of the latest reply that have no result yet, each with a name that is unique within the session.
pub(crate) fn unanswered<'a>(entries: impl DoubleEndedIterator<Item = &'a Entry>) -> Vec<(String, Call)> {
    let mut answered = 0;
    for entry in entries.rev() {
        match entry.message() {
            Some((Message::Tool { .. }, _)) => answered += 1,
            Some((message, _)) => {
                let named = message
                    .calls()
                    .iter()
                    .enumerate()
                    .map(|(index, call)| (format!("{}-{index}", entry.seq), call.clone()));
                return named.skip(answered).collect();
            }
            None => {}
        }
    }
    Vec::new()
}

/// The tool whose very same call keeps failing, with nothing succeeding in between.
pub(crate) fn repeated_failure<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<String> {
    let mut step = 0;
    let mut calls: &[Call] = &[];
    let mut failures: Vec<(usize, &Call)> = Vec::new();
    for (message, _) in entries.filter_map(Entry::message) {
        step += usize::from(!message.calls().is_empty());
        match message {
            Message::Assistant(reply) => calls = &reply.calls,
            Message::Tool { call_id, failed: true, .. } => {
                failures.extend(calls.iter().find(|c| c.id == *call_id).map(|c| (step, c)))
            }
            _ => failures.clear(),
        }
    }
    let (_, last) = failures.last()?;
    let same = failures.iter().filter(|(_, call)| call.name == last.name && call.arguments == last.arguments);
    (same.map(|(step, _)| step).collect::<HashSet<_>>().len() >= MAX_SAME_FAILURES).then(|| last.name.clone())
}

/// The seq from which about `keep` tokens remain. It is at a person's message, and no later than `latest`.
pub(crate) fn compaction_point(log: &[Entry], keep: u64, latest: u64) -> u64 {
    let (mut kept, mut point) = (0, latest);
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

#[cfg(test)]
mod tests;
