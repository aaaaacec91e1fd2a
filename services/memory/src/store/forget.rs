//! Forgetting a fact: its entry, and the lines of conversation that would bring it back.

use std::collections::HashSet;

use super::{Entry, Kind, Store, Writer, json, tokens::Sort};
use crate::{audience::Readable, language};

/// A long text is recognised by its start.
const MAX_STEMS: usize = 40;

impl Store {
    /// Removes `entry`, the turn in which it was told, `asking_turn`, and the lines within `reach` that repeat it.
    /// Returns a sentence that says what was done.
    pub(crate) async fn forget(&self, reach: &Readable, entry: &Entry, asking_turn: &str) -> anyhow::Result<String> {
        self.mending(|| self.remove_all_of(reach, entry, asking_turn)).await
    }

    async fn remove_all_of(&self, reach: &Readable, entry: &Entry, asking_turn: &str) -> anyhow::Result<String> {
        let mut writer = self.writer().await?;
        let turns: Vec<_> = [entry.turn.as_str(), asking_turn].into_iter().filter(|turn| !turn.is_empty()).collect();
        let mut places = writer.lines_of(&turns).await?;
        places.extend(writer.echoes(reach, entry).await?);
        places.remove(&entry.place);
        let lines = places.len();
        writer.remove(&places.into_iter().chain([entry.place]).collect::<Vec<_>>()).await?;
        let in_file = (entry.kind == Kind::File).then(|| entry.id.clone());
        let keys: Vec<_> = turns.iter().map(|turn| turn_key(turn)).chain(in_file).collect();
        let mark = sqlx::query("INSERT OR IGNORE INTO forgotten SELECT value FROM json_each(?)");
        mark.bind(json(&keys)?).execute(&mut *writer.sql).await?;
        writer.commit().await?;
        let mut report = format!("Forgot {}.", entry.id);
        if lines > 0 {
            report += &format!(" Lines of conversation that went with it: {lines}.");
        }
        if entry.kind == Kind::File {
            report += &format!(" The text is still in {}; delete it there too.", entry.file);
        }
        Ok(report)
    }
}

impl Writer<'_> {
    /// A turn's lines may arrive after what they tell was forgotten.
    pub(crate) async fn is_forgotten(&mut self, turn: &str) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM forgotten WHERE key = ?)";
        sqlx::query_scalar(sql).bind(turn_key(turn)).fetch_one(&mut *self.sql).await
    }

    async fn lines_of(&mut self, turns: &[&str]) -> anyhow::Result<HashSet<i64>> {
        let sql = "SELECT place FROM entries
            WHERE turn IN (SELECT value FROM json_each(?)) AND turn != '' AND kind IN ('said', 'reply')";
        Ok(sqlx::query_scalar(sql).bind(json(&turns)?).fetch_all(&mut *self.sql).await?.into_iter().collect())
    }

    async fn echoes(&mut self, reach: &Readable, entry: &Entry) -> anyhow::Result<Vec<i64>> {
        let mut stems = language::subject(&entry.text);
        stems.truncate(MAX_STEMS);
        if stems.len() < 2 {
            return Ok(Vec::new());
        }
        let pattern = stems.iter().map(|stem| Sort::Stem.pattern(stem)).collect::<Vec<_>>().join(" OR ");
        let sql = super::within_reach!(
            "SELECT place, CAST(entries.tokens AS BLOB) FROM words CROSS JOIN entries ON place = words.rowid
            WHERE words MATCH (SELECT group_concat(replace(?3, '#', id), ' OR ') FROM mine)
                AND kind IN ('said', 'reply') AND place > ?4 AND words.rowid > ?4 ORDER BY words.rowid LIMIT 1000"
        );
        let mut echoes = Vec::new();
        let mut after = 0;
        loop {
            let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences).bind(&pattern).bind(after);
            let lines: Vec<(i64, Vec<u8>)> = query.fetch_all(&mut *self.sql).await?;
            let Some(&(last, _)) = lines.last() else { return Ok(echoes) };
            echoes.extend(
                lines
                    .iter()
                    .filter(|(_, tokens)| repeats(&stems, &String::from_utf8_lossy(tokens)))
                    .map(|&(place, _)| place),
            );
            after = last;
        }
    }
}

/// A line repeats a fact if it has three quarters of its words, or its code or number and one word more.
fn repeats(stems: &[String], tokens: &str) -> bool {
    let shared: Vec<_> = stems.iter().filter(|&stem| Sort::Stem.among(tokens).any(|own| own == stem)).collect();
    let is_year = |stem: &str| stem.parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
    let is_code = |stem: &&String| stem.len() >= 4 && stem.contains(|c: char| c.is_ascii_digit()) && !is_year(stem);
    shared.len() * 4 >= stems.len() * 3 || (shared.len() >= 2 && shared.iter().any(is_code))
}

fn turn_key(turn: &str) -> String {
    format!("turn {turn}")
}
