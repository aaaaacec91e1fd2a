//! Takes a forgotten entry out of the sessions that hold it, and deletes a session.

use std::{collections::HashSet, sync::Arc};

use domain::{
    Address, Phrase,
    event::Happening,
    memory::{Forgotten, Showing},
    session::SessionKey,
    text::head,
};

use crate::{
    background::Commands,
    env::Env,
    outbox::Outbox,
    people::People,
    queue::Queue,
    records::{Change, Input, Task},
    store::Store,
    tidying::TidyTimes,
    trust::Trust,
};

/// A note file's entry is looked for by so much of its first line.
const QUOTE_BYTES: usize = 200;
const RARE_ID_BYTES: usize = 12;

pub struct Erasing {
    pub(crate) env: Env,
    pub(crate) store: Arc<Store>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) people: Arc<People>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) commands: Arc<Commands>,
    pub(crate) trust: Arc<Trust>,
    pub(crate) tidy_times: Arc<TidyTimes>,
}

impl Erasing {
    pub async fn showings(&self, space: &str, ids: &[String]) -> Result<Vec<Showing>, Phrase> {
        // An imported id may be as common as `7`, and is looked for as a recalled note and a result of a search name it.
        let forms = |id: String| match id.len() < RARE_ID_BYTES {
            true => vec![format!(r#""id":"{id}","text""#), format!("[{id}] 2")],
            false => vec![id],
        };
        let texts: Vec<_> = ids.iter().map(|id| as_stored(id)).flat_map(forms).collect();
        let shown = if texts.is_empty() { Vec::new() } else { self.store.journal().mentions(space, &texts).await? };
        Ok(shown.into_iter().map(|(session, turn)| Showing { session: session.to_string(), turn }).collect())
    }

    /// `known` are sessions in which it was told or shown.
    pub async fn withhold(
        &self,
        space: &str,
        entry: Forgotten,
        known: &[String],
        is_in_file: bool,
    ) -> Result<(), Phrase> {
        let journal = self.store.journal();
        let mut sessions = HashSet::new();
        if is_in_file {
            let quote = as_stored(head(entry.text.lines().next().unwrap_or_default(), QUOTE_BYTES));
            sessions.extend(journal.mentions(space, &[quote]).await?.into_iter().map(|(session, _)| session));
        }
        for turn in entry.noted_in.iter().chain(&entry.discussed_in).chain(&entry.shown_in) {
            // A delegate's words come from the turn that it works for.
            for id in [turn.as_str(), turn.split('.').next().unwrap_or_default()] {
                sessions.extend(journal.turn(id).await?.map(|turn| turn.session));
            }
        }
        let all = journal.sessions(None).await?.into_iter().map(|row| row.key);
        sessions.extend(all.filter(|key| known.contains(&key.to_string())));
        sessions.retain(|session| !session.is_one_off() || self.queue.running_in(session).is_some());
        let terminal = Address::terminal();
        let actor = self.people.actor_at(&self.env.settings(), &terminal, &terminal, false);
        let task = Task::Forget { entry: Box::new(entry) };
        let input = |session| Input::new(actor.clone(), session, task.clone(), self.env.now(), None).into();
        self.store.commit(sessions.into_iter().map(input)).await;
        Ok(())
    }

    pub(crate) async fn delete(&self, session: &SessionKey) -> Result<(), Phrase> {
        let journal = self.store.journal();
        let turns: HashSet<_> = journal.turns_of(session).await?.into_iter().collect();
        let both = [session.clone(), session.for_tidying()];
        let busy = "the session has work in hand; wait for its end, or send /stop there";
        let mut changes = self.queue.close(&both).ok_or(busy)?;
        changes.extend(self.commands.stop(|command| command.session == *session));
        changes.extend(self.outbox.withdraw(|_, cause| turns.iter().any(|turn| cause.is_of(turn))));
        changes.extend(self.trust.forget_session(session));
        changes.extend(self.tidy_times.forget_session(session));
        changes.push(Change::SessionDeleted(session.clone()));
        changes.push(Change::Event(self.env.now(), Happening::SessionDeleted { session: session.to_string() }));
        self.store.commit(changes).await;
        self.queue.reopen(&both);
        Ok(())
    }
}

/// As it stands within a string of JSON.
fn as_stored(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
