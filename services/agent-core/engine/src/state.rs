//! A turn at work. It outlives the future that drives it, so a stop at any await leaves it whole.

use std::sync::Arc;

use domain::{
    Settings,
    chat::Message,
    memory::Forgotten,
    origin::Origin,
    session::{About, Body, Entry, PromptPart},
    settings::Agent,
};

use crate::{
    burst::Piece,
    crashes::Isolation,
    env::Env,
    error::TurnError,
    exposure::Exposure,
    history,
    ids::fingerprint,
    ports::Said,
    progress::Progress,
    records::{Change, Ending, Input, Turn},
    store::{Durable, Store},
};

pub(crate) struct TurnState {
    turn: Turn,
    /// Inputs that belong to this turn and are not in the log yet.
    held: Vec<Input>,
    /// The latest message that it has taken on.
    last_piece: Option<Piece>,
    pub(crate) progress: Progress,
    /// The step at which compaction last failed.
    compaction_failed_at: Option<u32>,
    told: Vec<Notice>,
    /// The session since its latest summary.
    log: Vec<Entry>,
    /// The log then differs from the journal's, which has yet to take note of that.
    has_forgotten: bool,
    /// Of a delegate: the logs of the turns that wait for it.
    outer_log: Vec<Entry>,
    exposure: Exposure,
    /// Goes on the next entry.
    brought: Origin,
    /// Goes into the next commit.
    unsaved: Vec<Change>,
    isolation: Option<Isolation>,
    /// The turns that wait for this delegate. Its progress is theirs too.
    ancestors: Vec<Turn>,
    /// Of a delegate: the turn that is nobody's delegate.
    root: Option<Box<Turn>>,
    env: Env,
    store: Arc<Store>,
}

/// What may hold at every step of a turn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Notice {
    CompactionFailed,
    MessageCut,
    PicturesLeftOut,
}

impl TurnState {
    /// With an `input`, the turn has yet to write its first entry.
    pub(crate) async fn open(env: Env, store: Arc<Store>, mut turn: Turn, input: Option<Input>) -> Self {
        let mut log = store.take_log(&turn.session).await;
        history::complete_origins(&mut log);
        history::apply_forgetting(&mut log);
        let exposure = Exposure::of(&log, &turn.id);
        turn.origin.add(&exposure.now);
        if input.is_some() {
            turn.first_seq = next_seq(&log);
        }
        Self {
            turn,
            last_piece: input.as_ref().and_then(Input::piece),
            held: Vec::from_iter(input),
            progress: Progress::default(),
            compaction_failed_at: None,
            told: Vec::new(),
            log,
            has_forgotten: false,
            outer_log: Vec::new(),
            exposure,
            brought: Origin::default(),
            unsaved: Vec::new(),
            isolation: None,
            ancestors: Vec::new(),
            root: None,
            env,
            store,
        }
    }

    pub(crate) async fn open_delegate(&self, turn: Turn) -> Self {
        let mut own = Self::open(self.env.clone(), self.store.clone(), turn, None).await;
        own.exposure.request.clone_from(&self.exposure.request);
        own.exposure.summarised.add(&self.exposure.summarised);
        own.exposure.decisions.extend(self.exposure.decisions.iter().cloned());
        Self {
            outer_log: self.whole_log().cloned().collect(),
            progress: self.progress.for_delegate(),
            ancestors: self.ancestors.iter().chain([&self.turn]).cloned().collect(),
            root: Some(Box::new(self.root().clone())),
            ..own
        }
    }

    /// After its last commit.
    pub(crate) fn close(self) {
        if !self.has_forgotten {
            self.store.keep_log(self.turn.session, self.log);
        }
    }

    pub(crate) fn turn(&self) -> &Turn {
        &self.turn
    }

    /// The turn itself, unless it is a delegate.
    pub(crate) fn root(&self) -> &Turn {
        self.root.as_deref().unwrap_or(&self.turn)
    }

    /// The names of the skills whose instructions this turn has been given.
    pub(crate) fn skills_read(&self) -> Vec<String> {
        self.own_entries().filter_map(|entry| entry.message()?.1.skill.clone()).collect()
    }

    pub(crate) fn held(&self) -> &[Input] {
        &self.held
    }

    /// The turn's end will answer these too.
    pub(crate) fn join(&mut self, inputs: Vec<Input>) {
        let ids = inputs.iter().filter_map(|input| Some(input.task.message()?.id.clone()));
        let new: Vec<_> = ids.filter(|id| !self.turn.answers.contains(id)).collect();
        self.turn.answers.extend(new);
        self.last_piece = inputs.iter().rev().find_map(Input::piece).or(self.last_piece.take());
        self.held.extend(inputs);
    }

