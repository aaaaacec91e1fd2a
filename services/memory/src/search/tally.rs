//! Scores places from the index alone: a term counts by its rarity, for its own line and for those around it.

use std::collections::HashMap;

use super::{Effort, Found, Plan};
use crate::{
    audience::Readable,
    store::{
        Entry, Lookup, Store,
        place::{self, ALONE, LINES},
        tokens::Sort,
    },
};

/// A word that only begins or sounds like the one asked for.
const ROOT: f32 = 0.4;
/// What a term gives to the lines at these distances from its own.
const CONTEXT: [(isize, f32); 5] = [(-2, 0.2), (-1, 0.4), (0, 1.0), (1, 0.4), (2, 0.5)];
/// What a line that answers a question gets from that question's terms, on top of the context.
const ANSWER: f32 = 0.5;
/// For each occurrence of a term near a line, after the strongest.
const REPEAT: f32 = 0.3;
/// For a term anywhere in the passage.
const PASSAGE: f32 = 0.4;
/// The period that the question names, and the days after it.
const PERIODS: [f32; 2] = [2.0, 1.4];
/// In a conversation, a speaker's name is mostly a form of address.
const NAME: f32 = 0.05;
/// Each speaker's latest lines are candidates, for a question that is only a name.
const SPEAKER_LINES: usize = 30;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Candidate {
    score: f32,
    /// The weight of the terms that are in the line before and not in this one.
    asked: f32,
    /// A bit for each term that was counted for this very line.
    counted: u32,
}

struct Hit {
    place: i64,
    /// An index into the plan's terms. Unset: a match that says nothing about the lines around.
    term: Option<u8>,
    weight: f32,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    stem: f32,
    root: f32,
    rare: bool,
    names_speaker: bool,
}

impl Weight {
    fn share(self, place: i64) -> f32 {
        if self.names_speaker && place::line(place) != ALONE { NAME } else { 1.0 }
    }
}

pub(super) struct Evidence {
    /// Ordered by passage, term and place.
    hits: Vec<Hit>,
    weights: Vec<Weight>,
}

impl Evidence {
    pub(super) async fn gather(store: &Store, reach: &Readable, plan: &Plan, effort: Effort) -> anyhow::Result<Self> {
        let stems: Vec<_> = plan.terms.iter().map(|term| Sort::Stem.pattern(&term.stem)).collect();
        let speakers = plan.terms.iter().map(|term| Sort::Author.pattern(&term.stem));
        let limit = effort.postings / (2 * stems.len() + plan.periods.len()).max(4);
        let patterns = stems.iter().cloned().chain(plan.periods.iter().cloned()).chain(speakers);
        let lookups: Vec<_> = patterns.map(|pattern| Lookup { pattern, limit }).collect();
        let postings = store.postings(reach, &lookups).await?;
        let (by_stem, rest) = postings.lists.split_at(stems.len());
        let (by_period, by_speaker) = rest.split_at(plan.periods.len());
        let by_root = look_alikes(store, reach, plan, by_stem, limit).await?;

        let total = postings.entries as f32;
        let frequency = |list: &[i64]| frequency(list, limit).min(total);
        let rarity = |count: f32| rarity(count, total);
        let mut evidence = Self { hits: Vec::new(), weights: Vec::new() };
        for (term, (exact, spoken)) in by_stem.iter().zip(by_speaker).enumerate() {
            let alike = by_root.get(&term).unwrap_or(exact);
            let weight = Weight {
                stem: rarity(frequency(exact)),
                root: ROOT * rarity(frequency(alike)),
                rare: frequency(exact) <= (total / 20.0).max(20.0),
                names_speaker: !spoken.is_empty(),
            };
            evidence.weights.push(weight);
            evidence.count(term, exact, weight.stem);
            evidence.count(term, by_root.get(&term).map_or(&[], Vec::as_slice), weight.root);
            evidence.count_alone(&spoken[..spoken.len().min(SPEAKER_LINES)], f32::EPSILON);
        }
        let period = rarity(by_period.iter().map(|list| frequency(list)).sum());
        by_period.iter().zip(PERIODS).for_each(|(list, share)| evidence.count_alone(list, share * period));

        let mut cut_short: Vec<_> = (0..stems.len()).filter(|&term| by_stem[term].len() == limit).collect();
        if effort.thorough && cut_short.len() > 1 {
            cut_short.sort_by(|&a, &b| evidence.weights[b].stem.total_cmp(&evidence.weights[a].stem));
            evidence.count_together(store, reach, &stems, &cut_short).await?;
        }
        evidence.hits.retain(|hit| !effort.only_notes || place::line(hit.place) == ALONE);
        evidence.hits.sort_unstable_by_key(|hit| (place::passage(hit.place), hit.term, hit.place));
        Ok(evidence)
    }

    /// Finds entries too old for the lists of common terms, if they have the rarest two of those, or the rarest four.
    async fn count_together(
        &mut self,
        store: &Store,
        reach: &Readable,
        stems: &[String],
        terms: &[usize],
    ) -> anyhow::Result<()> {
        let mut groups = vec![&terms[..2], &terms[..terms.len().min(4)]];
        groups.dedup();
        let all = |group: &&[usize]| group.iter().map(|&term| stems[term].as_str()).collect::<Vec<_>>().join(" AND ");
        let lookups: Vec<_> = groups.iter().map(all).map(|pattern| Lookup { pattern, limit: 100 }).collect();
        for (group, places) in groups.iter().zip(store.postings(reach, &lookups).await?.lists) {
            group.iter().for_each(|&term| self.count(term, &places, self.weights[term].stem));
        }
        Ok(())
    }

