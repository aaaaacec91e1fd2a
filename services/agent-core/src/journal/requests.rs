//! Keeps each request's exact body for `why`. A session's next request repeats most of its last, so only the
//! difference is stored.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
};

use domain::session::SessionKey;
use sqlx::{SqliteConnection, SqliteExecutor, query_as, query_scalar};

use super::batch::Batch;

/// Bounds the work of reading a request, and how long an old one is kept for the sake of a new one.
const MAX_CHAIN: u32 = 100;
/// Bodies are compared in pieces of this size, so that none of them has to be held.
const PIECE_BYTES: usize = 256;
/// Of all the bodies whose outlines are held, which take a sixteenth of that. The latest counts whatever its size.
const MAX_OUTLINED_BYTES: usize = 64 << 20;
const MAX_SESSIONS: usize = 1000;

/// The last request of the sessions that were active last.
pub(super) struct Bases {
    held: VecDeque<Base>,
    last_id: i64,
    /// Its keys are random, so no text can be made to pass for another.
    hasher: RandomState,
}

struct Base {
    session: SessionKey,
    id: i64,
    chain: i64,
    length: u32,
    outline: Outline,
}

/// The hashes of a body's whole pieces, counted from its start and from its end.
struct Outline {
    bytes: usize,
    from_start: Vec<u64>,
    from_end: Vec<u64>,
}

impl Outline {
    fn of(body: &[u8], hasher: &RandomState) -> Self {
        let hash = |piece| hasher.hash_one(piece);
        let (from_start, from_end) =
            (body.chunks_exact(PIECE_BYTES).map(hash), body.rchunks_exact(PIECE_BYTES).map(hash));
        Self { bytes: body.len(), from_start: from_start.collect(), from_end: from_end.collect() }
    }

    /// How many bytes the two are known to share at the start, and of the rest at the end.
    fn shared_ends(&self, other: &Self) -> (usize, usize) {
        let shared =
            |own: &[u64], others: &[u64]| PIECE_BYTES * own.iter().zip(others).take_while(|(a, b)| a == b).count();
        let head = shared(&self.from_start, &other.from_start);
        (head, shared(&self.from_end, &other.from_end).min(self.bytes.min(other.bytes) - head))
    }
}

impl Bases {
    pub(super) async fn load(db: &mut SqliteConnection) -> sqlx::Result<Self> {
        let last_id = query_scalar("SELECT coalesce(max(id), 0) FROM model_calls").fetch_one(db).await?;
        Ok(Self { held: VecDeque::new(), last_id, hasher: RandomState::new() })
    }

    /// Returns the id that the request and its model call share.
    pub(super) fn write(&mut self, batch: &mut Batch, session: &SessionKey, body: &str) -> i64 {
        self.last_id += 1;
        let id = self.last_id;
        let own = self.held.iter().position(|base| base.session == *session).and_then(|at| self.held.remove(at));
        // Another session's request still shares the tools and the instructions.
        let base = own.as_ref().or(self.held.back()).filter(|base| base.length < MAX_CHAIN);
        let body = body.as_bytes();
        let outline = Outline::of(body, &self.hasher);
        let (head, tail) = base.map_or((0, 0), |base| base.outline.shared_ends(&outline));
        let (chain, length) = base.map_or((id, 1), |base| (base.chain, base.length + 1));
        batch
            .statement("INSERT OR REPLACE INTO requests VALUES (?, ?, unixepoch(), ?, ?, ?, ?)")
            .bind(id)
            .bind(chain)
            .bind(base.map(|base| base.id))
            .bind(head as i64)
            .bind(tail as i64)
            .bind(&body[head..body.len() - tail]);
        self.held.push_back(Base { session: session.clone(), id, chain, length, outline });
        while self.held.len() > 1 && self.holds_too_much() {
            self.held.pop_front();
        }
        id
    }

    fn holds_too_much(&self) -> bool {
        self.held.len() > MAX_SESSIONS
            || self.held.iter().map(|base| base.outline.bytes).sum::<usize>() > MAX_OUTLINED_BYTES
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

fn patched(base: &[u8], head: usize, middle: &[u8], tail: usize) -> Option<Vec<u8>> {
    Some([base.get(..head)?, middle, base.get(base.len().checked_sub(tail)?..)?].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_body_comes_back_from_its_difference() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut text = || (0..rng.usize(..8)).flat_map(|_| vec![rng.u8(..2); rng.usize(..3) * 200]).collect::<Vec<_>>();
        let hasher = RandomState::new();
        for _ in 0..500 {
            let base = text();
            let body = text();
            let (head, tail) = Outline::of(&base, &hasher).shared_ends(&Outline::of(&body, &hasher));
            assert_eq!(patched(&base, head, &body[head..body.len() - tail], tail), Some(body));
        }
    }
}
