//! Opens a service's SQLite database, and brings it up to date.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use sqlx::{
    SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

/// How every database here is opened. A commit survives a power cut.
pub fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(Duration::from_secs(10))
        .pragma("journal_size_limit", "16777216")
        .pragma("temp_store", "memory")
}

/// Opens `<name>.sqlite` in a state folder, with at most `connections` at once.
///
/// Data from a later release is refused. Before a migration, the database is copied to `<name>.v<N>.snapshot`.
pub async fn open(state: &Path, name: &str, migrator: &Migrator, connections: u32) -> anyhow::Result<SqlitePool> {
    let path = state.join(format!("{name}.sqlite"));
    let opening = async {
        let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
        let pool = pool.idle_timeout(None).max_lifetime(None).connect_with(options(&path)).await?;
        migrate(&pool, &path, migrator).await?;
        anyhow::Ok(pool)
    };
    opening.await.with_context(|| format!("cannot open {}", path.display()))
}

async fn migrate(pool: &SqlitePool, path: &Path, migrator: &Migrator) -> anyhow::Result<()> {
    let mut connection = pool.acquire().await?;
    let known = migrator.iter().map(|migration| migration.version).max().unwrap_or(0);
    let has_history = "SELECT count(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'";
    let mut stored = 0;
    if sqlx::query_scalar(has_history).fetch_one(&mut *connection).await? {
        let newest = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";
        stored = sqlx::query_scalar(newest).fetch_one(&mut *connection).await?;
    }
    if stored > known {
        bail!("it has format {stored}, and this release reads up to {known}; upgrade llmagent, or restore a backup");
    }
    if stored == known {
        return Ok(());
    }
    if stored > 0 {
        let snapshot = path.with_extension(format!("v{stored}.snapshot"));
        // Left by an attempt that was interrupted, if it is there at all.
        let _ = std::fs::remove_file(&snapshot);
        sqlx::query("VACUUM INTO ?").bind(snapshot.to_string_lossy()).execute(&mut *connection).await?;
        tracing::info!(from = stored, to = known, snapshot = %snapshot.display(), "migrating");
    }
    Ok(migrator.run(&mut *connection).await?)
}
