//! `llmagent chat`

use std::{io::IsTerminal, path::Path};

use anyhow::Context;
use config::Home;
use domain::inbound::Attachment;
use futures::future::try_join_all;
use rustyline::{
    Editor, ExternalPrinter, Helper, completion::Completer, error::ReadlineError, highlight::Highlighter, hint::Hinter,
    history::FileHistory, validate::Validator,
};

use crate::{
    input,
    output::{self, Failed},
    stack::Stack,
    terminal::{self, Heard, Link, Options, Outcome, Screen, Upload},
};

const HISTORY_LINES: usize = 1000;

/// Talk with the agent
///
/// Ctrl-C stops the current turn, and Ctrl-D or /exit leaves. /help lists the chat commands, and Tab completes them.
/// Reminders for the terminal show here. Files of --file, or of /attach FILE, go with the next message. From a pipe,
/// each line is one message.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent chat --agent family --session holiday")]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let uploads: Vec<_> = args.options.files.iter().map(|path| Upload::read(path)).collect::<Result<_, _>>()?;
    let stack = Stack::reach_with_tools(home).await?;
    let mut attachments = try_join_all(uploads.into_iter().map(|upload| upload.store(&stack.bus))).await?;
    let mut link = Link::open(&stack, home, &args.options).await?;
    link.serve_everyone().await?;

    let attended = std::io::stdin().is_terminal();
    let history = home.state(bus::names::CLI).join("history");
    let settings = rustyline::Config::builder().max_history_size(HISTORY_LINES)?.history_ignore_space(true).build();
    let mut editor = Editor::<Commands, FileHistory>::with_config(settings)?;
    editor.set_helper(Some(Commands));
    let mut above_prompt = editor.create_external_printer().ok();
    if attended {
        // There is none at first.
        let _ = editor.load_history(&history);
        output::remark("/help lists the commands. Ctrl-C stops an answer, and Ctrl-D leaves.");
    }
    let mut screen = Screen::new(true);
    let mut all_answered = true;
    loop {
        let typing =
            tokio::task::spawn_blocking(move || (if attended { edit(&mut editor) } else { input::line() }, editor));
        let typed;
        (typed, editor) = listen_during(typing, &mut link, &mut above_prompt).await??;
        let Some(line) = typed? else { break };
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            _ => {}
        }
        if attended && let Err(error) = editor.add_history_entry(&line).and_then(|_| editor.append_history(&history)) {
            output::remark(format!("warning: cannot save the history: {error}"));
        }
        let outcome = match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
            ("/attach", path) => attach(&stack, path.trim(), &mut attachments).await,
            _ => terminal::exchange(&mut link, &mut screen, line.trim(), std::mem::take(&mut attachments)).await,
        };
        match outcome {
            Err(error) if attended => output::remark(format!("error: {error:#}")),
            outcome => all_answered &= outcome? == Outcome::Answered,
        }
    }
    if attended || all_answered { Ok(()) } else { Err(Failed.into()) }
}

/// `typed` may be quoted or escaped, as a terminal writes a file that is dropped on it.
async fn attach(stack: &Stack, typed: &str, attachments: &mut Vec<Attachment>) -> anyhow::Result<Outcome> {
    anyhow::ensure!(!typed.is_empty(), "write /attach FILE");
    let unquoted = shell_words::split(typed)
        .ok()
        .filter(|_| !Path::new(typed).exists())
        .and_then(|words| <[_; 1]>::try_from(words).ok());
    let path = unquoted.map_or(typed.into(), |[path]| path);
    let in_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let attachment = Upload::read(&in_home.unwrap_or(path.into()))?.store(&stack.bus).await?;
    output::remark(format!("{} goes with your next message.", attachment.name));
    attachments.push(attachment);
    Ok(Outcome::Answered)
}

/// A line from the terminal, or `None` at Ctrl-D. Ctrl-C gives an empty one.
fn edit(editor: &mut Editor<Commands, FileHistory>) -> anyhow::Result<Option<String>> {
    match editor.readline("> ") {
        Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
        Err(ReadlineError::Eof) => Ok(None),
        typed => Ok(Some(domain::text::tidy(&typed.context("cannot read the input")?))),
    }
}

/// Shows what arrives while the user types.
async fn listen_during<T>(
    typing: impl Future<Output = T>,
    link: &mut Link<'_>,
    above_prompt: &mut Option<impl ExternalPrinter>,
) -> anyhow::Result<T> {
    let mut typing = std::pin::pin!(typing);
    loop {
        let heard = tokio::select! {
            typed = &mut typing => return Ok(typed),
            heard = link.next() => heard?,
            // On a terminal the editor takes Ctrl-C as a key.
            _ = tokio::signal::ctrl_c(), if !std::io::stdin().is_terminal() => anyhow::bail!("interrupted"),
        };
        let Heard::Delivery(received) = heard else { continue };
        let delivery = &received.delivery;
        let lines = [delivery.text.clone()].into_iter().chain(link.save_files(delivery).await);
        let lines: Vec<_> = lines.chain(Screen::buttons(delivery)).filter(|line| !line.is_empty()).collect();
        match above_prompt {
            _ if lines.is_empty() => {}
            Some(printer) => printer.print(output::harmless(&lines.join("\n")) + "\n")?,
            None => output::remark(lines.join("\n")),
        }
        link.confirm(*received).await;
    }
}

/// Completes the chat commands.
struct Commands;

impl Completer for Commands {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let names = domain::commands::COMMANDS.iter().map(|command| command.name).chain(["attach", "exit"]);
        let names = names.map(|name| format!("/{name}"));
        Ok((0, names.filter(|name| at > 0 && name.starts_with(&line[..at])).collect()))
    }
}

impl Hinter for Commands {
    type Hint = String;
}

impl Highlighter for Commands {}
impl Validator for Commands {}
impl Helper for Commands {}
