//! Erases a session from every table. What it cost stays, since that holds no words.

use domain::session::SessionKey;
use sqlx::{SqliteConnection, SqliteExecutor, query, query_scalar, types::Json};

use super::requests;

pub(super) async fn turns_of(db: impl SqliteExecutor<'_>, session: &SessionKey) -> sqlx::Result<Vec<String>> {
    let own = "SELECT id FROM turns
        WHERE conversation = ? AND CASE WHEN json_valid(json) THEN json -> '$.session' END = json(?)";
    query_scalar(own).bind(&session.conversation).bind(Json(session)).fetch_all(db).await
}

/// Within a transaction.
pub(super) async fn delete(db: &mut SqliteConnection, session: &SessionKey) -> sqlx::Result<()> {
    let tidying = session.for_tidying();
    let own = [turns_of(&mut *db, session).await?, turns_of(&mut *db, &tidying).await?].concat();
    // A delegate's id is its turn's, a dot and more. A slash sorts right after a dot.
    let with_delegates = "SELECT turns.id FROM json_each(?) own, turns
        WHERE turns.id = own.value OR (turns.id > own.value || '.' AND turns.id < own.value || '/')";
    let turns: Vec<String> = query_scalar(with_delegates).bind(Json(own)).fetch_all(&mut *db).await?;
    let of_delegates = "SELECT key FROM sessions WHERE one_off AND conversation = ?
        AND CASE WHEN json_valid(json) THEN substr(json ->> 'name', 2) END IN (SELECT value FROM json_each(?))";
    let of_delegates = query_scalar(of_delegates).bind(&session.conversation).bind(Json(&turns));
    let mut sessions: Vec<String> = of_delegates.fetch_all(&mut *db).await?;
    sessions.extend([session.to_string(), tidying.to_string()]);
    make_other_requests_whole(db, &turns).await?;
    for statement in [
        "DELETE FROM requests WHERE id IN (SELECT id FROM model_calls WHERE turn IN (SELECT value FROM json_each(?1)))",
        // The answer to a command, such as `/why`, names no session and may quote one.
        "DELETE FROM outbox WHERE CASE WHEN json_valid(json) THEN coalesce(
            json ->> '$.cause.turn' IN (SELECT value FROM json_each(?1)),
            settled IS NOT NULL AND json_array_length(json, '$.delivery.answers') > 0) END",
        "DELETE FROM turns WHERE id IN (SELECT value FROM json_each(?1))",
        "DELETE FROM events WHERE CASE WHEN json_valid(json) THEN json ->> '$[1].scope.session' END
            IN (SELECT value FROM json_each(?2))",
        "DELETE FROM entries WHERE session IN (SELECT id FROM sessions WHERE key IN (SELECT value FROM json_each(?2)))",
        "DELETE FROM sessions WHERE key IN (SELECT value FROM json_each(?2))",
    ] {
        query(statement).bind(Json(&turns)).bind(Json(&sessions)).execute(&mut *db).await?;
    }
    Ok(())
}

/// A request of another session may be stored as its difference from one of these turns'.
async fn make_other_requests_whole(db: &mut SqliteConnection, turns: &[String]) -> sqlx::Result<()> {
    let dependent = "WITH own AS (SELECT id FROM model_calls WHERE turn IN (SELECT value FROM json_each(?)))
        SELECT id FROM requests WHERE base IN own AND id NOT IN own";
    for id in query_scalar(dependent).bind(Json(turns)).fetch_all(&mut *db).await? {
        let body = requests::read(&mut *db, id).await?.unwrap_or_default();
        let whole = query("UPDATE requests SET base = NULL, head = 0, tail = 0, middle = ? WHERE id = ?");
        whole.bind(body.as_bytes()).bind(id).execute(&mut *db).await?;
    }
    Ok(())
}
