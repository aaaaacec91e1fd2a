//! The final order: the words' score and the dense ranking, weighed by what sort of entry it is.

use std::collections::HashMap;

use super::{Found, Plan};
use crate::{
    language,
    store::{Entry, Kind, place, tokens::Sort},
};

/// What the nearest vector adds, where the best match in words has 1.
const DENSE: f32 = 0.35;
/// The share of a line's closeness that the lines beside it have at least.
const BESIDE: f32 = 0.6;

/// From 0 to 1. Cosines differ from model to model, so they are measured against the farthest of the shortlist.
pub(super) fn closeness(near: &[(i64, f32)]) -> HashMap<i64, f32> {
    let (Some(&(_, best)), Some(&(_, last))) = (near.first(), near.last()) else { return HashMap::new() };
    let floor = if near.len() > 1 { last } else { 0.0 };
    let mut closeness = HashMap::new();
    for &(own, cosine) in near {
        let value = (cosine - floor).max(0.0) / (best - floor).max(1e-6);
        for (place, share) in [(own - 1, BESIDE), (own, 1.0), (own + 1, BESIDE)] {
            if place::passage(place) == place::passage(own) {
                let known: &mut f32 = closeness.entry(place).or_default();
                *known = known.max(share * value);
            }
        }
    }
    closeness
}

pub(super) fn order(mut found: Vec<Found>, plan: &Plan, closeness: &HashMap<i64, f32>) -> Vec<Found> {
    let best = found.iter().fold(f32::MIN_POSITIVE, |best, found| found.score.max(best));
    for Found { entry, score, .. } in &mut found {
        *score = (*score / best + DENSE * closeness.get(&entry.place).unwrap_or(&0.0)) * prior(entry, plan);
    }
    found.retain(|found| found.score > 0.0);
    let recency = |found: &Found| (found.entry.at(), found.entry.place);
    found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| recency(b).cmp(&recency(a))));
    found
}

/// How likely an entry is to hold an answer, whatever words it matches.
fn prior(entry: &Entry, plan: &Plan) -> f32 {
    let named = |name: &str| plan.terms.iter().any(|term| term.stem == name);
    let factors = [
        // Somebody chose to write it down.
        (matches!(entry.kind, Kind::Note | Kind::File), 1.4),
        // The agent mostly restates.
        (entry.kind == Kind::Reply, 0.85),
        (Sort::Author.among(&entry.tokens).any(named), 1.6),
        (plan.asks_when && language::tells_when(&entry.text), 1.4),
        (entry.text.ends_with('?'), 0.9),
        // News opens a conversation.
        (place::line(entry.place) == 0, 1.15),
    ];
    factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}
