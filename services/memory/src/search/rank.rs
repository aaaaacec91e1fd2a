//! The order before any reranker: the words' score and the closeness in meaning, weighed by what sort of entry it is.

use domain::terms;

use super::{Found, Meaning, Plan};
use crate::{
    dates,
    store::{Entry, Kind, place, tokens::Sort},
};

/// What the nearest vector adds, where a good match in words has 1.
const DENSE: f32 = 0.5;
/// A match in words is good if it has this share of all that the question's words could score.
const GOOD_MATCH: f32 = 0.6;
const FIRST_PERSON: &[&str] = &["i", "my", "me", "we", "our", "я", "меня", "мне", "мой", "моя", "мы", "нас", "наш"];
const SECOND_PERSON: &[&str] = &["you", "your", "ты", "тебя", "тебе", "твой", "твоя", "вы", "вас", "вам", "ваш"];

pub(super) fn order(mut found: Vec<Found>, plan: &Plan, meaning: &Meaning, full_score: f32) -> Vec<Found> {
    let good = found.iter().fold((GOOD_MATCH * full_score).max(f32::MIN_POSITIVE), |best, it| it.score.max(best));
    for Found { entry, score, is_near, .. } in &mut found {
        *score = (*score / good + DENSE * meaning.closeness(entry.place)) * prior(entry, plan);
        *is_near = meaning.is_near(entry.place);
    }
    found.retain(|found| found.score > 0.0 || found.is_near);
    sort(&mut found);
    found
}

/// The best first, and of equals the newer.
pub(super) fn sort(found: &mut [Found]) {
    let recency = |found: &Found| (found.entry.at(), found.entry.place);
    found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| recency(b).cmp(&recency(a))));
}

/// How likely an entry is to hold an answer, whatever words it matches.
pub(super) fn prior(entry: &Entry, plan: &Plan) -> f32 {
    let named = |name: &str| plan.terms.iter().any(|term| term.stem == name);
    let words = terms::words(domain::text::head(&entry.text, crate::markdown::PIECE_BYTES));
    let count = |pronouns: &[&str]| words.iter().filter(|word| pronouns.contains(&word.as_str())).count();
    let tells_when = dates::tells_when(&words);
    let factors = [
        // Somebody chose to write it down.
        (matches!(entry.kind, Kind::Note | Kind::File), 1.4),
        // The agent mostly restates.
        (entry.kind == Kind::Reply, 0.85),
        (Sort::Author.among(&entry.tokens).any(named), 1.6),
        // What has a time is mostly an event.
        (tells_when, 1.1),
        (tells_when && plan.asks_when, 1.25),
        (entry.text.ends_with('?'), 0.9),
        // People tell facts of themselves, and comment on the other.
        (count(SECOND_PERSON) > count(FIRST_PERSON), 0.85),
        // News opens a conversation.
        (place::line(entry.place) == 0, 1.15),
    ];
    factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}
