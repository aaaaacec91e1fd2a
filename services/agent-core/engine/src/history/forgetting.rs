//! Takes what was forgotten out of a log in memory. The journal keeps the entries as they were written.

use domain::{
    chat::{Call, Message},
    memory::{Fact, Forgotten, Line, MARK, Tie, without},
    session::{About, Body, Entry},
};
use serde_json::Value;

/// Carries out each forgetting that the log records, once.
pub(crate) fn apply_forgetting(log: &mut [Entry]) {
    for at in 0..log.len() {
        if let Body::Message { about, .. } = &mut log[at].body
            && let Some(entry) = about.forgotten.take()
        {
            forget(&mut log[..at], &entry, None);
        }
    }
}

/// Returns whether anything was taken out. A `running` turn keeps its request and its own steps, to go on from.
pub(crate) fn forget(log: &mut [Entry], entry: &Forgotten, running: Option<&str>) -> bool {
    let fact = Fact::new(entry);
    let mut has_changed = false;
    for turn in log.chunk_by_mut(|a, b| a.turn == b.turn && !a.turn.is_empty()) {
        let is_running = running == Some(&turn[0].turn);
        let tie = entry.tie_of(&turn[0].turn, Tie::SameSession);
        let said: Vec<_> = turn.iter().filter_map(persons_words).map(String::from).collect();
        let eraser = Eraser { fact: &fact, id: &entry.id, tie, said };
        let before = turn.to_vec();
        turn.iter_mut().for_each(|entry| eraser.erase_entry(entry, is_running));
        if before != turn {
            has_changed = true;
            turn.iter_mut().filter(|_| !is_running).for_each(drop_reasoning);
        }
    }
    has_changed
}

fn persons_words(entry: &Entry) -> Option<&str> {
    entry.message().filter(|(message, _)| matches!(message, Message::User { .. })).map(|(message, _)| message.text())
}

/// It cannot be read, and may hold the same words.
fn drop_reasoning(entry: &mut Entry) {
    if let Body::Message { message: Message::Assistant(reply), .. } = &mut entry.body {
        reply.reasoning = None;
    }
}

/// For one turn.
struct Eraser<'a> {
    fact: &'a Fact,
    id: &'a str,
    tie: Tie,
    /// The person's messages.
    said: Vec<String>,
}

impl Eraser<'_> {
    fn erase_entry(&self, entry: &mut Entry, is_running: bool) {
        match &mut entry.body {
            Body::Summary { text, request, .. } => {
                for text in [text, request] {
                    *text = without(
                        text,
                        &self.fact.told_in(&[Line { is_persons: false, text }], Tie::SameSession)[0],
                        MARK,
                    );
                }
            }
            Body::Message { message: Message::User { text, .. }, about } => {
                self.erase_context(about);
                if let Some(at) = self.said.iter().position(|said| said == text).filter(|_| !is_running) {
                    *text = without(text, &self.fact.told_in(&self.lines(None), self.tie)[at], MARK);
                }
            }
            Body::Message { message: Message::Tool { text, .. }, .. } => self.erase(text, Tie::SameSession),
            Body::Message { message: Message::Assistant(_), .. } if is_running => {}
            Body::Message { message: Message::Assistant(reply), .. } => {
                self.erase(&mut reply.text, self.tie);
                reply.calls.iter_mut().for_each(|call| self.erase_arguments(call));
            }
        }
    }

    fn erase_context(&self, about: &mut About) {
        // The guard trusts the links from this byte on, so each side is changed by itself.
        let at = about.unshaped_from.filter(|at| about.context.is_char_boundary(*at));
        let mut rest = about.context.split_off(at.unwrap_or(about.context.len()));
        for note in &mut about.notes {
            let old = note.text.clone();
            if note.id == self.id {
                note.text = MARK.into();
            } else {
                self.erase(&mut note.text, Tie::None);
            }
            about.context = about.context.replace(&format!(" {old} ["), &format!(" {} [", note.text));
        }
        self.erase(&mut rest, if self.tie == Tie::Noted { Tie::Noted } else { Tie::SameSession });
        about.unshaped_from = at.map(|_| about.context.len());
        about.context += &rest;
    }

    fn erase_arguments(&self, call: &mut Call) {
        let Ok(given) = serde_json::from_str::<Value>(&call.arguments) else {
            return self.erase(&mut call.arguments, self.tie);
        };
        let mut left = given.clone();
        self.erase_value(&mut left);
        if left != given {
            call.arguments = left.to_string();
        }
    }

    fn erase_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.erase(text, self.tie),
            Value::Array(items) => items.iter_mut().for_each(|item| self.erase_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.erase_value(field)),
            _ => {}
        }
    }

    /// For words that are not the person's own.
    fn erase(&self, text: &mut String, tie: Tie) {
        let told = self.fact.told_in(&self.lines(Some(text)), tie).pop().unwrap_or_default();
        *text = without(text, &told, MARK);
    }

    fn lines<'a>(&'a self, other: Option<&'a str>) -> Vec<Line<'a>> {
        let said = self.said.iter().map(|text| Line { is_persons: true, text });
        said.chain(other.map(|text| Line { is_persons: false, text })).collect()
    }
}
