//! Copies a service's database, and does not hold the service up.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::ensure;
use sqlx::{ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::scratch::Scratch;

pub(super) struct Database {
    pub(super) real: PathBuf,
    /// In the archive.
    pub(super) name: PathBuf,
    /// As of one instant, in a file that no longer has a name.
    pub(super) copy: anyhow::Result<File>,
    /// The connection that made the copy, and what it knew of other connections' commits just before.
    source: Option<(SqliteConnection, i64)>,
}

/// The database's commits that are not yet in its main file.
pub(super) fn log_of(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    path.into()
}

impl Database {
    pub(super) async fn copy(real: PathBuf, name: PathBuf, scratch: &Scratch) -> Self {
        let mut source = None;
        let copy = async {
            let size = |path: &Path| path.metadata().map_or(0, |file| file.len());
            if size(&real) == 0 {
                // Its service may be creating it.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            // SQLite would take it for a new one, and delete its log.
            ensure!(size(&real) > 0, "it is empty");
            let copy = scratch.with_room_for(size(&real) + size(&log_of(&real)))?;
            let mut connection = SqliteConnectOptions::new().filename(&real).connect().await?;
            let version = version(&mut connection).await;
            let (connection, _) = source.insert((connection, *version.as_ref().unwrap_or(&0)));
            version?;
            sqlx::query("VACUUM INTO ?").bind(copy.path().to_string_lossy()).execute(connection).await?;
            Ok(copy.into_file())
        };
        Self { copy: copy.await, real, name, source }
    }

    pub(super) async fn has_changed(&mut self) -> bool {
        let Some((connection, then)) = &mut self.source else { return false };
        version(connection).await.is_ok_and(|now| now != *then)
    }

    /// Must come before this process opens the file in any other way, which would drop SQLite's locks on it.
    pub(super) async fn close(&mut self) {
        if let Some((connection, _)) = self.source.take() {
            // It has written nothing.
            let _ = connection.close().await;
        }
    }
}

async fn version(connection: &mut SqliteConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("PRAGMA data_version").fetch_one(connection).await
}
