//! What a turn is told about its workspace.

use std::pin::Pin;

use serde::{Deserialize, Serialize};

use crate::{Phrase, origin::Origin};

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
    /// How it has the network, or why it has none.
    #[serde(default)]
    pub route: Route,
    /// A sandbox is required and none works here, so no program runs.
    pub refused: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Route {
    Guarded,
    /// The owner has granted the whole network.
    Open,
    /// By the sandbox's mode.
    #[default]
    Closed,
    /// This machine cannot hold a program to the guard.
    CannotGuard,
}

impl Confinement {
    pub fn new(sandbox: Option<String>, route: Route, refused: bool) -> Self {
        Self { sandbox, network: !refused && matches!(route, Route::Guarded | Route::Open), route, refused }
    }
}

/// A program that outlives the call that started it.
pub struct Background {
    pub id: String,
    pub command: String,
    /// Resolves to what the model is told of its end, with the origin of that. Dropping it stops the program.
    pub end: Pin<Box<dyn Future<Output = (String, Origin)> + Send + Sync>>,
}
