//! What goes with a message into the session of its reader.

use domain::origin::Origin;

/// How a message came to be sent, for the model in its reader's session.
pub(crate) struct Occasion {
    pub(crate) text: String,
    /// Of the message and of that text.
    pub(crate) origin: Origin,
}

impl From<&str> for Occasion {
    fn from(text: &str) -> Self {
        Self { text: text.into(), origin: Origin::default() }
    }
}
