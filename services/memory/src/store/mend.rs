//! Makes again what follows from the entries: the search index and the counter of places.

use service::db::{self, Fault};
use sqlx::{ConnectOptions, Connection};

use super::{Store, place};

impl Store {
    /// Does `work`, which must change nothing when it fails. If it meets damage, rebuilds the index and tries again.
    pub(crate) async fn mending<T, F>(&self, work: impl Fn() -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        match work().await {
            Err(error) if error.downcast_ref().is_some_and(|error| Fault::of(error).is_damage()) => {
                self.rebuild_index().await?;
                work().await
            }
            outcome => outcome,
        }
    }

    /// It reads two rows, however large the memory is.
    pub(super) async fn mend_at_start(&self) -> sqlx::Result<()> {
        if !sqlx::query_scalar::<_, bool>("SELECT EXISTS (SELECT 1 FROM progress)").fetch_one(&self.pool).await? {
            let progress = "INSERT INTO progress SELECT coalesce(max(place), 0) / ?, 0, 0, '' FROM (
                SELECT place FROM entries UNION ALL SELECT place FROM threads)";
            sqlx::query(progress).bind(place::LINES as i64).execute(&self.pool).await?;
        }
        // An index that was emptied is in good order, and finds nothing. Every entry has several tokens.
        let misses_the_first = "SELECT NOT EXISTS (SELECT 1 FROM words
                WHERE words MATCH '\"' || substr(first.tokens, 1, instr(first.tokens, ' ') - 1) || '\"'
                    AND rowid = first.place)
            FROM entries first ORDER BY place LIMIT 1";
        let misses = sqlx::query_scalar(misses_the_first).fetch_optional(&self.pool).await;
        if !matches!(misses, Ok(None | Some(false))) {
            self.try_rebuilding().await;
        }
        Ok(())
    }

    /// Reads the whole index, on a connection that no search or writer waits for.
    pub(crate) async fn check_index(&self) {
        let checking = async {
            let mut connection = self.pool.connect_options().connect().await?;
            let verdict = db::quick_check(&mut connection, Some("words")).await;
            connection.close().await?;
            verdict
        };
        if checking.await.is_err_and(|fault| fault.is_damage()) {
            self.try_rebuilding().await;
        }
    }

    /// The entries can still be listed and exported without it.
    async fn try_rebuilding(&self) {
        if let Err(error) = self.rebuild_index().await {
            tracing::warn!(%error, "the search index cannot be rebuilt; run `llmagent doctor`");
        }
    }

    async fn rebuild_index(&self) -> sqlx::Result<()> {
        tracing::warn!("the search index is damaged, and is rebuilt from the entries");
        let mut writer = self.writer().await?;
        sqlx::query("INSERT INTO words (words) VALUES ('rebuild')").execute(&mut *writer.sql).await?;
        writer.commit().await
    }
}
