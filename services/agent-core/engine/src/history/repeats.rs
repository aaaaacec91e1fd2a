//! Tells a model that is stuck from one that has a reason to call a tool again.

use std::collections::HashMap;

use domain::{
    chat::{Call, Message},
    session::Entry,
    tool::Effect,
};
use serde_json::Value;

/// How often a call may have the same effect.
const MAX_SAME_ACTS: usize = 4;
/// How often a call that only looks or waits may find the same.
const MAX_SAME_LOOKS: usize = 10;
/// The actions with which a tool that can change things only looks.
const LOOKING_ACTIONS: &[&str] = &["list", "log", "poll", "screenshot", "snapshot", "status", "wait"];
/// A number in a line with one of these words names the new thing.
const MAKING_WORDS: &[&str] = &["added", "created", "posted", "queued", "saved", "sent", "submitted"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Looks,
    /// Its arguments say all that it does, as those of a message, a note or a job do.
    Stores,
    /// What it does depends on the state of things, as for a program or a page.
    Acts,
}

/// Whether `next` has been made so often, to the same effect, that it should not be made again.
///
/// A person's message begins the count anew. So does a change that the turn has not made before, but not for a call
/// that stores: a test is worth running after each edit, and a message is not worth sending again.
pub(crate) fn is_repeated_too_often<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    next: &Call,
    effect_of: impl Fn(&str) -> Effect,
) -> bool {
    let made = made_calls(entries);
    let wanted = arguments(next);
    let is_same = |call: &Call| call.name == next.name && arguments(call) == wanted;
    if made.iter().filter(|(call, ..)| is_same(call)).count() < MAX_SAME_ACTS {
        return false;
    }
    let own_kind = kind(effect_of(&next.name), &wanted);
    let mut earlier = Vec::new();
    let mut outcomes = HashMap::<_, usize>::new();
    let mut latest = 0;
    for (call, result, failed) in made {
        let arguments = arguments(call);
        let kind = kind(effect_of(&call.name), &arguments);
        let outcome = (failed, if kind == Kind::Stores { String::new() } else { without_ids(result) });
        if is_same(call) {
            latest = *outcomes.entry(outcome).and_modify(|count| *count += 1).or_insert(1);
        } else if kind != Kind::Looks && own_kind != Kind::Stores && !failed {
            let change = (&call.name, arguments, outcome);
            if !earlier.contains(&change) {
                earlier.push(change);
                outcomes.clear();
                latest = 0;
            }
        }
    }
    latest >= if own_kind == Kind::Looks { MAX_SAME_LOOKS } else { MAX_SAME_ACTS }
}

/// Each call since the person last wrote, with its result and whether it failed.
fn made_calls<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<(&'a Call, &'a str, bool)> {
    let mut calls: &[Call] = &[];
    let mut made = Vec::new();
    for (message, _) in entries.filter_map(Entry::message) {
        match message {
            Message::User { .. } => made.clear(),
            Message::Assistant(reply) => calls = &reply.calls,
            Message::Tool { call_id, text, failed, .. } => {
                made.extend(calls.iter().find(|call| call.id == *call_id).map(|call| (call, text.as_str(), *failed)));
            }
        }
    }
    made
}

/// Without what a model varies to no effect: the order of keys, empty values, case, outer blanks and a job's name.
fn arguments(call: &Call) -> Value {
    let Ok(Value::Object(mut given)) = serde_json::from_str(&call.arguments) else {
        return call.arguments.trim().into();
    };
    if call.name == "cron" && given.get("action").is_some_and(|action| action == "add") {
        given.remove("name");
    }
    let plain = |(key, value): (String, Value)| match value {
        Value::Null => None,
        Value::String(text) => (!text.trim().is_empty()).then(|| (key, text.trim().to_lowercase().into())),
        value => Some((key, value)),
    };
    Value::Object(given.into_iter().filter_map(plain).collect())
}

fn kind(effect: Effect, arguments: &Value) -> Kind {
    let looks = arguments["action"].as_str().is_some_and(|action| LOOKING_ACTIONS.contains(&action));
    let waits = arguments["command"].as_str().is_some_and(|command| words(command).any(|word| word == "sleep"));
    match effect {
        Effect::Idempotent if !looks => Kind::Stores,
        Effect::Unknown if !looks && !waits => Kind::Acts,
        _ => Kind::Looks,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"#-_:".contains(c))
        .map(|word| word.trim_matches(':'))
        .filter(|word| !word.is_empty())
}

/// The words of a result, but for ids and times of day. A count or a percentage stays, since it shows progress.
fn without_ids(result: &str) -> String {
    let mut kept = String::new();
    for line in result.to_lowercase().lines() {
        let names_a_new_thing = words(line).any(|word| MAKING_WORDS.contains(&word));
        let mut before = "";
        for word in words(line) {
            let has_digit = word.contains(|c: char| c.is_ascii_digit());
            let is_code = word.len() >= 8 && word.is_ascii() && word.contains(|c: char| !c.is_ascii_digit());
            let is_labelled = ["id", "uuid"].contains(&before) || before.ends_with("_id") || word.starts_with('#');
            if !(is_labelled || (has_digit && (is_code || names_a_new_thing))) {
                kept.extend([word, " "]);
            }
            before = word;
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_times_make_no_difference_and_progress_does() {
        for (one, other) in [
            ("Created ticket 17.", "Created ticket 18."),
            (r#"{"ok":true,"message_id":5}"#, r#"{"ok":true,"message_id":6}"#),
            ("ok 0b7e51c2-9d1f-4a55-8c0e-3f1a2b4c5d6e", "ok 77aa51c2-0000-4a55-8c0e-3f1a2b4c5d6f"),
            ("order #41 at 10:00:01", "order #42 at 10:00:07"),
            ("ID: qwerty", "ID: asdfgh"),
        ] {
            assert_eq!(without_ids(one), without_ids(other));
        }
        for (one, other) in [("40% done", "60% done"), ("10485760 bytes", "20971520 bytes"), ("pending", "ready")] {
            assert_ne!(without_ids(one), without_ids(other));
        }
    }
}
