//! End-to-end stories: real binaries and a real NATS, with fakes only for remote services.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a story's helpers fail it by panicking")]

mod channels;
mod hands;
mod layers;
mod mcp;
mod memory;
mod model_clients;
mod quickstart;
mod reference;
mod supervisor;
mod telemetry;
mod terminal;
