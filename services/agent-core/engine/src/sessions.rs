//! One turn at a time in each session, and all sessions at once.

use std::{
    collections::{HashMap, VecDeque},
    panic::AssertUnwindSafe,
};

use chrono::TimeDelta;
use domain::{Settings, Time};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Engine,
    records::{Actor, Change, Input, SessionKey, Task, Turn},
    turn::{self, Start},
};

/// Per session.
pub(crate) const MAX_WAITING: usize = 200;
/// How many sessions may work for one guest at once.
pub(crate) const MAX_GUEST_SESSIONS: usize = 8;
/// An album has no end mark, so its turn starts once no photo has come for this long.
const ALBUM_PAUSE: TimeDelta = TimeDelta::milliseconds(1000);

/// Holds only the sessions that have work.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<SessionKey, Slot>>);

#[derive(Default)]
struct Slot {
    unfinished: Option<Turn>,
    waiting: VecDeque<Input>,
    running: Option<Running>,
    has_runner: bool,
}

struct Running {
    turn: String,
    person: String,
    /// Gone once the turn is writing its end.
    stop: Option<CancellationToken>,
}

impl Sessions {
    pub(crate) fn waiting_in(&self, session: &SessionKey) -> usize {
        self.0.lock().get(session).map_or(0, |slot| slot.waiting.len())
    }

    /// How many sessions other than this one have work of the person's.
    pub(crate) fn busy_elsewhere(&self, person: &str, session: &SessionKey) -> usize {
        let busy = |slot: &Slot| {
            let running = slot.running.iter().map(|running| &running.person);
            running.chain(slot.waiting.iter().map(|input| &input.actor.person)).any(|own| own == person)
        };
        self.0.lock().iter().filter(|(key, slot)| busy(slot) && *key != session).count()
    }

    /// From here on, `/stop` comes too late for the session's running turn.
    pub(crate) fn begin_ending(&self, session: &SessionKey) {
        if let Some(running) = self.0.lock().get_mut(session).and_then(|slot| slot.running.as_mut()) {
            running.stop = None;
        }
    }

    pub(crate) fn running_in(&self, session: &SessionKey) -> Option<String> {
        Some(self.0.lock().get(session)?.running.as_ref()?.turn.clone())
    }

    /// The turns that run, and the inputs that wait.
    pub(crate) fn load(&self) -> (usize, usize) {
        let slots = self.0.lock();
        let waiting = slots.values().map(|slot| slot.waiting.len() + usize::from(slot.unfinished.is_some())).sum();
        (slots.values().filter(|slot| slot.running.is_some()).count(), waiting)
    }

    /// Takes the person's further messages for their running turn, with whatever was sent to them in between.
    pub(crate) fn take_joining(&self, session: &SessionKey, actor: &Actor) -> Vec<Input> {
        let joins = |input: &Input| matches!(input.task, Task::Chat { .. }) && continues(&input.actor, actor);
        let mut slots = self.0.lock();
        let Some(slot) = slots.get_mut(session) else { return Vec::new() };
        // The person's own command, such as /compact, keeps its place among their messages.
        let holds_back =
            |input: &Input| continues(&input.actor, actor) && input.task.message().is_some() && !joins(input);
        let Some(last) =
            slot.waiting.iter().take_while(|input| !holds_back(input)).enumerate().filter(|(_, i)| joins(i)).last()
        else {
            return Vec::new();
        };
        let later = slot.waiting.split_off(last.0 + 1);
        let (taken, left) =
            slot.waiting.drain(..).partition::<Vec<_>, _>(|i| joins(i) || matches!(i.task, Task::Sent { .. }));
        slot.waiting = left.into_iter().chain(later).collect();
        taken
    }

    /// When the album that this person is sending can be taken as complete.
    pub(crate) fn album_ends(&self, session: &SessionKey, held: &[Input]) -> Option<Time> {
        let slots = self.0.lock();
        let waiting = slots.get(session).into_iter().flat_map(|slot| &slot.waiting);
        let parts = held.iter().chain(waiting).filter(|input| input.task.message().is_some_and(|m| m.album.is_some()));
        parts.map(|input| input.at + ALBUM_PAUSE).max()
    }

