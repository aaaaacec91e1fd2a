//! The tool calls in a log.

use std::collections::HashSet;

use domain::{
    chat::{Call, Message},
    session::Entry,
};

use crate::ids::new_id;

/// A turn ends when the same call has failed this many times.
const MAX_SAME_FAILURES: usize = 3;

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
