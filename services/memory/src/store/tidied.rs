//! How far tidying has read each session.

use domain::Time;

use super::{Entry, Store, Writer, select_entries};
use crate::audience::{Partition, Readable};

impl Store {
    /// The oldest first. In a session that has never been tidied they begin at `since`.
    pub(crate) async fn untidied(
        &self,
        partition: &Partition,
        session: &str,
        since: Time,
        limit: usize,
    ) -> sqlx::Result<Vec<Entry>> {
        let sql = select_entries!(
            "WHERE e.session = ?3 AND e.session != '' AND e.kind IN ('said', 'reply') AND coalesce(
                e.place > (SELECT place FROM tidied WHERE shelf = e.shelf AND session = ?3), e.at >= ?4)
            ORDER BY e.place LIMIT ?5"
        );
        let reach = Readable::only(partition);
        let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences).bind(session);
        query.bind(since.timestamp()).bind(limit as i64).fetch_all(&self.pool).await
    }
}

impl Writer<'_> {
    /// False: it had come that far already.
    pub(crate) async fn mark_tidied(&mut self, partition: &Partition, session: &str, until: i64) -> sqlx::Result<bool> {
        let number = self.partition(partition).await?;
        let sql = "INSERT INTO tidied VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET place = ?3 WHERE place < ?3";
        Ok(sqlx::query(sql).bind(number).bind(session).bind(until).execute(&mut *self.sql).await?.rows_affected() > 0)
    }
}
