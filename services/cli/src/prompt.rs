//! Questions to the person at the terminal. They go to stderr, and an ended input counts as an empty answer.

use std::io::{Write, stderr, stdin};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::{input, output};

pub(crate) fn line(question: &str) -> anyhow::Result<Option<String>> {
    write!(stderr(), "{question}: ")?;
    Ok(input::line()?.map(|answer| answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
}

/// What is typed is not shown.
pub(crate) fn secret(question: &str) -> anyhow::Result<Option<String>> {
    let Ok(usual) = tcgetattr(stdin()) else { return line(question) };
    let mut quiet = usual.clone();
    quiet.local_modes = quiet.local_modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL);
    tcsetattr(stdin(), OptionalActions::Now, &quiet)?;
    let answer = line(question);
    tcsetattr(stdin(), OptionalActions::Now, &usual)?;
    answer
}

pub(crate) fn number(question: &str) -> anyhow::Result<Option<u64>> {
    loop {
        match line(question)?.map(|answer| answer.parse()).transpose() {
            Ok(number) => return Ok(number),
            Err(_) => output::remark("Digits only, please."),
        }
    }
}

pub(crate) fn confirm(question: &str, usual: bool) -> anyhow::Result<bool> {
    let answer = line(&format!("{question} [{}]", if usual { "Y/n" } else { "y/N" }))?;
    Ok(answer.map_or(usual, |answer| answer.to_lowercase().starts_with(['y', 'д'])))
}
