//! What runs and what waits in each session. It starts nothing: it announces the sessions that have work.

use std::collections::{HashMap, VecDeque};

use domain::{Address, Phrase, Settings, inbound::Wake, memory::Forgotten, phrase, session::SessionKey};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::{
    burst::Piece,
    records::{Actor, Change, Input, Purpose, Recipient, Task, Turn},
    table::{Facts, Table},
};

/// Per session.
const MAX_WAITING: usize = 200;
/// How many sessions may work for one guest at once.
const MAX_GUEST_SESSIONS: usize = 8;

pub(crate) struct Queue {
    /// Only the sessions that have work.
    slots: Mutex<HashMap<SessionKey, Slot>>,
    /// The chat from which a turn or a waiting message was stopped, by its id.
    stops: Table<Address>,
    has_work: mpsc::UnboundedSender<SessionKey>,
    something_came: Notify,
    one_command: bool,
}

#[derive(Default)]
struct Slot {
    unfinished: Option<Turn>,
    waiting: VecDeque<Input>,
    running: Option<Running>,
    announced: bool,
}

struct Running {
    turn: Turn,
    /// Gone once the turn is writing its end.
    stop: Option<CancellationToken>,
}

/// A turn that runs, or work that waits to become one.
pub(crate) struct Stoppable<'a> {
    pub(crate) turn: &'a str,
    pub(crate) session: &'a SessionKey,
    pub(crate) actor: &'a Actor,
    /// Whom a wake answers.
    pub(crate) reader: Option<&'a Recipient>,
}

impl Slot {
    /// Without a turn that is writing its end, and without what only enters the log.
    fn stoppable(&self) -> impl Iterator<Item = Stoppable<'_>> {
        let running = self.running.iter().filter(|running| running.stop.is_some()).map(|running| &running.turn);
        let turns = running.chain(&self.unfinished).map(|Turn { id, session, actor, purpose, .. }| {
            let reader = if let Purpose::Wake { to, .. } = purpose { Some(to) } else { None };
            Stoppable { turn: id, session, actor, reader }
        });
        let waiting = self.waiting.iter().filter(|input| !input.is_aside());
        turns.chain(waiting.map(|Input { id, session, actor, task, .. }| {
            let reader = if let Task::Wake { to, .. } = task { Some(to) } else { None };
            Stoppable { turn: id, session, actor, reader }
        }))
    }
}

/// A turn to begin or to resume.
pub(crate) struct Work {
    pub(crate) turn: Turn,
    /// Its own input, unless it has taken that in already.
    pub(crate) input: Option<Input>,
    pub(crate) stop: CancellationToken,
}

impl Queue {
    /// The receiver gets each session once, until [`Self::next`] has found it empty.
    pub(crate) fn new(facts: &Facts<'_>, one_command: bool) -> (Self, mpsc::UnboundedReceiver<SessionKey>) {
        let (has_work, sessions) = mpsc::unbounded_channel();
        // A stop that cannot be read still stops.
        let stops = facts.table_or("stop", Address::terminal);
        (Self { slots: Mutex::default(), stops, has_work, something_came: Notify::new(), one_command }, sessions)
    }

    /// Takes what the last run of the core left.
    pub(crate) fn restore(&self, turns: Vec<Turn>, inputs: Vec<Input>) {
        let mut slots = self.slots.lock();
        for turn in turns {
            let slot = slots.entry(turn.session.clone()).or_default();
            slot.unfinished = Some(turn);
        }
        for input in inputs {
            slots.entry(input.session.clone()).or_default().waiting.push_back(input);
        }
        if !self.one_command {
            slots.iter_mut().for_each(|(session, slot)| self.announce(session, slot));
        }
    }

    pub(crate) fn push(&self, input: Input) {
        let from_messenger = input.task.message().is_some() && input.actor.chat.channel != domain::address::TERMINAL;
        let can_wait = from_messenger || matches!(input.task, Task::CommandEnded { .. } | Task::Forget { .. });
        let session = input.session.clone();
        let mut slots = self.slots.lock();
        let slot = slots.entry(session.clone()).or_default();
        slot.waiting.push_back(input);
        self.something_came.notify_waiters();
        if !(self.one_command && can_wait) {
            self.announce(&session, slot);
        }
    }

    fn announce(&self, session: &SessionKey, slot: &mut Slot) {
        if !std::mem::replace(&mut slot.announced, true) {
            // The receiver lives as long as the engine.
            let _ = self.has_work.send(session.clone());
        }
    }

