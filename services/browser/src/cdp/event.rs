//! An event, with the session that it came from.

use chromiumoxide::types::{EventMessage, Method, MethodId, MethodType};
use serde::{Deserialize, de::DeserializeOwned};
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

impl Event {
    /// Nothing if it is another event.
    pub(crate) fn parse<E: MethodType + DeserializeOwned>(&self) -> Option<E> {
        if self.method != E::method_id() {
            return None;
        }
        // The parser's own message is left out, as it may quote a page.
        let warn = |_: &_| tracing::warn!(method = self.method, "Chromium sent an event that cannot be read");
        E::deserialize(&self.params).inspect_err(warn).ok()
    }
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
