//! What a turn knows for the guard, kept up entry by entry so that no call has to go through the whole session.

use domain::{
    chat::Message,
    guard::Decision,
    origin::Origin,
    session::{Body, Entry},
};

#[derive(Clone, Default)]
pub(crate) struct Exposure {
    /// All the outside text in view.
    pub(crate) now: Origin,
    /// What was in view when the model last replied. Only that can have shaped the reply's calls.
    pub(crate) at_reply: Origin,
    /// What the summaries stand for.
    pub(crate) summarised: Origin,
    /// The asker's own words in this turn. A delegate has those of the turn that it works for.
    pub(crate) request: String,
    /// This turn's.
    pub(crate) decisions: Vec<Decision>,
}

impl Exposure {
    pub(crate) fn of(log: &[Entry], turn: &str) -> Self {
        let mut all = Self::default();
        // A summary stands after the entries that were kept, for what came before them.
        let (messages, summaries): (Vec<_>, Vec<_>) = log.iter().partition(|entry| entry.message().is_some());
        summaries.into_iter().chain(messages).for_each(|entry| all.take(entry, turn));
        all
    }

    pub(crate) fn take(&mut self, entry: &Entry, turn: &str) {
        entry.origin().into_iter().for_each(|origin| self.now.add(origin));
        match &entry.body {
            Body::Summary { origin, .. } => origin.iter().for_each(|origin| self.summarised.add(origin)),
            Body::Message { message: Message::Assistant(_), .. } => self.at_reply.clone_from(&self.now),
            Body::Message { message, about } if entry.turn == turn => {
                self.decisions.extend(about.guard.iter().cloned());
                self.request.extend([message.text(), "\n"].into_iter().filter(|_| about.is_request));
            }
            Body::Message { .. } => {}
        }
    }
}
