//! The engine's rules, each on a [`World`](crate::testing::World).

mod admission;
mod approvals;
mod crashes;
mod damage;
mod delivery;
mod languages;
mod models;
mod money;
mod people;
mod sessions;
mod structure;
mod tools;
mod turns;
mod wakes;

#[track_caller]
fn has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}
