//! OpenClaw's state on disk: SQLite databases in the current generation, JSON files in the one before.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use sqlx::{
    Connection, FromRow, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use crate::{Import, document};

/// For one transcript or state file.
pub(crate) const MAX_STATE_BYTES: u64 = 512 << 20;

/// A database that does not exist has no rows.
#[derive(Default)]
pub(crate) struct Database {
    path: PathBuf,
    connection: Option<SqliteConnection>,
    _copy: Option<tempfile::TempDir>,
}

impl Database {
    /// Even a reader writes beside a database in WAL mode, so one with a log is read from a copy.
    pub(crate) async fn open(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let opening = async {
            let log = path.with_extension("sqlite-wal");
            let mut copy = None;
            let mut options = SqliteConnectOptions::new().filename(path).read_only(true).immutable(true);
            if log.metadata().is_ok_and(|log| log.len() > 0) {
                let folder = copy.insert(tempfile::tempdir()?).path();
                std::fs::copy(path, folder.join("copy"))?;
                std::fs::copy(log, folder.join("copy-wal"))?;
                options = SqliteConnectOptions::new().filename(folder.join("copy"));
            }
            anyhow::Ok(Self {
                path: path.into(),
                connection: Some(SqliteConnection::connect_with(&options).await?),
                _copy: copy,
            })
        };
        opening.await.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Nor has a table that this release of OpenClaw lacks.
    pub(crate) async fn rows<T>(&mut self, sql: &'static str, arguments: &[&str]) -> anyhow::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        let Some(connection) = &mut self.connection else { return Ok(Vec::new()) };
        let query = arguments.iter().fold(sqlx::query_as(sql), |query, argument| query.bind(*argument));
        match query.fetch_all(connection).await {
            Err(sqlx::Error::Database(error)) if error.message().starts_with("no such table") => Ok(Vec::new()),
            rows => rows.with_context(|| {
                format!("cannot read {}; stop OpenClaw, run `openclaw doctor`, and try again", self.path.display())
            }),
        }
    }

    /// The query's one column, as JSON.
    pub(crate) async fn documents(&mut self, sql: &'static str) -> anyhow::Result<Vec<Value>> {
        let rows: Vec<(String,)> = self.rows(sql, &[]).await?;
        let parsed = rows.iter().map(|(text,)| serde_json::from_str(text).ok());
        parsed
            .collect::<Option<_>>()
            .with_context(|| format!("{} holds a damaged row; run `openclaw doctor`", self.path.display()))
    }
}

impl Import {
    /// Null if it is missing; also if it is damaged, which is reported.
    pub(crate) fn state_file(&mut self, path: &Path) -> Value {
        document::json(path, MAX_STATE_BYTES).unwrap_or_else(|error| {
            self.left(self.short(path), format!("{error:#}"));
            Value::Null
        })
    }

    /// A path as the report shows it.
    pub(crate) fn short(&self, path: &Path) -> String {
        path.strip_prefix(&self.folder).unwrap_or(path).display().to_string()
    }
}
