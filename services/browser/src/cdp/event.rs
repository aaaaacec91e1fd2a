//! An event, with the session that it came from.

use chromiumoxide::types::{EventMessage, Method, MethodId};
use serde::Deserialize;
use serde_json::Value;

/// The session of the browser itself.
pub(crate) const BROWSER: &str = "";

#[derive(Debug, Deserialize)]
pub(crate) struct Event {
    pub(crate) method: String,
    /// Empty for the browser's own events.
    #[serde(default, rename = "sessionId")]
    pub(crate) session: String,
    #[serde(default)]
    pub(crate) params: Value,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        Some(&self.session)
    }
}
