//! Questions to the person at the terminal. They go to stderr, and an ended input counts as an empty answer.

use std::io::{Write, stderr, stdin};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::{input, output};

/// None: the input has ended.
fn line(question: &str) -> anyhow::Result<Option<String>> {
    write!(stderr(), "{question}: ")?;
    Ok(input::line()?.map(|answer| answer.trim().to_owned()))
}

/// What is typed is not shown.
fn hidden_line(question: &str) -> anyhow::Result<Option<String>> {
    let Ok(usual) = tcgetattr(stdin()) else { return line(question) };
    let mut quiet = usual.clone();
    quiet.local_modes = quiet.local_modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL);
    tcsetattr(stdin(), OptionalActions::Now, &quiet)?;
    let answer = line(question);
    tcsetattr(stdin(), OptionalActions::Now, &usual)?;
    answer
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answer {
    Optional,
    Required,
    /// Optional too.
    Secret,
}

/// Asks until `read` takes the answer, and shows its advice after each that it refuses.
pub(crate) fn ask<T>(
    question: &str,
    kind: Answer,
    read: impl Fn(&str) -> Result<T, String>,
) -> anyhow::Result<Option<T>> {
    loop {
        let typed = if kind == Answer::Secret { hidden_line(question) } else { line(question) };
        match typed?.filter(|typed| !typed.is_empty() || kind == Answer::Required).map(|typed| read(&typed)).transpose()
        {
            Ok(answer) => return Ok(answer),
            Err(advice) => output::remark(advice),
        }
    }
}

pub(crate) fn confirm(question: &str, usual: bool) -> anyhow::Result<bool> {
    let answer = line(&format!("{question} [{}]", if usual { "Y/n" } else { "y/N" }))?;
    Ok(answer.filter(|answer| !answer.is_empty()).map_or(usual, |answer| answer.to_lowercase().starts_with(['y', 'д'])))
}
