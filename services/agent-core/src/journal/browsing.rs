//! What the console reads across sessions.

use bus::console::{Caching, FoundMessage, ListTurns, Spending, SpentOn, TurnRow};
use chrono::NaiveDate;
use domain::{Time, session::SessionKey, text::shorten};
use engine::{ports::JournalError, records::Turn};
use sqlx::{query_as, types::Json};

use super::{Sqlite, unreadable};

const MAX_WORDS: usize = 8;
const MAX_WORD_CHARS: usize = 64;
const EXCERPT_CHARS: usize = 200;

impl Sqlite {
    /// With its length.
    pub(crate) async fn session_by_id(&self, id: i64) -> Result<Option<(SessionKey, u64)>, JournalError> {
        let one = "SELECT json, (SELECT coalesce(max(seq) + 1, 0) FROM entries WHERE session = ?1) FROM sessions WHERE id = ?1";
        let row: Option<(String, i64)> = query_as(one).bind(id).fetch_optional(&self.pool).await.map_err(unreadable)?;
        Ok(row.and_then(|(key, length)| Some((self.parse.one("session", &key)?, length as u64))))
    }

    pub(crate) async fn latest_turns(&self, before: Option<i64>) -> Result<Vec<TurnRow>, JournalError> {
        let page = "SELECT t.rowid, t.json,
                coalesce((SELECT substr(e.json ->> '$.message.text', 1, 400) FROM sessions s JOIN entries e ON e.session = s.id
                    WHERE s.key = (SELECT group_concat(value, '/') FROM json_each(t.json, '$.session'))
                    AND e.seq = t.json ->> '$.firstSeq' AND json_valid(e.json) AND e.json ->> '$.turn' = t.id), ''),
                (SELECT total(json ->> '$.cost') FROM model_calls WHERE turn >= t.id AND turn < t.id || '/' AND json_valid(json))
            FROM turns t WHERE t.rowid < ? AND +t.conversation IS NOT NULL AND json_valid(t.json)
            ORDER BY t.rowid DESC LIMIT ?";
        let query = query_as(page).bind(before.unwrap_or(i64::MAX)).bind(ListTurns::PAGE as i64);
        let rows: Vec<(i64, String, String, f64)> = query.fetch_all(&self.pool).await.map_err(unreadable)?;
        let row = |(position, json, asked, cost): (i64, String, String, f64)| {
            let Turn { id, started, ended, actor, .. } = self.parse.one("turn", &json)?;
            Some(TurnRow {
                position,
                id,
                started,
                ended: ended.as_ref().map(|ending| ending.at),
                outcome: ended.map_or("running".into(), |ending| ending.outcome),
                agent: actor.agent,
                person: actor.person,
                chat: actor.chat,
                wake: actor.wake.map(|wake| wake.name),
                asked: shorten(&asked, EXCERPT_CHARS),
                cost,
            })
        };
        Ok(rows.into_iter().filter_map(row).collect())
    }

    pub(crate) async fn find_messages(&self, words: &str) -> Result<Vec<FoundMessage>, JournalError> {
        let words: Vec<_> = words.split_whitespace().take(MAX_WORDS).collect();
        let Some(first) = words.first() else { return Ok(Vec::new()) };
        let found = "SELECT s.id, s.json, e.seq, e.at, e.json ->> '$.message.text'
            FROM entries e CROSS JOIN sessions s ON s.id = e.session
            WHERE NOT s.one_off AND CASE WHEN json_valid(e.json) THEN e.json ->> '$.message.role' IN ('user', 'assistant')
                AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE e.json ->> '$.message.text' NOT GLOB value) END
            ORDER BY e.rowid DESC LIMIT 50";
        let patterns: Vec<_> = words.iter().map(|word| pattern(word)).collect();
        let rows = query_as(found).bind(Json(patterns)).fetch_all(&self.pool).await.map_err(unreadable)?;
        let row = |(session, key, seq, at, text): (i64, String, i64, i64, String)| {
            let (key, at) = (self.parse.one("session", &key)?, Time::from_timestamp(at, 0)?);
            Some(FoundMessage { session, key, seq: seq as u64, at, excerpt: excerpt(&text, first) })
        };
        Ok(rows.into_iter().filter_map(row).collect())
    }

    /// `start` is when the day `since` began.
    pub(crate) async fn spending(&self, since: NaiveDate, start: Time) -> Result<Spending, JournalError> {
        let days = query_as("SELECT day, account, tokens, cost FROM spending WHERE day >= ?").bind(since.to_string());
        let days: Vec<(String, String, i64, f64)> = days.fetch_all(&self.pool).await.map_err(unreadable)?;
        // The calls are in the order of time, so only those of the period are read.
        let caching = "SELECT (json ->> '$.provider') || '/' || (json ->> '$.model') AS model,
                coalesce(sum(json ->> '$.usage.input'), 0), coalesce(sum(json ->> '$.usage.cacheRead'), 0)
            FROM model_calls WHERE json_valid(json) AND id > coalesce((SELECT id FROM model_calls
                WHERE CASE WHEN json_valid(json) THEN unixepoch(json ->> '$.at') < ? END ORDER BY id DESC LIMIT 1), 0)
            GROUP BY model HAVING model IS NOT NULL";
        let caching: Vec<(String, i64, i64)> =
            query_as(caching).bind(start.timestamp()).fetch_all(&self.pool).await.map_err(unreadable)?;
        let dated = |(day, account, tokens, cost): (String, _, _, _)| {
            Some(SpentOn { day: day.parse().ok()?, account, tokens, cost })
        };
        Ok(Spending {
            days: days.into_iter().filter_map(dated).collect(),
            caching: caching.into_iter().map(|(model, input, cached)| Caching { model, input, cached }).collect(),
        })
    }
}

/// SQLite knows no case beyond ASCII, so each letter becomes a set of its forms.
fn pattern(word: &str) -> String {
    let forms = |c: char| match c {
        'е' | 'Е' | 'ё' | 'Ё' => "[еЕёЁ]".into(),
        '*' | '?' | '[' => format!("[{c}]"),
        c if c.is_alphabetic() => format!("[{}{}]", c.to_lowercase(), c.to_uppercase()),
        c => c.to_string(),
    };
    format!("*{}*", word.chars().take(MAX_WORD_CHARS).map(forms).collect::<String>())
}

/// From a few words before the first that has `word` in it.
fn excerpt(text: &str, word: &str) -> String {
    let plain = |text: &str| text.to_lowercase().replace('ё', "е");
    let (words, wanted) = (text.split_whitespace(), plain(word));
    let skipped = words.clone().position(|own| plain(own).contains(&wanted)).unwrap_or(0).saturating_sub(8);
    let shown = (skipped > 0).then_some("…").into_iter().chain(words.skip(skipped).take(EXCERPT_CHARS));
    shorten(&shown.collect::<Vec<_>>().join(" "), EXCERPT_CHARS)
}
