//! What a model call takes, however it ends: a stream that breaks or is abandoned is paid for all the same.

use std::time::Duration;

use domain::{
    chat::{Completion, Fault, ModelError, SoFar, Usage},
    quota::Spend,
    settings::Model,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{budget::Reservation, history, records::Change};

/// Reasoning that does not arrive is counted by the time that it takes, at the pace of a fast hosted model.
const THOUGHT_TOKENS_A_SECOND: f64 = 80.0;

pub(super) struct Meter<'a> {
    reservation: Reservation<'a>,
    model: &'a Model,
    /// Our estimate of the prompt, and the most that the reply may take.
    input: u64,
    longest_reply: u64,
    /// None: nothing has arrived.
    seen: Mutex<Option<Seen>>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    bytes: usize,
    reported: Option<Usage>,
    thought: Duration,
    thinks_since: Option<Instant>,
}

impl<'a> Meter<'a> {
    pub(super) fn new(reservation: Reservation<'a>, model: &'a Model, input: u64, wanted_reply: u64) -> Self {
        let longest_reply = reservation.max_output.unwrap_or(wanted_reply);
        Self { reservation, model, input, longest_reply, seen: Mutex::default() }
    }

    pub(super) fn note(&self, so_far: SoFar<'_>) {
        let mut seen = self.seen.lock();
        let thought = seen.unwrap_or_default().thought();
        let thinks_since = so_far.is_thinking.then(Instant::now);
        *seen = Some(Seen { bytes: so_far.written, reported: so_far.usage, thought, thinks_since });
    }

    /// What the call took, whether that is our estimate, and the changes that book it.
    pub(super) fn settle(mut self, outcome: &Result<Completion, ModelError>) -> (Usage, bool, Vec<Change>) {
        let (usage, estimated) = match outcome {
            Ok(Completion { usage: Some(usage), .. }) => (*usage, false),
            // A request that was refused took nothing.
            Err(error) if error.fault != Fault::TimedOut && self.seen.lock().is_none() => (Usage::default(), false),
            _ => (self.estimate(), true),
        };
        (usage, estimated, self.reservation.settle(spend(self.model, &usage)))
    }

    fn estimate(&self) -> Usage {
        let seen = self.seen.lock().unwrap_or_default();
        let reported = seen.reported.filter(|usage| usage.input > 0);
        let usage = reported.unwrap_or(Usage { input: self.input, ..Usage::default() });
        let thought = ((seen.thought().as_secs_f64() * THOUGHT_TOKENS_A_SECOND) as u64).min(self.longest_reply);
        Usage { output: usage.output.max(history::tokens(seen.bytes)).max(thought), ..usage }
    }
}

impl Seen {
    fn thought(self) -> Duration {
        self.thought + self.thinks_since.map(|since| since.elapsed()).unwrap_or_default()
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if self.seen.lock().is_some() {
            self.reservation.taken = spend(self.model, &self.estimate());
        }
    }
}

fn spend(model: &Model, usage: &Usage) -> Spend {
    Spend { tokens: (usage.input + usage.output) as i64, cost: model.cost(usage) }
}