    pub(crate) fn last_piece(&self) -> Option<&Piece> {
        self.last_piece.as_ref()
    }

    pub(crate) fn note_said(&mut self, Said { text, paths }: Said) {
        self.turn.said.push(fingerprint(&text));
        self.turn.sent_files.extend(paths);
    }

    pub(crate) fn first_held_is_logged(&mut self) {
        self.unsaved.push(Change::InputTaken(self.held.remove(0).id));
    }

    pub(crate) fn release_held(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.held)
    }

    pub(crate) fn count_step(&mut self) {
        self.turn.steps += 1;
    }

    /// Once this is saved, a crash leaves the call's outcome unknown.
    pub(crate) fn begin_effect(&mut self, call: &str) {
        self.turn.call_in_flight = Some(call.into());
        self.turn.sent_files.clear();
    }

    pub(crate) fn end_effect(&mut self) {
        self.turn.call_in_flight = None;
    }

    pub(crate) fn note_prompt(&mut self, parts: Vec<PromptPart>) {
        self.turn.prompt = parts;
    }

    pub(crate) fn note_delegate(&mut self, id: &str) {
        self.turn.delegates.push(id.into());
        self.turn.sent_files.clear();
    }

    pub(crate) fn note_failed_compaction(&mut self) {
        self.compaction_failed_at = Some(self.turn.steps);
    }

    pub(crate) fn steps_since_failed_compaction(&self) -> Option<u32> {
        Some(self.turn.steps - self.compaction_failed_at?)
    }

    /// True once in a turn, and only if somebody is waiting for it.
    pub(crate) fn should_tell(&mut self, notice: Notice) -> bool {
        let is_new = !self.told.contains(&notice) && !self.turn.actor.unattended;
        self.told.extend(is_new.then_some(notice));
        is_new
    }

    pub(crate) fn set_ending(&mut self, ending: Ending) {
        self.turn.ended = Some(ending);
    }

    /// A turn that cannot read one of its own entries might repeat a call that has had its effect.
    pub(crate) fn check_readable(&self) -> Result<(), TurnError> {
        let is_lost = |entry: &Entry| entry.seq >= self.turn.first_seq && entry.turn == Entry::UNREADABLE;
        if self.log.iter().any(is_lost) { Err(TurnError::Internal) } else { Ok(()) }
    }

    pub(crate) fn agent<'a>(&self, settings: &'a Settings) -> Result<&'a Agent, TurnError> {
        settings.agent(&self.turn.actor.agent).ok_or(TurnError::AgentGone)
    }

    pub(crate) fn log(&self) -> &[Entry] {
        &self.log
    }

    /// For a delegate, with what the turns that wait for it have seen.
    pub(crate) fn whole_log(&self) -> impl Iterator<Item = &Entry> {
        self.outer_log.iter().chain(&self.log)
    }

    /// For an answer that another turn has written.
    pub(crate) fn bring_with_answer(&mut self, origin: Origin) {
        self.brought = origin;
    }

    pub(crate) fn exposure(&self) -> &Exposure {
        &self.exposure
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

    /// For this turn's further requests. Returns whether the log held any of it.
    pub(crate) fn forget(&mut self, entry: &Forgotten) -> bool {
        let has_changed = history::forget(&mut self.log, entry, Some(&self.turn.id));
        self.has_forgotten |= has_changed;
        has_changed
    }

    /// Without the retellings that this log lacks, which are other sessions' words.
    pub(crate) fn own_part_of(&self, entry: &Forgotten) -> Forgotten {
        let has = |logged: &Entry, sentence: &str| match &logged.body {
            Body::Summary { text, request, .. } => text.contains(sentence) || request.contains(sentence),
            Body::Message { message, about } => {
                let arguments = message.calls().iter().map(|call| call.arguments.as_str());
                arguments.chain([message.text(), &about.context]).any(|text| text.contains(sentence))
            }
        };
        let mut own = entry.clone();
        own.retellings.retain(|sentence| self.log.iter().any(|logged| has(logged, sentence)));
        own
    }

    pub(crate) fn push_summary(&mut self, text: String, keep_from: u64, request: String) {
        let origin = Some(self.turn.origin.clone());
        self.append(self.turn.id.clone(), Body::Summary { text, keep_from, request, origin });
        self.log.retain(|entry| entry.seq >= keep_from);
    }

    fn append(&mut self, turn: String, mut body: Body) {
        if let Body::Message { about, .. } = &mut body {
            about.origin.get_or_insert_default().add(&std::mem::take(&mut self.brought));
        }
        let entry = Entry { seq: next_seq(&self.log), at: self.env.now(), turn, body };
        self.exposure.take(&entry, &self.turn.id);
        self.turn.origin.clone_from(&self.exposure.now);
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
