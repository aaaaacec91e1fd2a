//! What outlives the process: each server's last tool list, and its login.

use std::path::Path;

use bus::slices::McpTransport;
use domain::Secret;
use rmcp::transport::auth::{AuthError, CredentialStore, StoredCredentials};
use serde_json::json;
use sqlx::{SqlitePool, types::Json};

use crate::{catalog::Listing, digest::digest};

pub(crate) const DATABASE: &str = "mcp";
static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();

pub(crate) struct Store(SqlitePool);

/// One server's rows.
#[derive(Clone)]
pub(crate) struct ServerRows {
    pool: SqlitePool,
    server: String,
    identity: String,
}

/// A server's rows as the OAuth client uses it.
pub(crate) struct Login {
    pub(crate) rows: ServerRows,
    /// Refreshing needs it, and rmcp's own record has no place for it.
    pub(crate) client_secret: Option<Secret>,
}

impl Store {
    pub(crate) async fn open(state: &Path) -> anyhow::Result<Self> {
        Ok(Self(service::db::open(state, DATABASE, &MIGRATIONS, 1).await?))
    }

    pub(crate) fn rows(&self, server: &str, transport: &McpTransport) -> ServerRows {
        let identity = match transport {
            McpTransport::Stdio { command, args, .. } => json!([command, args]),
            McpTransport::StreamableHttp { url, .. } | McpTransport::Sse { url, .. } => json!(url),
        };
        ServerRows { pool: self.0.clone(), server: server.into(), identity: digest(&identity) }
    }
}

impl ServerRows {
    pub(crate) async fn listing(&self) -> sqlx::Result<Option<Listing>> {
        let sql = "SELECT tools, instructions, has_resources FROM tool_lists WHERE server = ? AND identity = ?";
        let row = sqlx::query_as(sql).bind(&self.server).bind(&self.identity).fetch_optional(&self.pool).await?;
        Ok(row.map(|(Json(tools), instructions, has_resources)| Listing { tools, instructions, has_resources }))
    }

    pub(crate) async fn keep_listing(&self, listing: &Listing) -> sqlx::Result<()> {
        let query =
            sqlx::query("REPLACE INTO tool_lists VALUES (?, ?, ?, ?, ?)").bind(&self.server).bind(&self.identity);
        let query = query.bind(Json(&listing.tools)).bind(&listing.instructions).bind(listing.has_resources);
        query.execute(&self.pool).await.map(drop)
    }

    pub(crate) async fn login(&self) -> sqlx::Result<Option<(Option<String>, Json<StoredCredentials>)>> {
        let query = sqlx::query_as("SELECT client_secret, credentials FROM logins WHERE server = ? AND identity = ?");
        match query.bind(&self.server).bind(&self.identity).fetch_optional(&self.pool).await {
            // The error may quote a token. The row stays until the next login replaces it.
            Err(sqlx::Error::ColumnDecode { .. }) => {
                tracing::warn!(server = self.server, "a stored login cannot be read; run `llmagent mcp login`");
                Ok(None)
            }
            found => found,
        }
    }

    pub(crate) async fn forget_login(&self) -> sqlx::Result<bool> {
        let done = sqlx::query("DELETE FROM logins WHERE server = ?").bind(&self.server).execute(&self.pool).await?;
        Ok(done.rows_affected() > 0)
    }
}

#[async_trait::async_trait]
impl CredentialStore for Login {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.rows.login().await.map_err(unstored)?.map(|(_, credentials)| credentials.0))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let ServerRows { pool, server, identity } = &self.rows;
        let secret = self.client_secret.as_ref().map(Secret::expose);
        let query = sqlx::query("REPLACE INTO logins VALUES (?, ?, ?, ?)").bind(server).bind(identity).bind(secret);
        query.bind(Json(credentials)).execute(pool).await.map(drop).map_err(unstored)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.rows.forget_login().await.map(drop).map_err(unstored)
    }
}

fn unstored(error: sqlx::Error) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_login_that_cannot_be_read_counts_as_none() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::open(state.path()).await.unwrap();
        let url = Secret::new("https://example.org/mcp");
        let rows = store.rows("docs", &McpTransport::Sse { url, headers: Default::default() });
        for damage in [&b"{\"client"[..], b"[]", b"\xff"] {
            let insert = sqlx::query("REPLACE INTO logins VALUES ('docs', ?, NULL, CAST(? AS TEXT))");
            insert.bind(&rows.identity).bind(damage).execute(&store.0).await.unwrap();
            assert!(rows.login().await.unwrap().is_none());
        }
        assert!(rows.forget_login().await.unwrap());
    }
}
