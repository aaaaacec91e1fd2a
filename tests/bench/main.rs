//! The benchmarks, one subcommand each. They measure the binaries in `LLMAGENT_BIN`, or those beside this one:
//!
//! ```text
//! cargo build --release -p llmagent
//! LLMAGENT_BIN=target/release cargo run -p llmagent-tests --bin bench -- targets
//! ```
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a benchmark that cannot run panics")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "the figures are its output")]

mod chaos;
mod console;
mod everyday;
mod memory;
mod schedules;
mod targets;
mod turns;

use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    Chaos(chaos::Args),
    Console(console::Args),
    Conversation(turns::Conversation),
    Everyday(everyday::Args),
    Memory(memory::Args),
    Schedules(schedules::Args),
    Scale(turns::Scale),
    Requests(turns::Requests),
    Targets(targets::Args),
}

#[tokio::main]
async fn main() {
    match Benchmark::parse() {
        Benchmark::Chaos(args) => chaos::run(args).await,
        Benchmark::Console(args) => console::run(args).await,
        Benchmark::Conversation(args) => turns::conversation(args).await,
        Benchmark::Scale(args) => turns::scale(args).await,
        Benchmark::Everyday(_) => everyday::run().await,
        Benchmark::Memory(args) => memory::run(args).await,
        Benchmark::Schedules(args) => schedules::run(args).await,
        Benchmark::Requests(args) => turns::requests(args).await,
        Benchmark::Targets(args) => targets::run(args).await,
    }
}
