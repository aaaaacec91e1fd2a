//! A bit for each dimension of each vector. They are held in memory, because every recall compares them all.

use std::collections::HashMap;

use parking_lot::Mutex;
use sqlx::SqliteConnection;

const WORDS: usize = 8;
const DIMENSIONS: usize = WORDS * 64;

type Bits = [u64; WORDS];
/// With its entry's place.
type Sketch = (i64, Bits);

/// By partition. None: they have not been read. One whose entry is gone stays until the next start, and finds no vector.
#[derive(Default)]
pub(super) struct Sketches(Mutex<Option<HashMap<i64, Vec<Sketch>>>>);

impl Sketches {
    /// As it is stored: the place, and then the bits.
    pub(super) fn record(place: i64, vector: &[f32]) -> Vec<u8> {
        let signs = |eight: &[f32]| eight.iter().fold(0, |bits, &value| bits << 1 | u8::from(value > 0.0));
        place.to_le_bytes().into_iter().chain(vector[..vector.len().min(DIMENSIONS)].chunks(8).map(signs)).collect()
    }

    pub(super) fn are_read(&self) -> bool {
        self.0.lock().is_some()
    }

    /// The caller must be the one writer.
    pub(super) async fn read(&self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        let page = "SELECT shelf, length(sketch), CAST(group_concat(sketch, '') AS BLOB), max(place) FROM (
            SELECT * FROM sketches WHERE place > ? ORDER BY place LIMIT 4096) GROUP BY 1, 2";
        let mut all = HashMap::<i64, Vec<_>>::new();
        let mut after = Some(0);
        while let Some(place) = after {
            let rows: Vec<(i64, u32, Vec<u8>, i64)> = sqlx::query_as(page).bind(place).fetch_all(&mut *db).await?;
            after = rows.iter().map(|&(.., last)| last).max();
            for (partition, width, records, _) in rows {
                all.entry(partition).or_default().extend(records.chunks(width.max(1) as usize).filter_map(parse));
            }
        }
        all.values_mut().for_each(Vec::shrink_to_fit);
        *self.0.lock() = Some(all);
        Ok(())
    }

    pub(super) fn add(&self, partition: i64, record: &[u8]) {
        self.0.lock().iter_mut().for_each(|all| all.entry(partition).or_default().extend(parse(record)));
    }

    pub(super) fn clear(&self) {
        *self.0.lock() = None;
    }

    /// The places of the `count` nearest, in no order.
    pub(super) fn nearest(&self, partitions: &[i64], to: &[f32], count: usize) -> Vec<i64> {
        let (_, wanted) = parse(&Self::record(0, to)).unwrap_or_default();
        let words = to.len().div_ceil(64).min(WORDS);
        let mut near = Vec::with_capacity(4 * count);
        let mut farthest = u32::MAX;
        let all = self.0.lock();
        // The latest first, since of equals the first met is kept.
        for (place, bits) in partitions.iter().filter_map(|id| all.as_ref()?.get(id)).flat_map(|it| it.iter().rev()) {
            let distance: u32 = bits[..words].iter().zip(&wanted).map(|(a, b)| (a ^ b).count_ones()).sum();
            if distance < farthest {
                near.push((distance, *place));
            }
            if near.len() == 4 * count {
                farthest = near.select_nth_unstable(count).1.0;
                near.truncate(count);
            }
        }
        near.sort_unstable();
        near.into_iter().take(count).map(|(_, place)| place).collect()
    }
}

fn parse(record: &[u8]) -> Option<(i64, Bits)> {
    let (place, bytes) = record.split_first_chunk()?;
    let mut bits = Bits::default();
    for (word, bytes) in bits.iter_mut().zip(bytes.chunks(8)) {
        *word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    }
    Some((i64::from_le_bytes(*place), bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_of_many_are_those_that_a_full_sort_gives() {
        let mut random = fastrand::Rng::with_seed(4);
        for dimensions in [3, 100, 384, 1536] {
            let vectors: Vec<Vec<f32>> =
                (0..500).map(|_| (0..dimensions).map(|_| random.f32() - 0.5).collect()).collect();
            let sketches = Sketches(Mutex::new(Some(HashMap::new())));
            (0..).zip(&vectors).for_each(|(place, vector)| sketches.add(place % 2, &Sketches::record(place, vector)));
            let distance = |place: i64| {
                let pairs = vectors[place as usize].iter().zip(&vectors[0]).take(DIMENSIONS);
                pairs.filter(|(a, b)| (**a > 0.0) != (**b > 0.0)).count()
            };
            let mut expected: Vec<_> = (0..500).step_by(2).map(distance).collect();
            expected.sort_unstable();
            let found = sketches.nearest(&[0], &vectors[0], 10);
            assert_eq!(found.into_iter().map(distance).collect::<Vec<_>>(), expected[..10]);
        }
    }
}
