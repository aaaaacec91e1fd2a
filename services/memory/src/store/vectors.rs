//! Embeddings: a byte per dimension, and a sketch of a bit per dimension that is scanned first.

use sqlx::Row;

use super::{Store, Writer, json, text_of, within_reach};
use crate::audience::Readable;

const IS_MODEL: &str = "SELECT model = ? FROM progress";
const SKETCH_DIMENSIONS: usize = 512;
/// How many of the nearest sketches have their vectors compared.
const SHORTLIST: usize = 300;

impl Store {
    /// Drops the vectors of any other model, and queues every entry anew.
    pub(crate) async fn use_model(&self, model: &str) -> sqlx::Result<()> {
        if sqlx::query_scalar(IS_MODEL).bind(model).fetch_one(&self.pool).await? {
            return Ok(());
        }
        let mut writer = self.writer().await?;
        sqlx::query("UPDATE progress SET model = ?").bind(model).execute(&mut *writer.sql).await?;
        writer.drop_vectors().await?;
        writer.commit().await
    }

    pub(crate) async fn backlog(&self) -> sqlx::Result<u64> {
        sqlx::query_scalar("SELECT count(*) FROM unembedded").fetch_one(&self.pool).await
    }

    /// Places and their texts, the latest first.
    pub(crate) async fn unembedded(&self, limit: i64) -> sqlx::Result<Vec<(i64, String)>> {
        let sql = "SELECT place, concat_ws(': ', nullif(topic, ''), nullif(author, ''), text)
            FROM unembedded CROSS JOIN entries USING (place) ORDER BY unembedded.place DESC LIMIT ?";
        let rows = sqlx::query(sql).bind(limit).fetch_all(&self.pool).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, text_of(row, 1)))).collect()
    }

    /// An empty vector takes its entry off the queue.
    pub(crate) async fn put_vectors(&self, model: &str, vectors: &[(i64, Vec<f32>)]) -> sqlx::Result<()> {
        let mut writer = self.writer().await?;
        if !sqlx::query_scalar::<_, bool>(IS_MODEL).bind(model).fetch_one(&mut *writer.sql).await? {
            return Ok(());
        }
        if let Some((_, vector)) = vectors.iter().find(|(_, vector)| !vector.is_empty()) {
            let length = sqlx::query_scalar("SELECT length(vector) FROM vectors LIMIT 1");
            // A server may load another model under the same name.
            if length.fetch_optional(&mut *writer.sql).await?.is_some_and(|stored: i64| stored != vector.len() as i64) {
                writer.drop_vectors().await?;
            }
        }
        for (place, vector) in vectors {
            let queued = sqlx::query("DELETE FROM unembedded WHERE place = ?").bind(place).execute(&mut *writer.sql);
            // It may have been forgotten meanwhile.
            if queued.await?.rows_affected() == 0 || vector.is_empty() {
                continue;
            }
            let whole = sqlx::query("REPLACE INTO vectors VALUES (?, ?)").bind(place).bind(quantised(vector));
            whole.execute(&mut *writer.sql).await?;
            let record = [&place.to_le_bytes()[..], &sketch(vector)].concat();
            let sketched = sqlx::query("REPLACE INTO sketches SELECT place, shelf, ? FROM entries WHERE place = ?");
            sketched.bind(record).bind(place).execute(&mut *writer.sql).await?;
        }
        writer.commit().await
    }

    /// Places and their cosines, the nearest first. Nothing, if the stored vectors are another model's.
    pub(crate) async fn nearest(&self, reach: &Readable, model: &str, to: &[f32]) -> anyhow::Result<Vec<(i64, f32)>> {
        let scan = within_reach!(
            "SELECT CAST(group_concat(sketch, '') AS BLOB), max(place) FROM (
                SELECT place, sketch FROM sketches
                WHERE place > ?3 AND shelf IN (SELECT id FROM mine) AND length(sketch) = ?4
                    AND ?5 = (SELECT model FROM progress) ORDER BY place LIMIT 4096)"
        );
        let wanted = sketch(to);
        let mut near = Vec::new();
        let mut after = 0;
        let width = size_of::<i64>() + wanted.len();
        loop {
            let query = sqlx::query_as(scan).bind(&reach.space).bind(&reach.audiences).bind(after);
            let page: (Option<Vec<u8>>, Option<i64>) =
                query.bind(width as i64).bind(model).fetch_one(&self.pool).await?;
            let (Some(records), Some(last)) = page else { break };
            for (place, bits) in records.chunks_exact(width).filter_map(<[u8]>::split_first_chunk) {
                let distance: u32 = bits.iter().zip(&wanted).map(|(a, b)| (a ^ b).count_ones()).sum();
                near.push((distance, i64::from_le_bytes(*place)));
            }
            if near.len() > SHORTLIST {
                near.select_nth_unstable(SHORTLIST);
                near.truncate(SHORTLIST);
            }
            after = last;
        }
        let places = json(&near.iter().map(|&(_, place)| place).collect::<Vec<_>>())?;
        let read = sqlx::query_as("SELECT place, vector FROM vectors WHERE place IN (SELECT value FROM json_each(?))");
        let vectors: Vec<(i64, Vec<u8>)> = read.bind(places).fetch_all(&self.pool).await?;
        let comparable = vectors.iter().filter(|(_, vector)| vector.len() == to.len());
        let mut cosines: Vec<_> = comparable.map(|(place, vector)| (*place, cosine(to, vector))).collect();
        cosines.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(cosines)
    }
}

impl Writer<'_> {
    async fn drop_vectors(&mut self) -> sqlx::Result<()> {
        let queue = "INSERT OR IGNORE INTO unembedded SELECT place FROM entries";
        for sql in ["DELETE FROM vectors", "DELETE FROM sketches", queue] {
            sqlx::query(sql).execute(&mut *self.sql).await?;
        }
        self.added = true;
        Ok(())
    }
}

fn quantised(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect()
}

fn sketch(vector: &[f32]) -> Vec<u8> {
    let signs = |eight: &[f32]| eight.iter().fold(0, |bits, &value| bits << 1 | u8::from(value > 0.0));
    vector[..vector.len().min(SKETCH_DIMENSIONS)].chunks(8).map(signs).collect()
}

fn cosine(query: &[f32], stored: &[u8]) -> f32 {
    let mut product = 0.0;
    let mut query_square = 0.0;
    let mut stored_square = 0.0;
    for (a, b) in query.iter().zip(stored.iter().map(|byte| f32::from(byte.cast_signed()))) {
        product += a * b;
        query_square += a * a;
        stored_square += b * b;
    }
    product / f32::sqrt(query_square * stored_square).max(f32::MIN_POSITIVE)
}
