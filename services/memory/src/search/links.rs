//! The rare words that the question lacks. An entry with several says something particular, and one that shares them
//! with the best entries is about the same.

use std::collections::{HashMap, HashSet};

use domain::terms;

use super::{Found, Plan, rank::prior, tally::rarity};
use crate::{
    audience::Readable,
    store::{Lookup, Store, tokens::Sort},
};

/// A word is rare if fewer entries have it.
const RARE_BELOW: usize = 8;
const MAX_LOOKUPS: usize = 600;
const LEADERS: usize = 4;
/// The share of its rarity that a word counts with if a leader has it too.
const LINK: f32 = 0.06;
/// What so many rare words add.
const PARTICULAR: (usize, f32) = (4, 0.15);

pub(super) async fn weigh(store: &Store, reach: &Readable, plan: &Plan, found: &mut [Found]) -> anyhow::Result<()> {
    let standing = |found: &Found| found.score * prior(&found.entry, plan);
    // The bits of a score, which is never negative, sort as it does.
    found.sort_by_cached_key(|found| std::cmp::Reverse((standing(found).to_bits(), found.entry.place)));
    let is_new = |stem: &&str| !terms::is_filler(stem) && plan.terms.iter().all(|term| term.stem != *stem);
    let stems_of = |found: &Found| Sort::Stem.among(&found.entry.tokens).filter(is_new).map(String::from).collect();
    let stems: Vec<Vec<String>> = found.iter().take_while(|found| found.score > 0.0).map(stems_of).collect();
    let mut seen = HashSet::new();
    let all: Vec<_> = stems.iter().flatten().filter(|stem| seen.insert(*stem)).take(MAX_LOOKUPS).collect();
    let lookups: Vec<_> = all.iter().map(|it| Lookup { pattern: Sort::Stem.pattern(it), limit: RARE_BELOW }).collect();
    let postings = store.postings(reach, &lookups).await?;
    let counts = all.into_iter().zip(postings.lists.iter().map(Vec::len));
    let rare: HashMap<_, _> = counts.filter(|&(_, count)| count < RARE_BELOW).collect();
    let leading: HashSet<_> = stems.iter().take(LEADERS).flatten().collect();
    for (found, stems) in found.iter_mut().zip(&stems) {
        let own: Vec<_> = stems.iter().filter_map(|stem| Some((stem, *rare.get(stem)?))).collect();
        let links = own.iter().filter(|(stem, count)| *count > 1 && leading.contains(stem));
        found.score += LINK * links.map(|&(_, count)| rarity(count as f32, postings.entries as f32)).sum::<f32>();
        found.score *= 1.0 + PARTICULAR.1 * own.len().min(PARTICULAR.0) as f32 / PARTICULAR.0 as f32;
    }
    Ok(())
}
