//! Retired entries: out of recall, and still there.

use bus::memory::Retired;

use super::{Entry, Store, Telling, Writer, json, select_entries};
use crate::audience::Readable;

impl Store {
    /// The entries whose place `successor` took.
    pub(crate) async fn replaced_by(&self, reach: &Readable, successor: &str) -> sqlx::Result<Vec<Entry>> {
        let query =
            sqlx::query_as(select_entries!("WHERE e.place IN (SELECT place FROM retired WHERE successor = ?3)"));
        query.bind(&reach.space).bind(&reach.audiences).bind(successor).fetch_all(&self.pool).await
    }
}

impl Writer<'_> {
    pub(crate) async fn place_of(&mut self, space: &str, id: &str) -> sqlx::Result<i64> {
        let query = sqlx::query_scalar("SELECT place FROM entries WHERE space = ? AND id = ?");
        query.bind(space).bind(id).fetch_one(&mut *self.sql).await
    }

    /// An entry or a line that has been erased meanwhile is passed over.
    pub(crate) async fn retire(&mut self, place: i64, why: &Retired, tellings: &[Telling]) -> anyhow::Result<()> {
        let mark = sqlx::query("REPLACE INTO retired SELECT place, ?, ? FROM entries WHERE place = ?");
        mark.bind(&why.by).bind(json(why)?).bind(place).execute(&mut *self.sql).await?;
        let outdated = "INSERT OR IGNORE INTO outdated SELECT place, ?, value FROM entries, json_each(?)
            WHERE place = ? AND instr(text, value)";
        for Telling { line, sentences } in tellings {
            sqlx::query(outdated).bind(place).bind(json(sentences)?).bind(line.place).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// A line of a file comes back from the core with no turn.
    pub(crate) async fn note_turn(&mut self, place: i64, turn: &str) -> sqlx::Result<()> {
        let query = sqlx::query("UPDATE entries SET turn = ? WHERE place = ? AND turn = ''");
        query.bind(turn).bind(place).execute(&mut *self.sql).await.map(drop)
    }

    pub(crate) async fn bring_back(&mut self, place: i64) -> sqlx::Result<()> {
        for sql in ["DELETE FROM retired WHERE place = ?", "DELETE FROM outdated WHERE note = ?"] {
            sqlx::query(sql).bind(place).execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}
