//! End-to-end stories: real binaries and a real NATS, with fakes only for remote services.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a story's helpers fail it by panicking")]

mod agent;
mod backup;
mod browser;
mod channels;
mod chaos;
mod console;
mod containers;
mod faults;
mod guard;
mod layers;
mod limits;
mod logs;
mod mail;
mod manual;
mod mcp;
mod memory;
mod model_clients;
mod network;
mod nix;
mod openclaw;
mod packaging;
mod plugins;
mod quickstart;
mod reference;
mod remote;
mod renaming;
mod schedules;
mod setup;
mod stored;
mod supervisor;
mod telemetry;
mod terminal;
mod watchdog;
mod workspace;
