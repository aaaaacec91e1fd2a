//! Saving and correcting notes, and taking that back.

use anyhow::{Context, ensure};
use bus::memory::{ChangeNoteFile, MAX_ENTRY_BYTES, NoteFile, NoteFileChange, Retired};
use chrono::Utc;
use domain::{
    memory::{MAX_PROFILE_CHARS, USER_FILE},
    phrase, terms,
    text::shorten,
    tool::Scope,
};

use crate::{
    Memory,
    audience::{OWNERS, Partition, Readable, SHARED},
    embedder::Waiter,
    search::{Effort, Found},
    store::{Draft, Entry, Kind, Outcome, Telling, id_of},
};

const MAX_TWINS: usize = 3;

/// Where a note is to go.
pub(crate) enum Target {
    Notes(Partition),
    /// Of the scope's person.
    Profile,
    /// In place of this entry: in its file if that is part of a prompt, or else among its audience's notes.
    PlaceOf(Box<Entry>),
}

impl Target {
    /// The name of the prompt's file that would change.
    pub(crate) fn prompt_file(&self, scope: &Scope) -> Option<&str> {
        match self {
            Self::Profile => Some(if scope.owner { USER_FILE } else { "profile" }),
            Self::PlaceOf(old) if old.is_in_prompt() => Some(old.source()),
            _ => None,
        }
    }
}

pub(crate) struct Saved {
    pub(crate) id: String,
    pub(crate) is_new: bool,
}

/// It is an error of its own, since the text can still be a note.
#[derive(Debug)]
pub(crate) struct ProfileIsFull;

impl std::fmt::Display for ProfileIsFull {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a profile holds at most {MAX_PROFILE_CHARS} characters; shorten or forget a line of it")
    }
}

impl std::error::Error for ProfileIsFull {}

