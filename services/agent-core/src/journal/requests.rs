//! Keeps each request's exact body for `why`. A session's next request repeats most of its last, so only the
//! difference is stored.

use std::collections::VecDeque;

use domain::session::SessionKey;
use sqlx::{SqliteConnection, SqliteExecutor, query_as, query_scalar};

use super::batch::Batch;

/// Bounds the work of reading a request, and how long an old one is kept for the sake of a new one.
const MAX_CHAIN: u32 = 100;
/// The latest body is kept whatever its size.
const MAX_HELD_BYTES: usize = 512 << 10;

/// The last request of the sessions that were active last.
pub(super) struct Bases {
    held: VecDeque<Base>,
    last_id: i64,
}

struct Base {
    session: SessionKey,
    id: i64,
    chain: i64,
    length: u32,
    body: Vec<u8>,
}

impl Bases {
    pub(super) async fn load(db: &mut SqliteConnection) -> sqlx::Result<Self> {
        let last_id = query_scalar("SELECT coalesce(max(id), 0) FROM model_calls").fetch_one(db).await?;
        Ok(Self { held: VecDeque::new(), last_id })
    }

    /// Returns the id that the request and its model call share.
    pub(super) fn write(&mut self, batch: &mut Batch, session: &SessionKey, body: &str) -> i64 {
        self.last_id += 1;
        let id = self.last_id;
        let own = self.held.iter().position(|base| base.session == *session).and_then(|at| self.held.remove(at));
        // Another session's request still shares the tools and the instructions.
        let base = own.as_ref().or(self.held.back()).filter(|base| base.length < MAX_CHAIN);
        let body = body.as_bytes();
        let (head, tail) = base.map_or((0, 0), |base| shared_ends(&base.body, body));
        let (chain, length) = base.map_or((id, 1), |base| (base.chain, base.length + 1));
        batch
            .statement("INSERT OR REPLACE INTO requests VALUES (?, ?, unixepoch(), ?, ?, ?, ?)")
            .bind(id)
            .bind(chain)
            .bind(base.map(|base| base.id))
            .bind(head as i64)
            .bind(tail as i64)
            .bind(&body[head..body.len() - tail]);
        self.held.push_back(Base { session: session.clone(), id, chain, length, body: body.into() });
        while self.held.len() > 1 && self.held.iter().map(|base| base.body.len()).sum::<usize>() > MAX_HELD_BYTES {
            self.held.pop_front();
        }
        id
    }
}

/// None: it is no longer kept.
pub(super) async fn read(db: impl SqliteExecutor<'_>, id: i64) -> sqlx::Result<Option<String>> {
    let chain = "WITH RECURSIVE link AS (
            SELECT * FROM requests WHERE id = ? UNION ALL SELECT r.* FROM requests r JOIN link ON r.id = link.base)
        SELECT head, tail, middle FROM link ORDER BY id";
    let links: Vec<(u32, u32, Vec<u8>)> = query_as(chain).bind(id).fetch_all(db).await?;
    let body = links
        .iter()
        .try_fold(Vec::new(), |base, (head, tail, middle)| patched(&base, *head as usize, middle, *tail as usize));
    Ok(body.filter(|body| !body.is_empty()).and_then(|body| String::from_utf8(body).ok()))
}

/// How many bytes the two share at the start, and of the rest at the end.
fn shared_ends(base: &[u8], body: &[u8]) -> (usize, usize) {
    let head = base.iter().zip(body).take_while(|(a, b)| a == b).count();
    (head, base[head..].iter().rev().zip(body[head..].iter().rev()).take_while(|(a, b)| a == b).count())
}

fn patched(base: &[u8], head: usize, middle: &[u8], tail: usize) -> Option<Vec<u8>> {
    Some([base.get(..head)?, middle, base.get(base.len().checked_sub(tail)?..)?].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_body_comes_back_from_its_difference() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut text = || (0..rng.usize(..12)).map(|_| rng.u8(..3)).collect::<Vec<_>>();
        for _ in 0..2000 {
            let base = text();
            let body = text();
            let (head, tail) = shared_ends(&base, &body);
            assert_eq!(patched(&base, head, &body[head..body.len() - tail], tail), Some(body));
        }
    }
}
