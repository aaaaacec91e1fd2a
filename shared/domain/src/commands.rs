//! The chat commands, as `/help` and the messengers' menus list them.

use crate::Phrase;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command {
    /// Without the slash.
    pub name: &'static str,
    /// Its arguments; empty if it takes none.
    pub hint: &'static str,
    pub owners_only: bool,
}

pub const COMMANDS: &[Command] = &[
    anyone("help", ""),
    anyone("status", ""),
    anyone("new", "[TEXT]"),
    anyone("session", "[list|use NAME|compact]"),
    anyone("compact", "[FOCUS]"),
    anyone("stop", ""),
    anyone("delegate", "[AGENT] TASK"),
    anyone("usage", ""),
    anyone("context", ""),
    anyone("whoami", ""),
    anyone("memory", "[correct ID TEXT|forget ID]"),
    anyone("why", ""),
    anyone("can", ""),
    anyone("skills", ""),
    anyone("skill", "NAME"),
    anyone("missed", ""),
    owner("model", "[NAME]"),
    owner("think", "[LEVEL]"),
    owner("agent", "[ID]"),
    owner("space", "[NAME]"),
    owner("undo", ""),
    owner("trust", "HOST"),
    owner("approve", "[ID] [always]"),
    owner("deny", "[ID]"),
];

impl Command {
    pub fn description(&self) -> Phrase {
        Phrase::Message { id: format!("command-{}", self.name).into(), values: Vec::new() }
    }
}

const fn anyone(name: &'static str, hint: &'static str) -> Command {
    Command { name, hint, owners_only: false }
}

const fn owner(name: &'static str, hint: &'static str) -> Command {
    Command { name, hint, owners_only: true }
}
