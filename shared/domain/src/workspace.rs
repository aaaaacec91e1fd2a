//! What a turn is told about its workspace.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its SKILL.md, as a path that `read` accepts.
    pub location: String,
    /// Why it cannot be used.
    pub inactive: Option<String>,
    pub user_invocable: bool,
    pub model_invocable: bool,
}

/// What confines a program that is started in some scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Confinement {
    pub sandbox: Option<&'static str>,
    pub network: bool,
    /// A sandbox is required and none works here, so no program runs.
    pub refused: bool,
}
