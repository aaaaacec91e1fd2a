//! Finds the lines of conversation that tell a fact, and erases them.

use std::collections::BTreeSet;

use domain::{
    Zone,
    memory::{Fact, Forgotten, Line, Tie},
    terms,
};
use sqlx::Row;

use super::{Entry, Kind, Store, Writer, json, select_entries, text_of, tokens::Sort, within_reach};
use crate::audience::Readable;

/// A long text is looked for by its start.
const MAX_TERMS: usize = 40;
const TURNS_AT_ONCE: usize = 200;

pub(crate) struct Telling {
    pub(crate) line: Entry,
    pub(crate) sentences: Vec<String>,
}

impl Store {
    /// `sessions` are those that had the entry in view.
    pub(crate) async fn tellings(
        &self,
        reach: &Readable,
        entry: &Forgotten,
        sessions: &BTreeSet<String>,
    ) -> anyhow::Result<Vec<Telling>> {
        let mut suspects = self.mending(|| self.suspects(reach, &entry.text, sessions)).await?;
        let tied = [&entry.noted_in, &entry.discussed_in, &entry.shown_in].into_iter().flatten();
        suspects.extend(tied.map(|turn| (turn.clone(), 0)));
        let fact = Fact::new(entry);
        let mut tellings = Vec::new();
        for suspects in Vec::from_iter(suspects).chunks(TURNS_AT_ONCE) {
            let sql = select_entries!(
                "WHERE e.kind IN ('said', 'reply') AND e.place IN (
                    SELECT value ->> 1 FROM json_each(?3) UNION ALL
                    SELECT place FROM entries WHERE turn != '' AND turn IN (SELECT value ->> 0 FROM json_each(?3)))
                ORDER BY e.turn, e.place"
            );
            let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences).bind(json(&suspects)?);
            let lines: Vec<Entry> = query.fetch_all(&self.pool).await?;
            for turn in lines.chunk_by(|a, b| a.turn == b.turn && !a.turn.is_empty()) {
                let tie = if sessions.contains(&turn[0].session) { Tie::SameSession } else { Tie::None };
                let spoken = turn.iter().map(|line| Line { is_persons: line.kind == Kind::Said, text: &line.text });
                let told = fact.told_in(&Vec::from_iter(spoken), entry.tie_of(&turn[0].turn, tie));
                let telling = |(line, told): (&Entry, Vec<&str>)| {
                    (!told.is_empty() && line.id != entry.id)
                        .then(|| Telling { line: line.clone(), sentences: told.into_iter().map(Into::into).collect() })
                };
                tellings.extend(turn.iter().zip(told).filter_map(telling));
            }
        }
        Ok(tellings)
    }

    /// The turns with a line that has enough of the words. A line that belongs to no turn is named by its place.
    async fn suspects(
        &self,
        reach: &Readable,
        text: &str,
        sessions: &BTreeSet<String>,
    ) -> anyhow::Result<BTreeSet<(String, i64)>> {
        let own = terms::terms(&terms::words(text)).into_iter().filter(|term| !term.filler).take(MAX_TERMS);
        let keys: Vec<_> =
            own.map(|term| term.root.map_or((Sort::Stem, term.stem), |root| (Sort::Root, root))).collect();
        let pattern = keys.iter().map(|(sort, value)| sort.pattern(value)).collect::<Vec<_>>().join(" OR ");
        let sql = within_reach!(
            "SELECT place, session, turn, entries.tokens FROM words CROSS JOIN entries ON place = words.rowid
            WHERE words MATCH (SELECT group_concat(replace(?3, '#', id), ' OR ') FROM mine)
                AND kind IN ('said', 'reply') AND place > ?4 AND words.rowid > ?4 ORDER BY words.rowid LIMIT 1000"
        );
        let mut suspects = BTreeSet::new();
        let mut after = (!keys.is_empty()).then_some(0_i64);
        while let Some(place) = after.take() {
            let query = sqlx::query(sql).bind(&reach.space).bind(&reach.audiences).bind(&pattern).bind(place);
            for row in query.fetch_all(&self.pool).await? {
                let [session, turn, tokens] = [1, 2, 3].map(|column| text_of(&row, column));
                let place = *after.insert(row.try_get(0)?);
                let shared = keys.iter().filter(|(sort, value)| sort.among(&tokens).any(|own| own == value)).count();
                if shared >= 2 || keys.len() <= 2 || sessions.contains(session.as_str()) {
                    suspects.insert(if turn.is_empty() { (turn, place) } else { (turn, 0) });
                }
            }
        }
        Ok(suspects)
    }

    pub(crate) async fn index_no_more_of(&self, turns: &[String]) -> anyhow::Result<()> {
        let mut writer = self.writer().await?;
        writer.mark_as_forgotten(&turns.iter().map(|turn| turn_key(turn)).collect::<Vec<_>>()).await?;
        Ok(writer.commit().await?)
    }

    /// Nothing is indexed any more under the id of an entry that `stays_in_file`.
    pub(crate) async fn erase(
        &self,
        entry: &Entry,
        tellings: &[Telling],
        stays_in_file: bool,
        zone: Zone,
    ) -> anyhow::Result<()> {
        let mut writer = self.writer().await?;
        let mut gone = vec![entry.place];
        for Telling { line, sentences } in tellings {
            match line.less(sentences, zone) {
                Some(rest) => writer.reword(&rest).await?,
                None => gone.push(line.place),
            }
        }
        writer.remove(&gone).await?;
        writer.mark_as_forgotten(stays_in_file.then(|| entry.id.clone()).as_slice()).await?;
        Ok(writer.commit().await?)
    }
}

