//! Opens a service's SQLite database, and brings it up to date.
//!
//! Invariant: a database gets its name only once it is whole. So an empty one was emptied, and is no first start.

mod fault;
mod loss;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

pub use self::{
    fault::{Error, Fault},
    loss::{Loss, tell_of_loss, vanished},
};

const HEADER_BYTES: u64 = 100;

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
/// One that was emptied, or is from a later release, is refused. One that has vanished is begun anew, and leaves a
/// [`Loss`]. Before a migration, the database is copied to `<name>.v<N>.snapshot`.
pub async fn open(state: &Path, name: &str, migrator: &Migrator, connections: u32) -> Result<SqlitePool, Error> {
    let path = path_of(state, name);
    let opening = async {
        if !path.try_exists()? && loss::was_made(&path) {
            loss::record(&path)?;
        }
        connect(&path, migrator, connections).await
    };
    let pool = opening.await.map_err(|fault| Error::new(&path, fault))?;
    loss::mark_as_made(&path);
    Ok(pool)
}

/// Like [`open`], for what a service can do without. A damaged or emptied one becomes `<name>.damaged`, in place of
/// any earlier one, and a new one is begun. It is read whole at each start, so it should be small.
pub async fn open_rebuildable(
    state: &Path,
    name: &str,
    migrator: &Migrator,
    connections: u32,
) -> Result<SqlitePool, Error> {
    let path = path_of(state, name);
    let checked = async || {
        let pool = connect(&path, migrator, connections).await?;
        let verdict = quick_check(&mut *pool.acquire().await?, None).await;
        if verdict.is_err() {
            pool.close().await;
        }
        verdict.map(|()| pool)
    };
    let opening = async {
        match checked().await {
            Err(fault) if fault.is_damage() => {
                tracing::warn!(path = %path.display(), %fault, "a database is set aside, and begun anew");
                fs::rename(&path, path.with_extension("damaged"))?;
                checked().await
            }
            outcome => outcome,
        }
    };
    opening.await.map_err(|fault| Error::new(&path, fault))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Its service has never run here.
    Absent,
    Vanished,
    Whole,
    /// Only a full-text index is damaged, which can be made again from the rest.
    IndexDamaged,
}

/// The databases that a state folder has or had. A name may come more than once.
pub fn names(state: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(state).into_iter().flatten().flatten().filter_map(|entry| {
        let file = entry.file_name().into_string().ok()?;
        let (name, ending) = file.rsplit_once('.')?;
        ["sqlite", "sqlite-wal", loss::MADE].contains(&ending).then(|| name.into())
    })
}

/// Makes the checks of [`open`] and reads every page, with nothing changed. Its service may be running.
///
/// Without a `migrator`, it is somebody else's database, which may be empty and of any format.
pub async fn examine(state: &Path, name: &str, migrator: Option<&Migrator>) -> Result<Condition, Error> {
    let path = path_of(state, name);
    let examining = async {
        if !path.try_exists()? {
            return Ok(if loss::was_made(&path) { Condition::Vanished } else { Condition::Absent });
        }
        if migrator.is_some() || loss::is_marked(&path) {
            ensure_not_emptied(&path)?;
        }
        // Without a log there is no writer, and opening it as immutable leaves no files behind.
        let idle = !log_of(&path).exists();
        let options = SqliteConnectOptions::new().filename(&path).read_only(true).immutable(idle);
        let mut connection = options.connect().await?;
        let condition = async {
            if let Some(migrator) = migrator {
                stored_format(&mut connection, &path, migrator).await?;
            }
            condition(&mut connection).await
        };
        let condition = condition.await;
        connection.close().await?;
        condition
    };
    examining.await.map_err(|fault| Error::new(&path, fault))
}

/// SQLite's own check of one table, or of the whole database.
pub async fn quick_check(connection: &mut SqliteConnection, table: Option<&str>) -> Result<(), Fault> {
    let query = match table {
        Some(table) => sqlx::query_scalar("SELECT * FROM pragma_quick_check(?) LIMIT 1").bind(table),
        None => sqlx::query_scalar("PRAGMA quick_check(1)"),
    };
    let verdict: String = query.fetch_one(connection).await?;
    if verdict == "ok" { Ok(()) } else { Err(Fault::Damaged(domain::text::shorten(&verdict, 200))) }
}

