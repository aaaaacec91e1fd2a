//! The terminal as a channel: what `ask` and `chat` share.

mod files;
mod link;
mod page;
mod screen;

use std::{collections::HashSet, io::IsTerminal, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use domain::{
    inbound::Attachment,
    outbound::{Button, Delivery, DeliveryKind},
};
pub(crate) use files::Upload;
pub(crate) use link::{Heard, Link};
pub(crate) use screen::Screen;
use tokio::signal::unix::{SignalKind, signal};

use crate::stack::Stack;

/// Whom the terminal talks to, and with which files.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// The agent that answers, in place of the one that the bindings choose
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// A named session, which is started if it is new
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Attach a file of up to 50 MiB; may be repeated
    #[arg(long = "file", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
}

#[derive(PartialEq)]
pub(crate) enum Outcome {
    Answered,
    Failed,
}

/// Sends one message and shows all that follows, up to its answer. Ctrl-C stops the turn; a second one stops waiting.
pub(crate) async fn exchange(
    link: &mut Link<'_>,
    screen: &mut Screen,
    text: &str,
    attachments: Vec<Attachment>,
) -> anyhow::Result<Outcome> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut core_lost = std::pin::pin!(core_lost(link.stack));
    let asked = link.send(text, attachments).await?;
    // Also the commands sent on the way, so that no answer is left for a terminal that has closed.
    let mut unanswered = HashSet::from([asked.clone()]);
    let mut outcome = Outcome::Answered;
    let mut stopping = false;
    let mut questions: Vec<[Button; 2]> = Vec::new();
    while !unanswered.is_empty() {
        tokio::select! {
            heard = link.next() => match heard? {
                Heard::Live(sign) => screen.live(&sign)?,
                Heard::Delivery(received) => {
                    let delivery = &received.delivery;
                    let saved = link.save_files(&received.delivery).await;
                    let is_ours = delivery.answers.contains(&asked);
                    if is_ours && delivery.kind == DeliveryKind::Failure {
                        outcome = Outcome::Failed;
                    }
                    unanswered.retain(|id| !delivery.answers.contains(id));
                    let question = yes_or_no(delivery);
                    screen.delivery(delivery, is_ours, &saved, question.is_some())?;
                    if questions.is_empty() {
                        question.iter().for_each(ask);
                    }
                    questions.extend(question);
                    link.confirm(*received).await;
                }
            },
            typed = typed_line(), if !questions.is_empty() => {
                let [yes, no] = questions.remove(0);
                let agreed = ["y", "yes", "д", "да"].contains(&typed?.trim().to_lowercase().as_str());
                unanswered.insert(link.send(if agreed { &yes.command } else { &no.command }, Vec::new()).await?);
                questions.first().into_iter().for_each(ask);
            }
            _ = interrupts.recv() => {
                screen.interrupted();
                if std::mem::replace(&mut stopping, true) {
                    bail!("stopped waiting; if an answer still comes, `llmagent chat` shows it");
                }
                (outcome, questions) = (Outcome::Failed, Vec::new());
                unanswered.insert(link.send("/stop", Vec::new()).await?);
            }
            error = &mut core_lost => return Err(error.context("the message is kept, and has no answer yet")),
        }
    }
    link.flush().await;
    Ok(outcome)
}

async fn core_lost(stack: &Stack) -> anyhow::Error {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        if let Err(error) = stack.ready(bus::names::CORE).await {
            return error;
        }
    }
}

/// The two buttons of an approval, if there is somebody to press one.
fn yes_or_no(delivery: &Delivery) -> Option<[Button; 2]> {
    let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    delivery.buttons.clone().try_into().ok().filter(|_| is_attended && delivery.kind == DeliveryKind::Approval)
}

fn ask([yes, _]: &[Button; 2]) {
    // A `y` that was typed before the question was seen is no consent. If this fails, nothing was typed.
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    screen::prompt(&format!("{} ({})? [y/N] ", yes.label, yes.command));
}

/// A line from the terminal. Unlike a blocking read it can be given up, when the question is settled elsewhere.
async fn typed_line() -> anyhow::Result<String> {
    let stdin = std::io::stdin();
    // A terminal counts only whole lines.
    while rustix::io::ioctl_fionread(&stdin)? == 0 {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(&stdin, &mut line).context("cannot read the terminal")?;
    Ok(String::from_utf8_lossy(&line[..length]).into())
}
