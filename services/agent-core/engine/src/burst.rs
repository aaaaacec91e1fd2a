//! Which messages are pieces of one request: forwards and their comment, an album, a paste that the client split.

use chrono::TimeDelta;
use domain::{Time, inbound::Inbound};
use serde::{Deserialize, Serialize};

/// A burst has no end mark, so it is over once nothing has come for this long.
const PAUSE: TimeDelta = TimeDelta::milliseconds(1000);
/// After an outage all that was written arrives at once, and only the messenger's dates tell it apart.
const WRITTEN_TOGETHER: TimeDelta = TimeDelta::seconds(5);
/// A client cuts a paste of over 4,096 characters at a break that it finds in the second half.
const SHORTEST_CUT: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub(crate) at: Time,
    written: Option<Time>,
    album: Option<String>,
    is_forward: bool,
    may_be_cut: bool,
}

impl Piece {
    pub(crate) fn of(message: &Inbound, at: Time) -> Self {
        Self {
            at,
            written: message.written,
            album: message.album.clone(),
            // Where a forward has room for its comment, one that has a comment is whole.
            is_forward: !message.forwards.is_empty() && message.text.is_empty(),
            may_be_cut: message.text.encode_utf16().nth(SHORTEST_CUT).is_some(),
        }
    }

    /// None: it looks whole, and waits for nothing.
    pub(crate) fn waits_until(&self) -> Option<Time> {
        (self.album.is_some() || self.is_forward || self.may_be_cut).then(|| self.at + PAUSE)
    }

    pub(crate) fn is_followed_by(&self, next: &Self) -> bool {
        let written_together =
            self.written.zip(next.written).is_none_or(|(own, next)| (next - own).abs() <= WRITTEN_TOGETHER);
        let is_open = self.waits_until().is_some() || next.is_forward || next.album.is_some();
        (self.album.is_some() && self.album == next.album)
            || (is_open && next.at - self.at <= PAUSE && written_together)
    }
}