    pub(crate) fn restore(&self, turns: Vec<Turn>, inputs: Vec<Input>) -> Vec<SessionKey> {
        let mut slots = self.0.lock();
        for turn in turns {
            let slot = slots.entry(turn.session.clone()).or_default();
            slot.unfinished = Some(turn);
        }
        for input in inputs {
            slots.entry(input.session.clone()).or_default().waiting.push_back(input);
        }
        slots.keys().cloned().collect()
    }

    fn next(&self, session: &SessionKey) -> Option<(Start, CancellationToken)> {
        let mut slots = self.0.lock();
        let slot = slots.get_mut(session)?;
        let resumed = slot.unfinished.take().map(|turn| {
            let own = slot.waiting.iter().position(|input| input.id == turn.id).and_then(|at| slot.waiting.remove(at));
            Start::Resume(Box::new(turn), Vec::from_iter(own))
        });
        let Some(start) = resumed.or_else(|| slot.waiting.pop_front().map(|input| Start::Begin(Box::new(input))))
        else {
            slots.remove(session);
            return None;
        };
        let stop = CancellationToken::new();
        let (turn, actor) = start.identity();
        slot.running = Some(Running { turn: turn.into(), person: actor.person.clone(), stop: Some(stop.clone()) });
        Some((start, stop))
    }
}

/// Each terminal waits for an answer of its own, so its messages join no turn from elsewhere.
fn continues(next: &Actor, first: &Actor) -> bool {
    let terminal = next.chat.is_terminal() || first.chat.is_terminal();
    next.person == first.person && (next.chat == first.chat || !terminal)
}

impl Engine {
    pub(crate) fn enqueue(&self, input: Input) {
        let from_messenger = input.task.message().is_some() && !input.actor.chat.is_terminal();
        let session = input.session.clone();
        self.sessions.0.lock().entry(session.clone()).or_default().waiting.push_back(input);
        if !(self.private && from_messenger) {
            self.run_session(session);
        }
    }

    pub(crate) fn run_session(&self, session: SessionKey) {
        let Some(engine) = self.this.upgrade() else { return };
        if std::mem::replace(&mut self.sessions.0.lock().entry(session.clone()).or_default().has_runner, true) {
            return;
        }
        tokio::spawn(async move {
            while let Some((start, stop)) = engine.sessions.next(&session) {
                // A turn reports a panic in its own work. This is for one in its opening or its ending.
                if AssertUnwindSafe(Box::pin(turn::run(&engine, start, stop))).catch_unwind().await.is_err() {
                    tracing::error!(%session, "a turn broke, and is taken up again at the next start");
                }
            }
        });
    }

    /// Stops the conversation's running turns and drops its waiting messages: a guest's own, or for an owner all.
    /// It is journalled, so that a crash cannot revive them. No changes: there was nothing to stop.
    pub(crate) fn stop_turns(&self, settings: &Settings, actor: &Actor, session: &SessionKey) -> Vec<Change> {
        let may_stop = |person: &str| person == actor.person || actor.is_owner(settings);
        // A terminal may work in several sessions at once; in a chat, a turn from before /new is still in view.
        // A job is not: nobody sees it run.
        let concerned = |key: &SessionKey| match actor.chat.is_terminal() {
            true => key == session,
            false => {
                key.conversation == session.conversation
                    && !key.name.starts_with(SessionKey::ONE_OFF)
                    && [&actor.agent, &actor.route.agent].contains(&&key.agent)
            }
        };
        let mut changes = Vec::new();
        for (_, slot) in self.sessions.0.lock().iter().filter(|(key, _)| concerned(key)) {
            let waiting = slot.waiting.iter().filter(|i| i.task.message().is_some() && may_stop(&i.actor.person));
            let running = slot.running.iter().filter(|running| running.stop.is_some() && may_stop(&running.person));
            let ids = waiting.map(|input| &input.id).chain(running.clone().map(|running| &running.turn));
            changes.extend(ids.map(|id| self.facts.stops.put(id, actor.chat.clone())));
            running.flat_map(|running| &running.stop).for_each(CancellationToken::cancel);
        }
        changes
    }
}
