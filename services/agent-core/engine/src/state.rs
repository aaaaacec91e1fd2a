//! A turn at work. It outlives the future that drives it, so a stop at any await leaves it whole.

use std::sync::Arc;

use domain::{
    Settings,
    chat::Message,
    session::{About, Body, Entry},
    settings::Agent,
};

use crate::{
    crashes::Isolation,
    env::Env,
    error::TurnError,
    progress::Progress,
    records::{Change, Input, Turn},
    store::{Durable, Store},
};

pub(crate) struct TurnState {
    pub(crate) turn: Turn,
    /// Inputs that belong to this turn and are not in the log yet.
    pub(crate) held: Vec<Input>,
    pub(crate) progress: Progress,
    /// Then it is not tried again in this turn.
    pub(crate) compaction_failed: bool,
    /// The session since its latest summary.
    log: Vec<Entry>,
    /// Goes into the next commit.
    unsaved: Vec<Change>,
    isolation: Option<Isolation>,
    /// The turns that wait for this delegate. Its progress is theirs too.
    ancestors: Vec<Turn>,
    env: Env,
    store: Arc<Store>,
}

impl TurnState {
    /// With an `input`, the turn has yet to write its first entry.
    pub(crate) async fn open(env: Env, store: Arc<Store>, mut turn: Turn, input: Option<Input>) -> Self {
        let log = store.take_log(&turn.session).await;
        if input.is_some() {
            turn.first_seq = next_seq(&log);
        }
        Self {
            turn,
            held: Vec::from_iter(input),
            progress: Progress::default(),
            compaction_failed: false,
            log,
            unsaved: Vec::new(),
            isolation: None,
            ancestors: Vec::new(),
            env,
            store,
        }
    }

    pub(crate) async fn open_delegate(&self, turn: Turn) -> Self {
        Self {
            progress: self.progress.for_delegate(),
            ancestors: self.ancestors.iter().chain([&self.turn]).cloned().collect(),
            ..Self::open(self.env.clone(), self.store.clone(), turn, None).await
        }
    }

    /// After its last commit.
    pub(crate) fn close(self) {
        self.store.keep_log(self.turn.session, self.log);
    }

    pub(crate) fn agent<'a>(&self, settings: &'a Settings) -> Result<&'a Agent, TurnError> {
        settings.agent(&self.turn.actor.agent).ok_or(TurnError::AgentGone)
    }

    pub(crate) fn log(&self) -> &[Entry] {
        &self.log
    }

    pub(crate) fn own_entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.log.iter().filter(|entry| entry.turn == self.turn.id)
    }

    pub(crate) fn push(&mut self, message: Message, about: About) {
        self.append(self.turn.id.clone(), Body::Message { message, about });
    }

    /// For what happened in the session apart from any turn.
    pub(crate) fn push_aside(&mut self, message: Message, about: About) {
        self.append(String::new(), Body::Message { message, about });
    }

    pub(crate) fn push_summary(&mut self, text: String, keep_from: u64) {
        self.append(self.turn.id.clone(), Body::Summary { text, keep_from });
        self.log.retain(|entry| entry.seq >= keep_from);
    }

    fn append(&mut self, turn: String, body: Body) {
        let entry = Entry { seq: next_seq(&self.log), at: self.env.now(), turn, body };
        self.unsaved.push(Change::Entry(self.turn.session.clone(), Box::new(entry.clone())));
        self.log.push(entry);
    }

    /// Adds to the next commit.
    pub(crate) fn stage(&mut self, changes: impl IntoIterator<Item: Into<Change>>) {
        self.unsaved.extend(changes.into_iter().map(Into::into));
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Commits what is staged, and leaves no record of a turn.
    pub(crate) fn save_without_turn(&mut self) -> Durable {
        self.store.commit(std::mem::take(&mut self.unsaved))
    }

    /// Commits what is staged, and the turn as it stands.
    pub(crate) fn save(&mut self) -> Durable {
        self.unsaved.push(Change::Turn(Box::new(self.turn.clone())));
        self.save_without_turn()
    }

    /// Like [`Self::save`], after a step that shows the turn not to be the cause of earlier crashes.
    pub(crate) fn save_progress(&mut self) -> Durable {
        self.turn.crashes = 0;
        self.turn.lone_crashes = 0;
        for suspect in self.ancestors.extract_if(.., |turn| turn.crashes > 0) {
            self.unsaved.push(Change::Turn(Box::new(Turn { crashes: 0, lone_crashes: 0, ..suspect })));
        }
        self.unsaved.extend(self.isolation.take().and_then(Isolation::end));
        self.save()
    }

    pub(crate) fn isolate_until_progress(&mut self, isolation: Isolation) {
        self.isolation = Some(isolation);
    }
}

fn next_seq(log: &[Entry]) -> u64 {
    log.last().map_or(0, |last| last.seq + 1)
}