    fn count(&mut self, term: usize, places: &[i64], weight: f32) {
        let of_term = self.weights[term];
        let hit = |&place: &i64| Hit { place, term: Some(term as u8), weight: weight * of_term.share(place) };
        self.hits.extend(places.iter().map(hit));
    }

    fn count_alone(&mut self, places: &[i64], weight: f32) {
        self.hits.extend(places.iter().map(|&place| Hit { place, term: None, weight }));
    }

    /// What an entry that stands alone would score with all of the terms.
    pub(super) fn full_score(&self) -> f32 {
        self.weights.iter().map(|weight| (1.0 + PASSAGE) * weight.stem * weight.share(0)).sum()
    }

    /// The most promising places. Some lie past the end of their passage, or were forgotten, and hold no entry.
    pub(super) fn best(&self, count: usize) -> HashMap<i64, Candidate> {
        let mut scored = Vec::with_capacity(self.hits.len());
        for hits in self.hits.chunk_by(|a, b| place::passage(a.place) == place::passage(b.place)) {
            score_passage(hits, &mut scored);
        }
        if scored.len() > count {
            scored.select_nth_unstable_by(count, |a, b| b.1.score.total_cmp(&a.1.score).then(b.0.cmp(&a.0)));
            scored.truncate(count);
        }
        scored.into_iter().collect()
    }

    /// Completes a candidate's score from its entry, which shows the terms that a list cut short has missed.
    pub(super) fn weigh(&self, plan: &Plan, candidate: Candidate, entry: Entry) -> Found {
        let mut score = candidate.score + if entry.asked().is_some() { ANSWER * candidate.asked } else { 0.0 };
        let mut matched = 0;
        let mut rare = 0;
        let [stems, roots] = [Sort::Stem, Sort::Root].map(|sort| sort.among(&entry.tokens).collect::<Vec<_>>());
        for (index, (term, weight)) in plan.terms.iter().zip(&self.weights).enumerate() {
            let exact = stems.contains(&term.stem.as_str());
            if !exact && !term.root.as_deref().is_some_and(|root| roots.contains(&root)) {
                continue;
            }
            matched += 1;
            rare += usize::from(exact && weight.rare);
            if candidate.counted & (1 << index) == 0 {
                score += (1.0 + PASSAGE) * weight.share(entry.place) * if exact { weight.stem } else { weight.root };
            }
        }
        Found { entry, score, matched, rare, is_near: false }
    }
}

/// The places of each term's root, by the term's index. A lookup visits every segment of the index, so it is spared
/// for a term that fills its list by itself.
async fn look_alikes(
    store: &Store,
    reach: &Readable,
    plan: &Plan,
    by_stem: &[Vec<i64>],
    limit: usize,
) -> anyhow::Result<HashMap<usize, Vec<i64>>> {
    let lookup = |term: usize| {
        let root = plan.terms[term].root.as_deref().filter(|_| by_stem[term].len() < limit)?;
        Some((term, Lookup { pattern: Sort::Root.pattern(root), limit }))
    };
    let (terms, lookups): (Vec<_>, Vec<_>) = (0..plan.terms.len()).filter_map(lookup).unzip();
    Ok(terms.into_iter().zip(store.postings(reach, &lookups).await?.lists).collect())
}

pub(super) fn rarity(count: f32, total: f32) -> f32 {
    ((total + 1.0) / (count.min(total) + 0.5)).ln()
}

/// How many entries match, judged for a list that was cut short by how far back it reaches.
fn frequency(list: &[i64], limit: usize) -> f32 {
    match list {
        [latest, .., oldest] if list.len() == limit => limit as f32 * *latest as f32 / (latest - oldest) as f32,
        _ => list.len() as f32,
    }
}

fn score_passage(hits: &[Hit], scored: &mut Vec<(i64, Candidate)>) {
    let mut lines = [Candidate::default(); LINES];
    let mut anywhere = 0.0;
    let mut touched = 0;
    for hits in hits.chunk_by(|a, b| a.term == b.term) {
        if let Some(term) = hits[0].term {
            touched |= spread(term, hits, &mut lines);
            anywhere += PASSAGE * strongest(hits);
            continue;
        }
        for hit in hits {
            lines[place::line(hit.place)].score += hit.weight;
            touched |= 1 << place::line(hit.place);
        }
    }
    for line in ones(touched) {
        let candidate = Candidate { score: lines[line].score + anywhere, ..lines[line] };
        scored.push((place::new(place::passage(hits[0].place), line), candidate));
    }
}

/// Adds one term's hits to the lines of their passage. Returns a bit for each line that gained.
fn spread(term: u8, hits: &[Hit], lines: &mut [Candidate; LINES]) -> u64 {
    let own = hits.iter().fold(0_u64, |own, hit| own | 1 << place::line(hit.place));
    let mut best = [0.0_f32; LINES];
    let mut touched = 0;
    for same in hits.chunk_by(|a, b| a.place == b.place) {
        let line = place::line(same[0].place);
        let weight = strongest(same);
        lines[line].counted |= 1 << term;
        for (distance, share) in CONTEXT {
            let within = |near: &usize| distance == 0 || (line != ALONE && *near < ALONE);
            let Some(near) = line.checked_add_signed(distance).filter(within) else { continue };
            let gain = weight * share;
            lines[near].score += REPEAT * gain + (1.0 - REPEAT) * (gain - best[near]).max(0.0);
            best[near] = best[near].max(gain);
            if distance == 1 && own & (1 << near) == 0 {
                lines[near].asked += weight;
            }
            touched |= 1 << near;
        }
    }
    touched
}

fn strongest(hits: &[Hit]) -> f32 {
    hits.iter().fold(0.0, |strongest, hit| hit.weight.max(strongest))
}

fn ones(bits: u64) -> impl Iterator<Item = usize> {
    let fewer = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    fewer.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
}
