//! What can go wrong with a mail server, by who can mend it.

use domain::{Phrase, phrase, text::shorten};

/// None of these quotes a letter or the password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Only the owner can mend it.
    #[error("{0}")]
    Setup(Phrase),
    #[error("{0}")]
    Connection(String),
    /// It passes by itself.
    #[error("the mail server is busy: {0}")]
    Busy(String),
    #[error("the mail server refused: {0}")]
    Refused(Phrase),
}

impl Error {
    pub(crate) fn lost() -> Self {
        std::io::Error::from(std::io::ErrorKind::ConnectionAborted).into()
    }

    /// For a step that a wrong setting fails, and an overloaded server too. `mistake` gets the server's words.
    /// They may quote the `setting`, which says nothing of the server.
    pub(crate) fn busy_or(self, setting: &str, mistake: impl FnOnce(String) -> Phrase) -> Self {
        match self {
            Self::Refused(words) if means_busy(&words.to_string().replace(setting, "")) => {
                Self::Busy(words.to_string())
            }
            Self::Refused(words) => Self::Setup(mistake(words.to_string())),
            other => other,
        }
    }
}

/// Few servers use the codes of RFC 5530, so their wording counts too.
pub(crate) fn means_busy(words: &str) -> bool {
    const WRONG_LOGIN: [&str; 3] = ["authenticationfailed", "credentials", "password"];
    const BUSY: [&str; 12] = [
        "[unavailable]",
        "[inuse]",
        "[limit]",
        "[serverbug]",
        "too many",
        "maximum number",
        "exceeded",
        "throttl",
        "busy",
        "temporar",
        "try again",
        "later",
    ];
    let words = words.to_lowercase();
    !WRONG_LOGIN.iter().any(|sign| words.contains(sign)) && BUSY.iter().any(|sign| words.contains(sign))
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // The text of a parse error is whatever the server sent.
        Self::Connection(format!("the connection to the mail server failed ({})", error.kind()))
    }
}

impl From<async_imap::error::Error> for Error {
    fn from(error: async_imap::error::Error) -> Self {
        use async_imap::error::Error::{Bad, Io, No, Validate};
        match error {
            Io(error) => error.into(),
            No(debug) | Bad(debug) => {
                // The library gives the server's words only inside the debug form of its reply.
                let quoted = debug.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
                Self::Refused(shorten(quoted.map_or("", |(words, _)| words), 200).into())
            }
            Validate(_) => Self::Setup(phrase!("mail-line-break")),
            _ => Self::lost(),
        }
    }
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Connection("the mail server does not answer".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_server_is_told_from_a_wrong_login() {
        for (words, is_busy) in [
            ("[ALERT] Too many simultaneous connections. (Failure)", true),
            ("[UNAVAILABLE] Maximum number of connections from user+IP exceeded", true),
            ("[LIMIT] LOGIN Rate limit hit.", true),
            ("Request is throttled. Suggested Backoff Time: 9000 milliseconds", true),
            ("[AUTHENTICATIONFAILED] Invalid credentials, please try again", false),
            ("[ALERT] Application-specific password required", false),
            ("LOGIN failed.", false),
            ("Mailbox doesn't exist: Read later", false),
        ] {
            let error = Error::Refused(words.into()).busy_or("Read later", Phrase::from);
            assert_eq!(matches!(error, Error::Busy(_)), is_busy, "{words}");
            assert!(error.to_string().ends_with(words));
        }
    }
}
