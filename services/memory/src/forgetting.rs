//! Forgetting an entry: in later requests, in its file and in the index, in that order, so that a repeat finishes it.

use std::collections::BTreeSet;

use bus::memory::{FindShowings, NoteFileChange, Withhold};
use domain::{
    Phrase,
    memory::{Forgotten, Showing},
    phrase,
};

use crate::{
    Memory,
    audience::Readable,
    notes::change_of,
    store::{Entry, Kind},
};

const MAX_RETELLINGS: usize = 200;
/// Each is looked for in the whole journal.
const MAX_LINES_FOLLOWED: usize = 12;

impl Memory {
    /// `asking_turn` may be empty.
    pub(crate) async fn forget(&self, space: &str, entry: &Entry, asking_turn: &str) -> anyhow::Result<Phrase> {
        let readers = Readable::of_readers(&entry.audience, Some(space.into()), &self.config());
        // The twins that tidying merged into it say the same.
        for twin in self.store.replaced_by(&readers, &entry.id).await? {
            if twin.retired.as_ref().is_some_and(|why| why.from.contains(&twin.id)) {
                Box::pin(self.forget(space, &twin, asking_turn)).await?;
            }
        }
        let mut forgotten = self.as_forgotten(&readers, entry).await?;
        forgotten.discussed_in.extend((!asking_turn.is_empty()).then(|| asking_turn.into()));
        // Before the search, or a line that is indexed during it would be neither found nor kept out.
        let turns = [&forgotten.noted_in[..], &forgotten.discussed_in].concat();
        self.store.index_no_more_of(&turns).await?;
        let mut sessions = BTreeSet::new();
        let mut tellings = Vec::new();
        let mut ids = vec![entry.id.clone()];
        // A turn that was shown it may have repeated it, and a later one may have been shown that line.
        for _ in 0..2 {
            for Showing { session, turn } in self.core.showings(FindShowings { space: space.into(), ids }).await? {
                sessions.insert(session);
                forgotten.shown_in.push(turn);
            }
            tellings = self.store.tellings(&readers, &forgotten, &sessions).await?;
            ids = tellings.iter().take(MAX_LINES_FOLLOWED).map(|telling| telling.line.id.clone()).collect();
        }
        forgotten.retellings = tellings.iter().flat_map(|it| it.sentences.clone()).take(MAX_RETELLINGS).collect();
        sessions.extend(tellings.iter().map(|telling| &telling.line).chain([entry]).map(|line| line.session.clone()));
        let (sessions, is_in_file) = (sessions.into_iter().collect(), entry.kind == Kind::File);
        self.core.withhold(Withhold { space: space.into(), entry: forgotten.clone(), sessions, is_in_file }).await?;
        let stays_in_file =
            is_in_file && self.core.change_file(change_of(space, entry, None)).await? == NoteFileChange::Missing;
        self.store.mending(|| self.store.erase(entry, &tellings, stays_in_file, self.zone())).await?;
        let report = [
            Some(phrase!("memory-forgot", id = entry.id)),
            (!tellings.is_empty()).then(|| phrase!("memory-forgot-lines", count = tellings.len())),
            stays_in_file.then(|| phrase!("memory-still-in-file", path = entry.file)),
        ];
        Ok(Phrase::join(report.into_iter().flatten(), " "))
    }

    /// The entry with the turns that it came from.
    pub(crate) async fn as_forgotten(&self, reach: &Readable, entry: &Entry) -> anyhow::Result<Forgotten> {
        let mut turns = vec![entry.turn.clone()];
        for id in &entry.drawn_from {
            turns.extend(self.store.entry(reach, id).await?.map(|source| source.turn));
        }
        turns.retain(|turn| !turn.is_empty());
        let (noted_in, discussed_in) = if entry.kind.is_conversation() { (vec![], turns) } else { (turns, vec![]) };
        Ok(Forgotten { id: entry.id.clone(), text: entry.text.clone(), noted_in, discussed_in, ..Forgotten::default() })
    }
}
