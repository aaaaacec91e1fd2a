//! Where everything enters: a person's message, a chat command, or a wake.

mod commands;
mod edits;
mod groups;
mod wake;

use std::sync::Arc;

use domain::{
    Phrase, Settings,
    inbound::{Arrival, Inbound, MAX_TEXT_BYTES, WakeKind},
    outbound::DeliveryKind,
    panics, phrase,
    session::SessionKey,
};

use crate::{
    approvals::Approvals,
    budget::Budget,
    catalog::Catalog,
    decisions::Decisions,
    env::Env,
    outbox::Outbox,
    overheard::Overheard,
    people::{Admission, People, session_name},
    ports::{Measure, Memory, Workspaces},
    queue::Queue,
    records::{Actor, Change, Input, Task},
    reminders::Reminders,
    reports::Reports,
    stops::Stops,
    store::{Durable, Store},
    trust::Trust,
};

/// It has no state: what it decides, it commits.
pub(crate) struct Intake {
    pub(crate) env: Env,
    pub(crate) store: Arc<Store>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) people: Arc<People>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) stops: Arc<Stops>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) decisions: Arc<Decisions>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) overheard: Overheard,
    pub(crate) reminders: Reminders,
    pub(crate) reports: Arc<Reports>,
    pub(crate) trust: Arc<Trust>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
    pub(crate) memory: Arc<dyn Memory>,
}

impl Intake {
    pub(crate) async fn admit(&self, source: &str, arrival: Arrival) -> Durable {
        let key = match &arrival {
            Arrival::Message(message) => format!("{source}/{}/{}", message.account, message.id),
            Arrival::Wake(wake) => format!("{source}:{}", wake.id),
        };
        if self.store.journal().has_seen(&key) {
            // The first copy may not be on disk yet, and this one must not be acknowledged before it is.
            return self.store.commit(match &arrival {
                Arrival::Message(_) => None,
                Arrival::Wake(wake) => self.admit_wake_again(source, wake),
            });
        }
        let is_wake = matches!(arrival, Arrival::Wake(_));
        let mut changes = match arrival {
            Arrival::Message(message) => self.admit_message(source, message).await,
            Arrival::Wake(wake) => {
                let is_for_an_owner = wake.to.is_none() && wake.creator.is_none() && wake.kind != WakeKind::Stop;
                let hint = self.outbox.tell_how_to_become_owner(is_for_an_owner && !self.env.one_command);
                hint.into_iter().chain(self.admit_wake(source, wake).await).collect()
            }
        };
        // A stranger's message leaves no trace.
        if is_wake || !changes.is_empty() {
            changes.push(Change::Seen(key));
        }
        self.store.commit(changes)
    }

    async fn admit_message(&self, channel: &str, mut message: Box<Inbound>) -> Vec<Change> {
        let settings = self.env.settings();
        let mut changes = Vec::from_iter(self.people.note_new_group_id(&settings, channel, &message));
        changes.extend(self.people.note_surroundings(&settings, channel, &message));
        let mut actor = self.people.actor(&settings, channel, &message);
        let admission = self.admission(&settings, &actor, &mut message).await;
        self.env.telemetry.record(Measure::Arrived { channel, admitted: admission == Admission::Admitted });
        match admission {
            Admission::Ignored(reason) => tracing::info!(chat = %actor.chat, sender = %actor.sender, reason, "ignored"),
            Admission::NotAddressed => changes.extend(self.overhear(&settings, &actor, &message)),
            Admission::MayPair => changes.extend(self.decisions.ask_about_stranger(&actor)),
            Admission::Admitted if message.is_empty() && !actor.chat.is_terminal() => {
                tracing::debug!(chat = %actor.chat, "an empty message");
            }
            Admission::Admitted if !self.is_news(&actor, &message).await => {
                tracing::debug!(chat = %actor.chat, "an edit with no new words");
                changes.extend(edits::note_wording(&actor, &message));
            }
            Admission::Admitted => {
                let id = message.id.clone();
                changes.extend(self.people.note_sender(&actor, &message));
                changes.extend(edits::note_wording(&actor, &message));
                let dispatched = panics::contain(self.dispatch(&settings, &mut actor, message)).await;
                match dispatched.unwrap_or_else(|| Err(phrase!("internal-error"))) {
                    Ok(more) => changes.extend(more),
                    Err(problem) => changes.push(self.outbox.reply(&actor, DeliveryKind::Failure, problem, &id).into()),
                }
                if !actor.group {
                    changes.extend(self.people.note_visit(&settings, &actor));
                    changes.extend(self.people.learn_name(&actor));
                    changes.extend(self.outbox.heard_from(&actor));
                }
            }
        }
        changes
    }

    /// The error is for the sender.
    async fn dispatch(
        &self,
        settings: &Arc<Settings>,
        actor: &mut Actor,
        message: Box<Inbound>,
    ) -> Result<Vec<Change>, Phrase> {
        let session = self.choose_session(settings, actor, &message)?;
        if message.text.len() > MAX_TEXT_BYTES {
            return Err(phrase!("message-too-long", kib = (MAX_TEXT_BYTES >> 10)));
        }
        if message.is_empty() {
            return Err(phrase!("message-empty"));
        }
        // A program may pass on anybody's words. The API's own `/stop` comes as a button's press does.
        match commands::parse(&message.text).filter(|_| !actor.chat.is_api() || message.mentioned) {
            Some(_) if message.edited => Err(phrase!("edit-is-no-command")),
            Some(command) => self.run_command(settings, actor, &session, command, message).await,
            None => self.enqueue_chat(settings, actor, &session, message, None),
        }
    }

    /// The conversation's current session, unless the terminal names an agent or a session.
    fn choose_session(&self, settings: &Settings, actor: &mut Actor, message: &Inbound) -> Result<SessionKey, Phrase> {
        let may_choose = actor.chat.is_terminal();
        if let Some(agent) = message.agent.as_ref().filter(|_| may_choose) {
            self.people.redirect(settings, actor, agent, "--agent")?;
        }
        match message.session.as_ref().filter(|_| may_choose) {
            Some(name) if actor.chat.is_web() && name.starts_with(SessionKey::ONE_CALL) => Ok(actor.session(name)),
            Some(name) => Ok(actor.session(&session_name(name)?)),
            None => Ok(self.people.current_session(actor)),
        }
    }

    /// The changes that make `task` wait for its session.
    fn enqueue(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
        task: Task,
    ) -> Result<Vec<Change>, Phrase> {
        let reminder = self.check_room(settings, actor, session)?;
        Ok(reminder.into_iter().chain([self.input(actor.clone(), session.clone(), task)]).collect())
    }

    /// Refuses what has no room to wait. Returns a reminder if a question to the person holds the session up.
    fn check_room(&self, settings: &Settings, actor: &Actor, session: &SessionKey) -> Result<Option<Change>, Phrase> {
        self.queue.check_room(settings, actor, session)?;
        Ok(self.queue.running_in(session).and_then(|turn| self.decisions.remind(settings, actor, &turn)))
    }

    fn input(&self, actor: Actor, session: SessionKey, task: Task) -> Change {
        Input::new(actor, session, task, self.env.now(), self.env.telemetry.trace()).into()
    }
}
