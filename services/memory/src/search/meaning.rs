//! What the cosines say. Their scale differs from model to model, so each is measured against others.

use std::collections::HashMap;

use crate::store::{Near, place};

/// The share of a line's closeness that the lines beside it get.
const BESIDE: f32 = 0.3;
/// An entry is clearly near if it stands so many standard deviations above the background,
const DEVIATIONS: f32 = 2.5;
/// but no less and no more than these shares of the way from there to the same text.
const LEAST_SHARE: f32 = 0.3;
const MOST_SHARE: f32 = 0.8;

#[derive(Default)]
pub(super) struct Meaning {
    /// The nearest first.
    places: Vec<i64>,
    /// How many of those are clearly near.
    near: usize,
    /// The nearest has at least 1.
    closeness: HashMap<i64, f32>,
}

impl Meaning {
    pub(super) fn new(Near { entries, background }: Near) -> Self {
        let (Some(&(_, best)), Some(&(_, last))) = (entries.first(), entries.last()) else { return Self::default() };
        let floor = if entries.len() > 1 { last } else { 0.0 };
        let mut closeness = HashMap::<i64, f32>::new();
        for &(own, cosine) in &entries {
            let value = ((cosine - floor).max(0.0) / (best - floor).max(1e-6)).powi(2);
            let around = [(own - 1, BESIDE), (own, 1.0), (own + 1, BESIDE)].into_iter();
            for (place, share) in around.filter(|&(place, _)| place::passage(place) == place::passage(own)) {
                *closeness.entry(place).or_default() += share * value;
            }
        }
        let near = bar(&background).map_or(0, |bar| entries.partition_point(|&(_, cosine)| cosine > bar));
        Self { places: entries.into_iter().map(|(place, _)| place).collect(), near, closeness }
    }

    pub(super) fn nearest(&self, count: usize) -> impl Iterator<Item = i64> {
        self.places.iter().copied().take(count)
    }

    pub(super) fn closeness(&self, place: i64) -> f32 {
        self.closeness.get(&place).copied().unwrap_or(0.0)
    }

    pub(super) fn is_near(&self, place: i64) -> bool {
        self.places[..self.near].contains(&place)
    }
}

fn bar(background: &[f32]) -> Option<f32> {
    let (mean, deviation) = super::spread(background)?;
    let way = (1.0 - mean).max(0.01);
    Some(mean + (DEVIATIONS * deviation).clamp(LEAST_SHARE * way, MOST_SHARE * way))
}