    pub(crate) fn next(&self, session: &SessionKey) -> Option<Work> {
        let mut slots = self.slots.lock();
        let slot = slots.get_mut(session)?;
        let Some(turn) = slot.unfinished.take().or_else(|| slot.waiting.front().map(Turn::started_by)) else {
            slots.remove(session);
            return None;
        };
        let input = slot.waiting.iter().position(|input| input.id == turn.id).and_then(|at| slot.waiting.remove(at));
        let stop = CancellationToken::new();
        if self.stops.has(&turn.id) {
            stop.cancel();
        }
        let can_be_stopped = !input.as_ref().is_some_and(Input::is_aside);
        slot.running = Some(Running { turn: turn.clone(), stop: can_be_stopped.then(|| stop.clone()) });
        Some(Work { turn, input, stop })
    }

    /// Whether one more message of the actor's may wait here.
    pub(crate) fn check_room(&self, settings: &Settings, actor: &Actor, session: &SessionKey) -> Result<(), Phrase> {
        if self.waiting_in(session) >= MAX_WAITING {
            return Err(phrase!("too-many-waiting", limit = MAX_WAITING));
        }
        if !actor.is_owner(settings) && self.busy_elsewhere(&actor.person, session) >= MAX_GUEST_SESSIONS {
            return Err(phrase!("too-many-sessions", limit = MAX_GUEST_SESSIONS));
        }
        Ok(())
    }

    /// How many sessions other than this one have work of the person's.
    fn busy_elsewhere(&self, person: &str, session: &SessionKey) -> usize {
        let busy = |slot: &Slot| {
            let running = slot.running.iter().map(|running| &running.turn.actor.person);
            running.chain(slot.waiting.iter().map(|input| &input.actor.person)).any(|own| own == person)
        };
        self.slots.lock().iter().filter(|(key, slot)| busy(slot) && *key != session).count()
    }

    pub(crate) fn waiting_in(&self, session: &SessionKey) -> usize {
        self.slots.lock().get(session).map_or(0, |slot| slot.waiting.len())
    }

    pub(crate) fn running_in(&self, session: &SessionKey) -> Option<String> {
        Some(self.slots.lock().get(session)?.running.as_ref()?.turn.id.clone())
    }

    pub(crate) fn count_running(&self) -> usize {
        self.slots.lock().values().filter(|slot| slot.running.is_some()).count()
    }

    pub(crate) fn count_waiting(&self) -> usize {
        self.slots.lock().values().map(|slot| slot.waiting.len() + usize::from(slot.unfinished.is_some())).sum()
    }

    /// Takes the person's further messages for their running turn, with whatever was sent to them in between.
    pub(crate) fn take_joining(&self, session: &SessionKey, actor: &Actor) -> Vec<Input> {
        let joins = |input: &Input| matches!(input.task, Task::Chat { .. }) && continues(&input.actor, actor);
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(session) else { return Vec::new() };
        // The person's own command, such as /compact, keeps its place among their messages.
        let holds_back =
            |input: &Input| continues(&input.actor, actor) && input.task.message().is_some() && !joins(input);
        let in_reach = slot.waiting.iter().take_while(|input| !holds_back(input));
        let Some((last, _)) = in_reach.enumerate().filter(|(_, input)| joins(input)).last() else { return Vec::new() };
        let later = slot.waiting.split_off(last + 1);
        let (taken, left) =
            slot.waiting.drain(..).partition::<Vec<_>, _>(|i| joins(i) || matches!(i.task, Task::Sent { .. }));
        slot.waiting = left.into_iter().chain(later).collect();
        taken
    }

    /// What has been forgotten since the session's log last took note.
    pub(crate) fn forgotten_in(&self, session: &SessionKey) -> Vec<Forgotten> {
        let entry =
            |input: &Input| if let Task::Forget { entry } = &input.task { Some((**entry).clone()) } else { None };
        self.slots.lock().get(session).into_iter().flat_map(|slot| &slot.waiting).filter_map(entry).collect()
    }

    /// Keeps turns from starting in these sessions until [`Self::reopen`], and drops what only waits to enter their logs.
    /// None: one of them has work.
    pub(crate) fn close(&self, sessions: &[SessionKey]) -> Option<Vec<Change>> {
        let mut slots = self.slots.lock();
        let is_busy = |slot: &Slot| slot.announced || slot.stoppable().next().is_some();
        if sessions.iter().filter_map(|session| slots.get(session)).any(is_busy) {
            return None;
        }
        let closed = |session: &SessionKey| slots.insert(session.clone(), Slot { announced: true, ..Slot::default() });
        let waiting = sessions.iter().filter_map(closed).flat_map(|slot| slot.waiting);
        Some(waiting.map(|input| Change::InputTaken(input.id)).collect())
    }

