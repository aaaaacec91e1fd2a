//! Indexes conversations and note files as the core reports them.

use chrono::{NaiveTime, TimeZone};
use domain::{
    Time,
    event::{Event, Happening},
    origin::{self, Origin},
};

use crate::{
    Memory,
    audience::Partition,
    dates,
    markdown::{self, PIECE_BYTES},
    store::{Draft, Kind, id_of},
};

impl Memory {
    pub(crate) async fn take(&self, events: Vec<Event>) -> anyhow::Result<()> {
        self.store.mending(|| self.index(events.clone())).await
    }

    /// One transaction holds the events and the mark of the last, so a repeat cannot bring back what was forgotten.
    async fn index(&self, events: Vec<Event>) -> anyhow::Result<()> {
        let mut writer = self.store.writer().await?;
        let mut last = writer.last_event().await?;
        // Consecutive lines for one partition are stored together.
        let mut runs: Vec<(Partition, Vec<Draft>)> = Vec::new();
        for Event { id, at, what } in events {
            // A core that lost its journal counts from 1 again, but its clock goes on.
            if id <= last.0 && at.timestamp_micros() <= last.1 {
                continue;
            }
            last = (id, at.timestamp_micros().max(last.1));
            match what {
                Happening::Message { scope, from_agent, author, text, attachments } => {
                    let Some(partition) = Partition::of_turn(&scope) else { continue };
                    if !scope.turn.is_empty() && writer.is_forgotten(&scope.turn).await? {
                        continue;
                    }
                    let text = attachments.iter().fold(text, |text, name| format!("{text} [{name}]"));
                    let outside = match (from_agent, scope.owner) {
                        (true, _) => scope.origin.clone(),
                        (false, true) if attachments.is_empty() => Origin::default(),
                        (false, true) => Origin::of(origin::Kind::File, ""),
                        (false, false) => Origin::of(origin::Kind::Person, &scope.person),
                    };
                    let lines = markdown::pieces(&text, PIECE_BYTES).into_iter().enumerate().map(|(n, text)| Draft {
                        id: id_of(&[&format!("{id} {at} {n}")]),
                        kind: if from_agent { Kind::Reply } else { Kind::Said },
                        author: author.clone(),
                        at,
                        session: scope.session.clone(),
                        turn: scope.turn.clone(),
                        text: text.into(),
                        outside: outside.clone(),
                        thread: Some(scope.session.clone()),
                        ..Draft::default()
                    });
                    match runs.last_mut() {
                        Some((same, drafts)) if *same == partition => drafts.extend(lines),
                        _ => runs.push((partition, lines.collect())),
                    }
                }
                Happening::NoteFile { space, path, text, modified, origin } => {
                    let partition = Partition::of_file(&space, &path);
                    let notes = self.notes_in(&partition, &path, &text.unwrap_or_default(), modified.unwrap_or(at));
                    let in_file = |note: Draft| Draft {
                        id: id_of(&[&path, &note.id]),
                        kind: Kind::File,
                        file: path.clone(),
                        outside: origin.clone(),
                        ..note
                    };
                    writer.mirror(&partition, &path, notes.into_iter().map(in_file).collect(), self.zone()).await?;
                }
                Happening::SessionDeleted { session } => {
                    runs.iter_mut().for_each(|(_, drafts)| drafts.retain(|draft| draft.session != session));
                    writer.remove_session(&session).await?;
                }
                _ => {}
            }
        }
        for (partition, drafts) in runs {
            writer.add(&partition, &drafts, self.zone()).await?;
        }
        writer.set_last_event(last).await?;
        Ok(writer.commit().await?)
    }

    /// The notes in a Markdown file, each dated by its heading, or else the file's name, or else `written`.
    pub(crate) fn notes_in(&self, partition: &Partition, name: &str, text: &str, written: Time) -> Vec<Draft> {
        let noon = NaiveTime::MIN + chrono::Duration::hours(12);
        let zone = self.zone();
        let named = dates::written(name);
        let text = domain::text::tidy(text);
        let note = |block: markdown::Block| {
            let dated = block.date.or(named).and_then(|day| zone.from_local_datetime(&day.and_time(noon)).earliest());
            let id = id_of(&[&partition.space, &partition.audience, &block.topic, block.text]);
            let at = dated.map_or(written, |at| at.to_utc());
            Draft { id, topic: block.topic, text: block.text.into(), at, ..Draft::default() }
        };
        markdown::blocks(&text).into_iter().map(note).collect()
    }
}
