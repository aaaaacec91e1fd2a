//! The harness, the fakes, the end-to-end stories and the benchmarks.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a harness fails its test by panicking")]

pub mod messenger;
pub mod model;
pub mod telegram;
