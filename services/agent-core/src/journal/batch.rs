//! Spells changes as SQL. Several statements travel to SQLite's thread together, because each trip costs more than
//! most statements do.

use domain::session::{Body, SessionKey};
use engine::records::{Change, Purpose};
use sqlx::{AssertSqlSafe, Encode, Sqlite, SqliteConnection, Type, query_with, sqlite::SqliteArguments, types::Json};

use super::requests::Bases;

/// Parameters are positional over the whole batch, so a statement uses `?` and never `?1`.
#[derive(Default)]
pub(super) struct Batch {
    sql: String,
    arguments: SqliteArguments,
    unencodable: Option<sqlx::error::BoxDynError>,
}

impl Batch {
    pub(super) fn statement(&mut self, sql: &'static str) -> &mut Self {
        self.sql.extend([sql, ";"]);
        self
    }

    pub(super) fn bind<'t>(&mut self, value: impl Encode<'t, Sqlite> + Type<Sqlite>) -> &mut Self {
        if let Err(error) = sqlx::Arguments::add(&mut self.arguments, value) {
            self.unencodable = Some(error);
        }
        self
    }

    /// Runs what has been added, and leaves the batch empty.
    pub(super) async fn run(&mut self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        match std::mem::take(self) {
            Self { unencodable: Some(error), .. } => Err(sqlx::Error::Encode(error)),
            Self { sql, .. } if sql.is_empty() => Ok(()),
            // The text is made of constants alone.
            Self { sql, arguments, .. } => query_with(AssertSqlSafe(sql), arguments).execute(db).await.map(drop),
        }
    }

    pub(super) fn add(&mut self, change: &Change, bases: &mut Bases) {
        match change {
            Change::Seen(key) => self.statement("INSERT OR IGNORE INTO seen VALUES (?, unixepoch())").bind(key),
            Change::Wording { message, digest } => {
                self.statement("INSERT OR REPLACE INTO wordings VALUES (?, ?)").bind(message).bind(digest)
            }
            Change::Input(input) => {
                self.statement("INSERT OR IGNORE INTO inputs (id, json) VALUES (?, ?)").bind(&input.id).bind(Json(input))
            }
            Change::InputTaken(id) => self.statement("DELETE FROM inputs WHERE id = ?").bind(id),
            Change::Turn(turn) => {
                let own = !matches!(turn.purpose, Purpose::Delegated { .. });
                self.statement(
                    "INSERT INTO turns VALUES (?, ?, ?, ?)
                     ON CONFLICT (id) DO UPDATE SET unfinished = excluded.unfinished, json = excluded.json",
                )
                .bind(&turn.id)
                .bind(own.then_some(&turn.session.conversation))
                .bind(own && turn.ended.is_none())
                .bind(Json(turn))
            }
            Change::Entry(session, entry) => {
                if entry.seq == 0 {
                    self.open_session(session);
                }
                self.statement("INSERT OR IGNORE INTO entries SELECT id, ?, ?, ?, ? FROM sessions WHERE key = ?")
                    .bind(entry.seq as i64)
                    .bind(entry.at.timestamp())
                    .bind(if let Body::Summary { keep_from, .. } = entry.body { Some(keep_from as i64) } else { None })
                    .bind(Json(entry))
                    .bind(session.to_string())
            }
            Change::ModelCall(session, call, request) => {
                let id = bases.write(self, session, request);
                self.statement("INSERT OR REPLACE INTO model_calls VALUES (?, ?, ?)").bind(id).bind(&call.turn).bind(Json(call))
            }
            Change::Spend { accounts, day, spend } => self
                .statement(
                    "INSERT INTO spending SELECT ?, value, ?, ? FROM json_each(?) WHERE true
                     ON CONFLICT DO UPDATE SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost",
                )
                .bind(day.to_string())
                .bind(spend.tokens)
                .bind(if spend.cost.is_finite() { spend.cost } else { 0.0 })
                .bind(Json(accounts)),
            Change::Outbox(item) => self
                .statement("INSERT INTO outbox (id, person, json) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET json = excluded.json")
                .bind(&item.delivery.id)
                .bind(&item.person)
                .bind(Json(item)),
            Change::OutboxSettled { id, failure } => {
                self.statement("UPDATE outbox SET settled = unixepoch(), failure = ? WHERE id = ?").bind(failure).bind(id)
            }
            Change::OutboxWithdrawn(id) => self.statement("DELETE FROM outbox WHERE id = ?").bind(id),
            Change::Fact { kind, key, json: Some(json) } => {
                self.statement("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)").bind(kind).bind(key).bind(json)
            }
            Change::Fact { kind, key, json: None } => {
                self.statement("DELETE FROM facts WHERE kind = ? AND key = ?").bind(kind).bind(key)
            }
            Change::Event(at, what) => {
                self.statement("INSERT INTO events (at, json) VALUES (unixepoch(), ?)").bind(Json((at, what)))
            }
            // It takes several trips, which the writer makes.
            Change::SessionDeleted(_) => self,
        };
    }

    fn open_session(&mut self, session: &SessionKey) {
        self.statement("INSERT OR IGNORE INTO sessions (key, conversation, one_off, json) VALUES (?, ?, ?, ?)")
            .bind(session.to_string())
            .bind(&session.conversation)
            .bind(session.name.starts_with(SessionKey::ONE_OFF))
            .bind(Json(session));
    }
}
