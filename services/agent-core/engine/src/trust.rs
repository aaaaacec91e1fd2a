//! The destinations that owners have said yes to, and the refusals that they have been told of.

use std::sync::Arc;

use chrono::TimeDelta;
use domain::{
    Phrase, Time,
    guard::{Action, Destination, web_address},
    outbound::DeliveryKind,
    phrase,
    session::SessionKey,
};
use serde::{Deserialize, Serialize};

use crate::{
    env::Env,
    ids::random_code,
    outbox::Outbox,
    ports::Workspaces,
    records::{Change, Turn},
    table::{Facts, Table},
};

/// A job that runs every few minutes tells of the same refusal only this often.
const TOLD_EVERY: TimeDelta = TimeDelta::days(1);
const BUTTON_WORKS_FOR: TimeDelta = TimeDelta::weeks(1);
const MAX_TOLD_OF_ONE_JOB: usize = 5;

pub(crate) struct Trust {
    env: Env,
    outbox: Arc<Outbox>,
    workspaces: Arc<dyn Workspaces>,
    /// By session.
    approved: Table<Vec<Destination>>,
    /// By the code on the button.
    refused: Table<Refused>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Refused {
    job: String,
    about: String,
    destination: Option<Destination>,
    at: Time,
}

impl Trust {
    pub(crate) fn new(env: Env, facts: &Facts<'_>, outbox: Arc<Outbox>, workspaces: Arc<dyn Workspaces>) -> Self {
        Self {
            env,
            outbox,
            workspaces,
            approved: facts.table("approved-destinations"),
            refused: facts.table("refused"),
        }
    }

    pub(crate) fn approved(&self, session: &SessionKey) -> Vec<Destination> {
        self.approved.get(&session.to_string()).unwrap_or_default()
    }

    pub(crate) fn approve(&self, session: &SessionKey, destination: Destination) -> Change {
        let mut all = self.approved(session);
        all.retain(|other| *other != destination);
        all.push(destination);
        self.approved.put(&session.to_string(), all)
    }

    pub(crate) fn forget_session(&self, session: &SessionKey) -> Option<Change> {
        self.approved.remove(&session.to_string())
    }

    /// Writes it into the config. Returns what to tell the owner.
    pub(crate) async fn always(&self, destination: &Destination) -> Result<Phrase, Phrase> {
        let to = destination.to_string();
        let saved = self.workspaces.trust(destination).await;
        saved.map_err(|cause| phrase!("guard-not-saved", to = to, cause = cause.0))?;
        Ok(phrase!("guard-trusted", to = to))
    }

    /// `/trust CODE` or `/trust HOST`
    pub(crate) async fn command(&self, word: &str) -> Result<Phrase, Phrase> {
        let offered = self.refused.get(&word.to_uppercase()).filter(|it| self.env.now() - it.at < BUTTON_WORKS_FOR);
        let named = || web_address(word).as_ref().map(Destination::of);
        let destination = offered.and_then(|it| it.destination).or_else(named).filter(Destination::can_be_trusted);
        self.always(&destination.ok_or_else(|| phrase!("guard-trust-usage"))?).await
    }

    /// Tells the owners what a turn with nobody to ask was refused.
    pub(crate) fn tell_of_refusal(&self, turn: &Turn, action: &Action, question: Phrase) -> Vec<Change> {
        let (at, about) = (self.env.now(), action.about());
        let job = turn.actor.wake.as_ref().map_or(&turn.actor.agent, |wake| &wake.name).clone();
        let mut changes = self.refused.remove_if(|it| at - it.at > BUTTON_WORKS_FOR);
        let told = self.refused.filter(|it| it.job == job && at - it.at < TOLD_EVERY);
        if told.len() >= MAX_TOLD_OF_ONE_JOB || told.iter().any(|(_, it)| it.about == about) {
            return changes;
        }
        let code = random_code(8).to_uppercase();
        let destination = action.destination().filter(Destination::can_be_trusted);
        let how = destination.as_ref().map(|_| phrase!("guard-refused-how", code = code));
        let notice =
            Phrase::join([phrase!("guard-refused", name = job, question = question)].into_iter().chain(how), "\n");
        for mut item in self.outbox.to_owners(&turn.actor.agent, DeliveryKind::Notice, &notice) {
            if destination.is_some() {
                self.outbox.add_button(&mut item, &phrase!("guard-trust-button"), format!("/trust {code}"));
            }
            changes.push(item.into());
        }
        changes.push(self.refused.put(&code, Refused { job, about, destination, at }));
        changes
    }
}
