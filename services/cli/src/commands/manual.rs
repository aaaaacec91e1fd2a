//! What is generated from the commands' own definitions: completions, man pages and the reference.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use crate::{Cli, output};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent completions bash > ~/.local/share/bash-completion/completions/llmagent")]
pub(crate) struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

/// Write the man pages, or print the reference as Markdown
#[derive(clap::Args)]
pub(crate) struct Man {
    /// Where the man pages go
    folder: Option<PathBuf>,
}

pub(crate) fn completions(args: Completions) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "llmagent", &mut script);
    output::raw(script)
}

pub(crate) fn man(args: Man) -> anyhow::Result<()> {
    let Some(folder) = args.folder else { return output::raw(reference()) };
    let written = std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

fn reference() -> String {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = String::from(
        "# Commands\n\n\
         This page is generated from `--help`; `LLMAGENT_UPDATE_DOCS=1 tests/run` rewrites it.\n\n\
         Results go to stdout and logs to stderr. The exit status is 0 when done, 1 when failed, 2 for wrong usage.\n\
         A command that needs services uses the running stack, or else [a private one](running.md#commands-with-nothing-running).\n\n\
         | Command | Does |\n|---|---|\n",
    );
    for command in visible(&cli) {
        let name = command.get_name();
        let about = command.get_about().unwrap_or_default();
        page += &format!("| [`{name}`](#llmagent-{name}) | {} |\n", cell(&about.to_string()));
    }
    visible(&cli).for_each(|command| describe(command, "##", &mut page));
    page
}

fn visible(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

fn describe(command: &clap::Command, heading: &str, page: &mut String) {
    let about = command.get_long_about().or(command.get_about()).unwrap_or_default();
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    *page += &format!("\n{heading} {}\n\n{about}\n\n```\n{usage}\n```\n", command.get_bin_name().unwrap_or_default());
    let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set() && argument.get_id() != "help");
    let rows: String = arguments.map(row).collect();
    if !rows.is_empty() {
        *page += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    if let Some(examples) = command.get_after_help() {
        *page += &format!("\n```\n{examples}\n```\n");
    }
    visible(command).for_each(|command| describe(command, "###", page));
}

fn row(argument: &clap::Arg) -> String {
    let mut meaning = argument.get_long_help().or(argument.get_help()).unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        meaning.extend((!values.is_empty()).then(|| format!(": {}", values.join(", "))));
        meaning.extend(argument.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{}` | {} |\n", cell(&argument.to_string()), cell(&meaning))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}