pub(crate) fn wording(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same words always get the same id.
pub(crate) fn note(partition: &Partition, text: &str, by: &Scope) -> Draft {
    Draft {
        id: id_of(&[&partition.space, &partition.audience, &wording(text)]),
        text: text.into(),
        author: if by.group { by.person.clone() } else { String::new() },
        turn: by.turn.clone(),
        at: Utc::now(),
        outside: by.origin.clone(),
        ..Draft::default()
    }
}

/// Asks for a change of the entry in its own file.
pub(crate) fn change_of(space: &str, entry: &Entry, new: Option<String>) -> ChangeNoteFile {
    let under = entry.topic.rsplit(" > ").next().unwrap_or_default().trim_end_matches('…').into();
    let file = NoteFile::Named { space: space.into(), path: entry.file.clone() };
    ChangeNoteFile { file, old: Some(entry.text.clone()), under, new }
}

impl Memory {
    /// An entry that the scope's person may correct or forget.
    pub(crate) async fn own_entry(&self, scope: &Scope, id: &str) -> anyhow::Result<Entry> {
        let id = id.trim_matches(['[', ']', '`', ' ']);
        let entry = self.store.entry(&Readable::of_turn(scope, &self.config()), id).await?;
        let entry = entry.ok_or_else(|| phrase!("memory-no-such-entry", id = shorten(id, 80)))?;
        let is_author = || scope.keys().chain([&*scope.person]).any(|key| key == entry.author);
        let is_for_owners = entry.audience == SHARED || (scope.group && !is_author());
        if (is_for_owners && !scope.owner) || self.is_anothers_profile(scope, &entry) {
            return Err(phrase!("memory-not-yours").into());
        }
        Ok(entry)
    }

    /// Every owner reads `USER.md`, but it is about the first.
    pub(crate) fn is_anothers_profile(&self, scope: &Scope, entry: &Entry) -> bool {
        let config = self.config();
        let is_first = config.owners.first().is_none_or(|first| *first == scope.person);
        entry.is_in_profile() && entry.audience == OWNERS && !is_first && scope.person != config.terminal
    }

    /// Saves the text, and retires the entry that it `replaces`. `by` names the space.
    pub(crate) async fn save(
        &self,
        target: &Target,
        text: &str,
        replaces: Option<&Entry>,
        by: &Scope,
    ) -> anyhow::Result<Saved> {
        let text = domain::text::tidy(text).trim().to_owned();
        ensure!(!text.is_empty(), "the note is empty");
        ensure!(text.len() <= MAX_ENTRY_BYTES, "a note holds at most {MAX_ENTRY_BYTES} bytes; split it");
        let saved = match target {
            Target::Notes(partition) => self.save_note(partition, &text, by).await?,
            Target::PlaceOf(old) if old.is_in_prompt() => {
                self.save_line(change_of(&by.space, old, Some(wording(&text))), by).await?
            }
            Target::PlaceOf(old) => self.save_note(&Partition::new(&by.space, &old.audience), &text, by).await?,
            Target::Profile => {
                let file = NoteFile::ProfileOf(Box::new(by.clone()));
                let change = ChangeNoteFile { file, old: None, under: String::new(), new: Some(wording(&text)) };
                self.save_line(change, by).await?
            }
        };
        if let Some(old) = replaces.filter(|old| old.id != saved.id) {
            let why = Retired { at: Utc::now(), by: Some(saved.id.clone()), from: Vec::new() };
            let tellings = self.outdated_with(&by.space, old, &[&by.turn]).await?;
            self.store.mending(|| self.retire(&by.space, old, &why, &tellings)).await?;
        }
        Ok(saved)
    }

    /// The words of a retired note bring it back.
    async fn save_note(&self, partition: &Partition, text: &str, by: &Scope) -> anyhow::Result<Saved> {
        let draft = note(partition, text, by);
        let id = draft.id.clone();
        if self.store.add(partition, &[draft], self.zone()).await? == [Outcome::Added] {
            return Ok(Saved { id, is_new: true });
        }
        let retired = self.store.entry(&Readable::only(partition), &id).await?.filter(|it| it.retired.is_some());
        if let Some(entry) = &retired {
            let mut writer = self.store.writer().await?;
            writer.bring_back(entry.place).await?;
            writer.commit().await?;
        }
        Ok(Saved { id, is_new: retired.is_some() })
    }

    async fn save_line(&self, change: ChangeNoteFile, by: &Scope) -> anyhow::Result<Saved> {
        let text = change.new.clone().unwrap_or_default();
        let file = match self.core.change_file(change).await? {
            NoteFileChange::Done(file) => file,
            NoteFileChange::Missing => return Err(phrase!("memory-file-changed").into()),
            NoteFileChange::ProfileIsFull => return Err(ProfileIsFull.into()),
        };
        let reach = Readable::only(&Partition::of_file(&by.space, &file));
        let entry = self.store.entry_in_file(&reach, &file, &text).await?;
        if let Some(entry) = &entry {
            let mut writer = self.store.writer().await?;
            writer.note_turn(entry.place, &by.turn).await?;
            writer.commit().await?;
        }
        // A long line is indexed in pieces, and then its file has to name it.
        Ok(Saved { id: entry.map_or(file, |entry| entry.id), is_new: true })
    }

    /// The sentences of conversation that go out of recall with an entry. The turns that correct it stay.
    pub(crate) async fn outdated_with(&self, space: &str, old: &Entry, kept: &[&str]) -> anyhow::Result<Vec<Telling>> {
        let readers = Readable::of_readers(&old.audience, Some(space.into()), &self.config());
        let mut tellings =
            self.store.tellings(&readers, &self.as_forgotten(&readers, old).await?, &Default::default()).await?;
        tellings.retain(|telling| telling.line.turn.is_empty() || !kept.contains(&telling.line.turn.as_str()));
        Ok(tellings)
    }

    /// A line that has left its file becomes a note, so that the history has it.
    async fn retire(&self, space: &str, old: &Entry, why: &Retired, tellings: &[Telling]) -> anyhow::Result<()> {
        let mut writer = self.store.writer().await?;
        let mut place = old.place;
        if old.is_in_prompt() {
            let partition = Partition::new(space, &old.audience);
            let by = Scope { turn: old.turn.clone(), origin: old.outside(), ..Scope::default() };
            let copy = Draft { at: old.at(), ..note(&partition, &old.text, &by) };
            writer.add(&partition, std::slice::from_ref(&copy), self.zone()).await?;
            place = writer.place_of(space, &copy.id).await?;
        }
        writer.retire(place, why, tellings).await?;
        Ok(writer.commit().await?)
    }

    /// Brings a retired entry back. A note that replaced others, or that tidying wrote, is retired, and those come back.
    pub(crate) async fn undo(&self, reach: &Readable, entry: &Entry) -> anyhow::Result<domain::Phrase> {
        let replaced = self.store.replaced_by(reach, &entry.id).await?;
        let successor = match entry.retired.as_ref().and_then(|retired| retired.by.as_ref()) {
            Some(id) => self.store.entry(reach, id).await?,
            None => None,
        };
        match (successor.filter(Entry::is_in_prompt), replaced.first().filter(|_| entry.is_in_prompt())) {
            (Some(new), _) => return self.put_back(&reach.space, entry, &new).await,
            (_, Some(old)) => return self.put_back(&reach.space, old, entry).await,
            _ => {}
        }
        let mut writer = self.store.writer().await?;
        let done = if entry.retired.is_some() {
            writer.bring_back(entry.place).await?;
            phrase!("memory-brought-back", id = entry.id)
        } else {
            let is_result = entry.kind == Kind::Note && !(replaced.is_empty() && entry.drawn_from.is_empty());
            is_result.then_some(()).context(phrase!("memory-nothing-to-undo", id = entry.id))?;
            // Tidying may have merged twins into the words of one of them.
            let by_tidying = |old: &Entry| old.retired.as_ref().is_some_and(|why| !why.from.is_empty());
            if !(entry.drawn_from.is_empty() && replaced.iter().all(by_tidying)) {
                writer.retire(entry.place, &Retired { at: Utc::now(), ..Retired::default() }, &[]).await?;
            }
            for old in &replaced {
                writer.bring_back(old.place).await?;
            }
            phrase!("memory-undone", id = entry.id, count = replaced.len())
        };
        writer.commit().await?;
        Ok(done)
    }

    /// Takes back the correction of a line in a prompt's file.
    async fn put_back(&self, space: &str, old: &Entry, new: &Entry) -> anyhow::Result<domain::Phrase> {
        let by = Scope { space: space.into(), turn: old.turn.clone(), ..Scope::default() };
        let saved = self.save(&Target::PlaceOf(Box::new(new.clone())), &old.text, Some(new), &by).await?;
        // Its copy stays in the history, and the sentences that told it hold again.
        let mut writer = self.store.writer().await?;
        writer.bring_back(old.place).await?;
        writer.retire(old.place, &Retired { at: Utc::now(), ..Retired::default() }, &[]).await?;
        writer.commit().await?;
        Ok(phrase!("memory-brought-back", id = saved.id))
    }

    /// The other notes that may be about the same as `text`.
    pub(crate) async fn twins(&self, scope: &Scope, text: &str, own_id: &str) -> anyhow::Result<Vec<Entry>> {
        let plan = self.plan(text);
        let effort = Effort { only_notes: true, meaning: Some(Waiter::Search), ..Effort::QUICK };
        let is_twin = |found: &Found| {
            let shorter = plan.terms.len().min(terms::subject(&found.entry.text).len());
            found.entry.id != own_id && (found.is_near || (found.matched > 0 && found.matched * 5 >= shorter * 2))
        };
        let mut found = self.find(&Readable::of_turn(scope, &self.config()), &plan, effort).await?;
        found.retain(|found| !self.is_anothers_profile(scope, &found.entry));
        Ok(found.into_iter().filter(is_twin).take(MAX_TWINS).map(|found| found.entry).collect())
    }
}