    pub(crate) fn reopen(&self, sessions: &[SessionKey]) {
        // The receiver lives as long as the engine, and removes a slot that it finds empty.
        sessions.iter().for_each(|session| drop(self.has_work.send(session.clone())));
    }

    /// Takes the messages that a resumed turn had taken on, and had not logged before the crash.
    pub(crate) fn take_promised(&self, turn: &Turn) -> Vec<Input> {
        let is_promised = |input: &Input| {
            input.actor.chat == turn.actor.chat && input.task.message().is_some_and(|it| turn.answers.contains(&it.id))
        };
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(&turn.session) else { return Vec::new() };
        let (taken, left): (Vec<_>, Vec<_>) = slot.waiting.drain(..).partition(is_promised);
        slot.waiting = left.into();
        taken
    }

    /// Takes the person's next message, as soon as there is one, if it follows `last` in a burst. Otherwise it never ends.
    pub(crate) async fn next_piece(&self, session: &SessionKey, actor: &Actor, last: &Piece) -> Input {
        let take = || {
            let mut slots = self.slots.lock();
            let waiting = &mut slots.get_mut(session)?.waiting;
            let is_theirs = |it: &Input| it.actor.sender == actor.sender && it.actor.chat == actor.chat;
            let at = waiting.iter().position(|input| is_theirs(input) && input.task.message().is_some())?;
            last.is_followed_by(&waiting[at].piece()?).then(|| waiting.remove(at))?
        };
        loop {
            let came = self.something_came.notified();
            match take() {
                Some(input) => return input,
                None => came.await,
            }
        }
    }

    /// Stops the work that is `meant`, and returns the ids of its turns. It is journalled, so that a crash cannot
    /// revive them.
    pub(crate) fn stop(&self, from: &Address, meant: impl Fn(&Stoppable<'_>) -> bool) -> (Vec<String>, Vec<Change>) {
        let mut stopped = Vec::new();
        let slots = self.slots.lock();
        for slot in slots.values() {
            let own: Vec<_> = slot.stoppable().filter(&meant).map(|work| work.turn.to_owned()).collect();
            let running = slot.running.iter().filter(|running| own.contains(&running.turn.id));
            running.flat_map(|running| &running.stop).for_each(CancellationToken::cancel);
            stopped.extend(own);
        }
        let changes = stopped.iter().map(|id| self.stops.put(id, from.clone())).collect();
        (stopped, changes)
    }

    /// Takes an input back, if it still waits.
    pub(crate) fn withdraw(&self, id: &str) -> Option<Change> {
        let take = |slot: &mut Slot| slot.waiting.remove(slot.waiting.iter().position(|input| input.id == id)?);
        self.slots.lock().values_mut().find_map(take).map(|input| Change::InputTaken(input.id))
    }

    /// Whether a turn of this wake runs or waits. One that is writing its end counts.
    pub(crate) fn has_wake(&self, source: &str, id: &str) -> bool {
        let is_it = |own: &str, wake: &Wake| own == source && wake.id == id;
        self.slots.lock().values().any(|slot| {
            let mut turns = slot.running.iter().map(|running| &running.turn).chain(&slot.unfinished);
            turns.any(|turn| matches!(&turn.purpose, Purpose::Wake { source, wake, .. } if is_it(source, wake)))
                || slot
                    .waiting
                    .iter()
                    .any(|it| matches!(&it.task, Task::Wake { source, wake, .. } if is_it(source, wake)))
        })
    }

    /// From here on, `/stop` comes too late for the session's running turn.
    pub(crate) fn begin_ending(&self, session: &SessionKey) {
        if let Some(running) = self.slots.lock().get_mut(session).and_then(|slot| slot.running.as_mut()) {
            running.stop = None;
        }
    }

    pub(crate) fn stopped_from(&self, turn: &str) -> Option<Address> {
        self.stops.get(turn)
    }

    pub(crate) fn forget_stop(&self, id: &str) -> Option<Change> {
        self.stops.remove(id)
    }
}

/// Each terminal waits for an answer of its own, so its messages join no turn from elsewhere.
fn continues(next: &Actor, first: &Actor) -> bool {
    let terminal = next.chat.is_terminal() || first.chat.is_terminal();
    next.person == first.person && (next.chat == first.chat || !terminal)
}
