//! `llmagent`: the terminal's commands, and the supervisor behind `up`.

mod archive;
mod commands;
mod doctor;
mod input;
mod output;
mod prompt;
mod provision;
mod stack;
mod supervisor;
mod system_home;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// A self-hosted personal AI agent for your messengers and the terminal.
#[derive(Parser)]
#[command(name = "llmagent", version = env!("LLMAGENT_VERSION"), max_term_width = 100)]
#[command(after_help = "Example:\n  llmagent init && llmagent chat\n\n\
    Everything is kept in LLMAGENT_HOME (default: ~/.llmagent). Exit status: 0 done, 1 failed, 2 wrong usage.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    service::install_crypto();
    output::exit_code(run(cli))
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let home = config::Home::from_env()?;
    if cli.command.acts_on_a_home() {
        system_home::switch_if_meant(&home)?;
    }
    // The supervisor relies on there being one thread: a child is killed when the thread that started it ends.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(cli.command.run(&home));
    // A thread may still be waiting for a line from the terminal.
    runtime.shutdown_background();
    outcome
}
