//! The engine's rules, each on a [`World`].

mod admission;
mod approvals;
mod background;
mod bursts;
mod crashes;
mod damage;
mod delivery;
mod edits;
mod guard;
mod guests;
mod habits;
mod languages;
mod long_work;
mod memory;
mod models;
mod money;
mod people;
mod quoting;
mod repeats;
mod routines;
mod sessions;
mod stops;
mod structure;
mod tools;
mod turns;
mod undelivered;
mod wakes;
mod words;

use domain::event::{Happening, WakeFailure, WakeOutcome};

use crate::testing::World;

/// Every report of a wake's end, the oldest first.
fn wake_ends(world: &World) -> Vec<(WakeOutcome, Option<WakeFailure>)> {
    let end =
        |event| if let Happening::WakeEnded { outcome, failure, .. } = event { Some((outcome, failure)) } else { None };
    world.disk.events().into_iter().filter_map(end).collect()
}

#[track_caller]
fn has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}