impl Writer<'_> {
    async fn mark_as_forgotten(&mut self, keys: &[String]) -> anyhow::Result<()> {
        let mark = sqlx::query("INSERT OR IGNORE INTO forgotten SELECT value FROM json_each(?)");
        mark.bind(json(&keys)?).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// A turn's lines may arrive after what they tell was forgotten.
    pub(crate) async fn is_forgotten(&mut self, turn: &str) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM forgotten WHERE key = ?)";
        sqlx::query_scalar(sql).bind(turn_key(turn)).fetch_one(&mut *self.sql).await
    }

    /// With the notes that tidying drew from it. What those had replaced comes back, unless it is outdated by now.
    pub(crate) async fn remove_session(&mut self, session: &str) -> anyhow::Result<()> {
        let replaced = "SELECT place FROM retired
            WHERE successor IN (SELECT id FROM entries WHERE session = ? AND session != '' AND kind = 'note'
                AND place NOT IN (SELECT place FROM retired))";
        for place in sqlx::query_scalar(replaced).bind(session).fetch_all(&mut *self.sql).await? {
            self.bring_back(place).await?;
        }
        let own = sqlx::query_scalar("SELECT place FROM entries WHERE session = ? AND session != ''");
        let places = own.bind(session).fetch_all(&mut *self.sql).await?;
        self.remove(&places).await?;
        for sql in ["DELETE FROM threads WHERE thread = ?", "DELETE FROM tidied WHERE session = ?"] {
            sqlx::query(sql).bind(session).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    async fn reword(&mut self, entry: &Entry) -> sqlx::Result<()> {
        for sql in [
            "INSERT INTO words (words, rowid, tokens) SELECT 'delete', place, tokens FROM entries WHERE place = ?1",
            "UPDATE entries SET text = ?2, tokens = ?3 WHERE place = ?1",
            "INSERT INTO words (rowid, tokens) SELECT place, tokens FROM entries WHERE place = ?1",
            "DELETE FROM outdated WHERE place = ?1 AND NOT instr(?2, sentence)",
            "DELETE FROM vectors WHERE place = ?1",
            "DELETE FROM sketches WHERE place = ?1",
            "INSERT OR IGNORE INTO unembedded SELECT place FROM entries, progress WHERE place = ?1 AND model != ''",
        ] {
            sqlx::query(sql).bind(entry.place).bind(&entry.text).bind(&entry.tokens).execute(&mut *self.sql).await?;
        }
        (self.added, self.removed) = (true, true);
        Ok(())
    }
}

fn turn_key(turn: &str) -> String {
    format!("turn {turn}")
}
