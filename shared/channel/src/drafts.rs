//! What each turn in a chat wants its preview to show, and when.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::{
    markdown::{self, Styled},
    messenger::Messenger,
};

/// Tells the reader that more is coming.
const MARK: &str = " ▍";
const PROGRESS_CHARS: usize = 120;
/// Quick tool work gets no message of its own.
const PROGRESS_DELAY: Duration = Duration::from_secs(2);
/// Enough Markdown to fill a message.
const SOURCE_BYTES: usize = 32 << 10;

/// Only the latest state counts, so edits are skipped, never queued.
#[derive(Default)]
pub(crate) struct Drafts {
    pub(crate) turns: BTreeMap<String, Draft>,
    pub(crate) has_painter: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub(crate) text: String,
    progress: String,
    /// When it may be painted, if it has changed.
    due: Option<Instant>,
    pub(crate) painted: Styled,
}

impl Drafts {
    /// Without a new `text`, the turn's last one stays.
    pub(crate) fn update(&mut self, turn: String, text: Option<&str>, progress: &str) {
        let draft = self.turns.entry(turn).or_default();
        let delay = if text.is_none() && draft.painted.text.is_empty() { PROGRESS_DELAY } else { Duration::ZERO };
        let due = Instant::now() + delay;
        draft.due = Some(draft.due.map_or(due, |earlier| earlier.min(due)));
        draft.progress = domain::text::shorten(progress, PROGRESS_CHARS);
        if let Some(text) = text {
            draft.text = domain::text::head(text, SOURCE_BYTES).into();
        }
    }

    pub(crate) fn discard(&mut self, turn: &str) {
        self.turns.remove(turn);
    }

    pub(crate) fn all_painted(&self) -> bool {
        self.turns.values().all(|draft| draft.due.is_none())
    }

    pub(crate) fn take_due(&mut self) -> Option<(String, Draft)> {
        let due = self.turns.iter_mut().filter(|(_, draft)| draft.due.is_some_and(|due| due <= Instant::now()));
        let (turn, draft) = due.min_by_key(|(_, draft)| draft.due)?;
        draft.due = None;
        Some((turn.clone(), draft.clone()))
    }
}

impl Draft {
    pub(crate) fn compose(&self, messenger: &(dyn Messenger + 'static)) -> Styled {
        let text = markdown::render(&markdown::close_open_marks(&self.text), messenger.manners().monospace);
        let parts = messenger.split(&text, 2 * PROGRESS_CHARS + 16);
        let mut shown = parts.into_iter().next().unwrap_or_default();
        if !self.progress.is_empty() {
            shown.text += if shown.text.is_empty() { "⏳ " } else { "\n\n⏳ " };
            shown.text += &self.progress;
        }
        if !shown.text.is_empty() {
            shown.text += MARK;
        }
        shown
    }
}