async fn condition(connection: &mut SqliteConnection) -> Result<Condition, Fault> {
    let damage = match quick_check(connection, None).await {
        Err(fault) if fault.is_damage() => fault,
        outcome => return outcome.map(|()| Condition::Whole),
    };
    // A virtual table has no page of its own.
    let tables = sqlx::query_as("SELECT name, rootpage = 0 FROM sqlite_schema WHERE type = 'table'");
    let tables: Vec<(String, bool)> = tables.fetch_all(&mut *connection).await?;
    let mut in_an_index = false;
    for (table, is_index) in tables {
        match quick_check(connection, Some(&table)).await {
            Err(_) if is_index => in_an_index = true,
            verdict => verdict?,
        }
    }
    if in_an_index { Ok(Condition::IndexDamaged) } else { Err(damage) }
}

fn path_of(state: &Path, name: &str) -> PathBuf {
    state.join(format!("{name}.sqlite"))
}

fn log_of(path: &Path) -> PathBuf {
    path.with_extension("sqlite-wal")
}

async fn connect(path: &Path, migrator: &Migrator, connections: u32) -> Result<SqlitePool, Fault> {
    if !path.try_exists()? {
        create(path, migrator).await?;
    }
    ensure_not_emptied(path)?;
    let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
    let pool = pool.idle_timeout(None).max_lifetime(None).connect_with(options(path)).await?;
    let migrated = migrate(&pool, path, migrator).await;
    if migrated.is_err() {
        pool.close().await;
    }
    migrated.map(|()| pool)
}

async fn create(path: &Path, migrator: &Migrator) -> Result<(), Fault> {
    let draft = path.with_extension("draft");
    // This also empties what an interrupted start has left.
    let file = File::create(&draft)?;
    let options = options(&draft).journal_mode(SqliteJournalMode::Memory).synchronous(SqliteSynchronous::Off);
    let mut connection = options.connect().await?;
    let migrated = migrator.run(&mut connection).await;
    connection.close().await?;
    migrated?;
    file.sync_all()?;
    // SQLite would apply the log of the database that is gone to this one.
    if log_of(path).exists() {
        fs::rename(log_of(path), path.with_extension("old-wal"))?;
    }
    fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map_err(Fault::from)
}

/// It comes before SQLite sees the file, which would take it for a new one and delete its log. No connection of this
/// process may be open, because closing the file drops their locks.
fn ensure_not_emptied(path: &Path) -> Result<(), Fault> {
    let mut header = Vec::new();
    File::open(path).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut header))?;
    if header.iter().all(|byte| *byte == 0) { Err(Fault::Emptied) } else { Ok(()) }
}

fn newest(migrator: &Migrator) -> i64 {
    migrator.iter().map(|migration| migration.version).max().unwrap_or(0)
}

async fn stored_format(connection: &mut SqliteConnection, path: &Path, migrator: &Migrator) -> Result<i64, Fault> {
    let has_history = "SELECT count(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'";
    let mut stored = 0;
    if sqlx::query_scalar(has_history).fetch_one(&mut *connection).await? {
        let newest = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";
        stored = sqlx::query_scalar(newest).fetch_one(&mut *connection).await?;
    }
    match newest(migrator) {
        known if stored > known => Err(Fault::Later { stored, known }),
        // With no mark, it is a first start of release 0.1 that was interrupted.
        known if stored == 0 && known > 0 && loss::is_marked(path) => Err(Fault::Emptied),
        _ => Ok(stored),
    }
}

async fn migrate(pool: &SqlitePool, path: &Path, migrator: &Migrator) -> Result<(), Fault> {
    let mut connection = pool.acquire().await?;
    let known = newest(migrator);
    let stored = stored_format(&mut connection, path, migrator).await?;
    if stored == known {
        return Ok(());
    }
    if stored > 0 {
        let snapshot = path.with_extension(format!("v{stored}.snapshot"));
        // Left by an attempt that was interrupted, if it is there at all.
        let _ = fs::remove_file(&snapshot);
        sqlx::query("VACUUM INTO ?").bind(snapshot.to_string_lossy()).execute(&mut *connection).await?;
        tracing::info!(from = stored, to = known, snapshot = %snapshot.display(), "migrating");
    }
    Ok(migrator.run(&mut *connection).await?)
}
