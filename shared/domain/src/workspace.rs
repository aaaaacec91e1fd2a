//! What a turn is told about its workspace.

use serde::{Deserialize, Serialize};

use crate::Phrase;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its SKILL.md, as a path that `read` accepts.
    pub location: String,
    /// Why it cannot be used.
    pub inactive: Option<Phrase>,
    pub user_invocable: bool,
    pub model_invocable: bool,
}

/// What confines a program that is started in some scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    pub sandbox: Option<String>,
    pub network: bool,
    /// A sandbox is required and none works here, so no program runs.
    pub refused: bool,
}
