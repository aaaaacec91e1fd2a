//! The benchmarks, one subcommand each. They measure the binaries in `LLMAGENT_BIN`, or those beside this one:
//!
//! ```text
//! cargo build --release -p llmagent && cargo run --release -p llmagent-tests --bin bench -- start
//! ```
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a benchmark that cannot run panics")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "the figures are its output")]

mod memory;
mod schedules;
mod start;

use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    Memory(memory::Args),
    Schedules(schedules::Args),
    Start(start::Args),
}

#[tokio::main]
async fn main() {
    match Benchmark::parse() {
        Benchmark::Memory(args) => memory::run(args).await,
        Benchmark::Schedules(args) => schedules::run(args).await,
        Benchmark::Start(args) => start::run(args).await,
    }
}
