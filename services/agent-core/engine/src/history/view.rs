//! From a session's log to the messages of a request: paired, and within their room.

use domain::{chat::Message, session::Entry, settings::Model, text::clip};

use super::{
    size::{bytes, size},
    summaries::{Summary, latest_summary},
};

/// Older pictures give way to a mark, because each is uploaded again with every request.
const MAX_IMAGES: usize = 20;
const LEAST_CLIP_BYTES: usize = 300;
const REQUEST_FOLLOWS: &str = "[The request that was being worked on. The summary has the steps so far.]";
const LEFT_OUT: &str = "[Earlier messages are left out here, for lack of room.]";

pub(crate) struct View {
    pub(crate) messages: Vec<Message>,
    /// Whether the first message is a summary.
    summarised: bool,
    /// Where the running turn's messages begin.
    current: usize,
}

impl View {
    /// What the person has said in the running turn.
    pub(crate) fn requests(&self) -> Vec<String> {
        let own = self.messages.iter().skip(self.current.max(usize::from(self.summarised)));
        own.filter(|message| matches!(message, Message::User { .. })).map(|message| message.text().into()).collect()
    }
}

pub(crate) fn most_pictures(model: &Model) -> usize {
    if model.sees_images { MAX_IMAGES } else { 0 }
}

/// Only the newest `pictures` are kept.
pub(crate) fn project(log: &[Entry], turn: &str, pictures: usize) -> View {
    let summary = latest_summary(log);
    let mut messages = Vec::from_iter(summary.as_ref().map(|Summary { text, request, .. }| {
        let request = if request.is_empty() { String::new() } else { format!("\n\n{REQUEST_FOLLOWS}\n{request}") };
        Message::user(format!("[A summary of the conversation so far]\n{text}{request}"))
    }));
    let mut current = summary.as_ref().filter(|it| it.turn == turn && !it.request.is_empty()).map(|_| 0);
    for entry in log.iter().filter(|entry| entry.seq >= summary.as_ref().map_or(0, |summary| summary.keep_from)) {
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
    let mut room = pictures;
    for message in messages.iter_mut().rev() {
        match room.checked_sub(message.images().len()) {
            Some(left) => room = left,
            None => {
                drop_images(message, room);
                room = 0;
            }
        }
    }
    View { current: current.unwrap_or(messages.len()), summarised: summary.is_some(), messages }
}

fn drop_images(message: &mut Message, keep: usize) {
    if let Message::User { text, images } | Message::Tool { text, images, .. } = message
        && images.len() > keep
    {
        images.drain(..images.len() - keep);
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
            drop_images(message, 0);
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
