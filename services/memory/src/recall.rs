//! The few notes that ride on a message. Every turn waits for this, so it reads little and writes nothing.

use domain::tool::{Note, Scope};

use crate::{
    Memory,
    audience::Readable,
    embedder::Waiter,
    search::{Effort, Found},
    store::{Entry, Kind},
};

const MAX_NOTES: usize = 5;
const NOTE_BYTES: usize = 700;
/// About 500 tokens, in Russian or in English.
const BUDGET_BYTES: usize = 2000;
/// A session's latest lines are in the prompt. Earlier ones may have been compacted away.
const LINES_IN_VIEW: i64 = 20;
/// The core drops those that are still in the prompt, so they must not crowd out the rest.
const MAX_FROM_SESSION: usize = 2;
/// Something is nearest to any message, so few are taken on that ground alone.
const MAX_BY_MEANING: usize = 3;
const EFFORT: Effort = Effort { meaning: Some(Waiter::Message), ..Effort::QUICK };

impl Memory {
    pub(crate) async fn recall(&self, scope: &Scope, message: &str) -> anyhow::Result<Vec<Note>> {
        let plan = self.plan(message);
        if !plan.has_subject {
            return Ok(Vec::new());
        }
        let mut found = self.find(&Readable::of_turn(scope, &self.config()), &plan, EFFORT).await?;
        found.retain(|found| !found.entry.is_in_profile() && !only_asks(&found.entry));
        let in_session = |found: &Found| found.entry.kind.is_conversation() && found.entry.session == scope.session;
        if found.iter().any(in_session) {
            let out_of_view = self.store.place_from_end(&scope.session, LINES_IN_VIEW).await?;
            let mut room = 0..MAX_FROM_SESSION;
            found.retain(|found| {
                !in_session(found) || (Some(found.entry.place) <= out_of_view && room.next().is_some())
            });
        }
        let mut room = 0..MAX_BY_MEANING;
        found.retain(|found| has_enough_words(found, plan.terms.len()) || (found.is_near && room.next().is_some()));
        let floor = found.first().map_or(0.0, |best| best.score * 0.4);
        let mut notes = Vec::<Note>::new();
        let mut room = BUDGET_BYTES;
        for Found { entry, .. } in found.iter().take_while(|found| found.score >= floor) {
            let text = plan.excerpt(&entry.text, NOTE_BYTES);
            if notes.len() < MAX_NOTES && text.len() <= room && !notes.iter().any(|note| note.text.contains(text)) {
                room -= text.len();
                notes.push(Note {
                    id: entry.id.clone(),
                    text: text.into(),
                    at: Some(entry.at()),
                    source: entry.origin(),
                    origin: entry.outside(),
                });
            }
        }
        Ok(notes)
    }
}

fn only_asks(entry: &Entry) -> bool {
    entry.kind == Kind::Said && entry.text.ends_with('?') && !entry.text.contains(['.', '!', '\n'])
}

/// One shared word is chance, unless the message is about little else. The longer the message, the more it takes.
fn has_enough_words(Found { entry, matched, rare, .. }: &Found, terms: usize) -> bool {
    let needed = match terms {
        0..=2 => 1,
        3 if !entry.kind.is_conversation() => 1,
        3..=12 => 2,
        _ => 3,
    };
    *matched >= needed && (*rare > 0 || *matched == terms)
}
