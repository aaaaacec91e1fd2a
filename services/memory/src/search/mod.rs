//! Search: the index proposes places, and the few best entries are then read and ranked.

mod links;
mod meaning;
mod plan;
mod rank;
mod reranker;
mod tally;

use std::collections::HashMap;

use self::{
    meaning::Meaning,
    tally::{Candidate, Evidence},
};
pub(crate) use self::{plan::Plan, reranker::Reranker};
use crate::{
    Memory,
    audience::Readable,
    embedder::Waiter,
    store::{Entry, place},
};

/// How much work a search may do, however large the memory and however common the words.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Places read from the index, over all terms.
    pub(crate) postings: usize,
    /// Entries read and ranked.
    pub(crate) candidates: usize,
    /// Whether to look further back for entries that have several common words together, and at the candidates' rare words.
    pub(crate) thorough: bool,
    pub(crate) only_notes: bool,
    /// Unset: it goes by words alone.
    pub(crate) meaning: Option<Waiter>,
}

impl Effort {
    pub(crate) const QUICK: Self =
        Self { postings: 2000, candidates: 30, thorough: false, only_notes: false, meaning: None };
}

pub(crate) struct Found {
    pub(crate) entry: Entry,
    pub(crate) score: f32,
    /// How many of the question's terms are in the entry itself, and how many of those are rare.
    pub(crate) matched: usize,
    pub(crate) rare: usize,
    /// It is clearly about the same, whatever its words.
    pub(crate) is_near: bool,
}

impl Memory {
    pub(crate) async fn search(&self, reach: &Readable, question: &str, limit: usize) -> anyhow::Result<Vec<Found>> {
        let (candidates, meaning) = (limit.max(30) * 2, Some(Waiter::Search));
        let effort = Effort { postings: 12_000, candidates, thorough: true, only_notes: false, meaning };
        let plan = self.plan(question);
        let mut found = self.find(reach, &plan, effort).await?;
        self.reranker.reorder(self.config().reranker.as_ref(), &plan, &mut found).await;
        found.truncate(limit);
        Ok(found)
    }

    pub(crate) fn plan(&self, question: &str) -> Plan {
        Plan::new(question, chrono::Utc::now().with_timezone(&self.zone()).date_naive())
    }

    /// The best first, and nothing that is retired or outdated.
    pub(crate) async fn find(&self, reach: &Readable, plan: &Plan, effort: Effort) -> anyhow::Result<Vec<Found>> {
        let by_meaning = async {
            let Some(waiter) = effort.meaning else { return Ok(Meaning::default()) };
            let mut near = self.nearest(reach, &plan.question, waiter).await?;
            near.entries.retain(|&(place, _)| !effort.only_notes || place::line(place) == place::ALONE);
            Ok(Meaning::new(near))
        };
        let (meaning, evidence) = tokio::try_join!(by_meaning, Evidence::gather(&self.store, reach, plan, effort))?;
        let mut candidates: HashMap<i64, Candidate> = evidence.best(effort.candidates);
        let places: Vec<i64> = candidates.keys().copied().chain(meaning.nearest(effort.candidates / 3)).collect();
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.store.entries(reach, &places).await?.into_iter().filter_map(Entry::current);
        let weigh = |entry: Entry| {
            // The index still has the words of an outdated sentence.
            let candidate = candidates.remove(&entry.place).filter(|_| !entry.is_partly_outdated());
            evidence.weigh(plan, candidate.unwrap_or_default(), entry)
        };
        let mut found: Vec<_> = entries.map(weigh).collect();
        if effort.thorough {
            links::weigh(&self.store, reach, plan, &mut found).await?;
        }
        Ok(rank::order(found, plan, &meaning, evidence.full_score()))
    }
}

/// The mean and the standard deviation.
fn spread(values: &[f32]) -> Option<(f32, f32)> {
    let count = Some(values.len() as f32).filter(|&count| count > 0.0)?;
    let mean = values.iter().sum::<f32>() / count;
    Some((mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt()))
}
