//! What the core and the memory agree on: profiles, what was forgotten, and tidying.

mod telling;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::telling::{Fact, Line, MARK, Tie, without};
use crate::origin::Origin;

/// The first owner's profile, in the workspace.
pub const USER_FILE: &str = "USER.md";
pub const MEMORY_FILE: &str = "MEMORY.md";
/// Anybody else's profile is called this and their key, where a note file has its path.
pub const PROFILE_PREFIX: &str = "profile:";
/// A line is added to a profile only if that stays within so many characters.
pub const MAX_PROFILE_CHARS: usize = 4000;

pub fn is_profile(file: &str) -> bool {
    file.eq_ignore_ascii_case(USER_FILE) || file.starts_with(PROFILE_PREFIX)
}

/// An entry that no later request may hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Forgotten {
    pub id: String,
    pub text: String,
    /// The sentences of conversation that are known to tell it.
    pub retellings: Vec<String>,
    /// The turns that it was noted down from.
    pub noted_in: Vec<String>,
    /// The other turns that are about it, such as the one that asked to forget it.
    pub discussed_in: Vec<String>,
    /// The turns in which it, or a line that tells it, was recalled or found.
    pub shown_in: Vec<String>,
}

impl Forgotten {
    /// `otherwise` is for a turn that is in none of the lists.
    pub fn tie_of(&self, turn: &str, otherwise: Tie) -> Tie {
        let is_among = |turns: &[String]| !turn.is_empty() && turns.iter().any(|own| own == turn);
        let ties = [(&self.noted_in, Tie::Noted), (&self.discussed_in, Tie::Discussed), (&self.shown_in, Tie::Shown)];
        ties.into_iter().find(|(turns, _)| is_among(turns)).map_or(otherwise, |(_, tie)| tie)
    }
}

/// A turn in which the model was shown an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Showing {
    pub session: String,
    pub turn: String,
}

/// One call of a model that tidies. The memory words it, and reads its answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TidyWork {
    pub instructions: String,
    pub text: String,
    /// Later lines did not fit.
    pub has_more: bool,
    pub shown: TidyInput,
}

/// What the model of a [`TidyWork`] is shown, in the order of its numbers there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TidyInput {
    /// Each id with the length of its text, which is another once a part of that is forgotten.
    pub lines: Vec<(String, usize)>,
    pub notes: Vec<(String, usize)>,
    pub origin: Origin,
    /// The memory's own mark of the last line.
    pub until: i64,
}
