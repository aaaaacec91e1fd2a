//! Search: the index proposes places, and the few best entries are then read and ranked.

mod plan;
mod rank;
mod tally;

use std::collections::HashMap;

pub(crate) use self::plan::Plan;
use self::tally::{Candidate, Evidence};
use crate::{Memory, audience::Readable, store::Entry};

/// How much work a search may do, however large the memory and however common the words.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Places read from the index, over all terms.
    pub(crate) postings: usize,
    /// Entries read and ranked.
    pub(crate) candidates: usize,
    /// Whether to look further back for entries that have several common words together.
    pub(crate) thorough: bool,
}

pub(crate) struct Found {
    pub(crate) entry: Entry,
    pub(crate) score: f32,
    /// How many of the question's terms are in the entry itself, and how many of those are rare.
    pub(crate) matched: usize,
    pub(crate) rare: usize,
}

impl Memory {
    pub(crate) async fn search(&self, reach: &Readable, question: &str, limit: usize) -> anyhow::Result<Vec<Found>> {
        let effort = Effort { postings: 12_000, candidates: limit.max(30) * 2, thorough: true };
        let near = self.nearest(reach, question).await?;
        let mut found = self.find(reach, &self.plan(question), effort, &near).await?;
        found.truncate(limit);
        Ok(found)
    }

    pub(crate) fn plan(&self, question: &str) -> Plan {
        Plan::new(question, chrono::Utc::now().with_timezone(&self.zone()).date_naive())
    }

    /// The best first. `near` is the dense ranking, if there is one.
    pub(crate) async fn find(
        &self,
        reach: &Readable,
        plan: &Plan,
        effort: Effort,
        near: &[(i64, f32)],
    ) -> anyhow::Result<Vec<Found>> {
        let evidence = Evidence::gather(&self.store, reach, plan, effort).await?;
        let mut candidates: HashMap<i64, Candidate> = evidence.best(effort.candidates);
        let closeness = rank::closeness(near);
        let mut places: Vec<i64> = candidates.keys().copied().collect();
        places.extend(near.iter().take(effort.candidates / 3).map(|&(place, _)| place));
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.store.entries(reach, &places).await?;
        let weigh = |entry: Entry| evidence.weigh(plan, candidates.remove(&entry.place).unwrap_or_default(), entry);
        Ok(rank::order(entries.into_iter().map(weigh).collect(), plan, &closeness))
    }
}
