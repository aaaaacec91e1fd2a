//! Embeddings, at a byte for each dimension.

use sqlx::Row;

use super::{Sketches, Store, Writer, json, text_of, within_reach};
use crate::audience::Readable;

const IS_MODEL: &str = "SELECT model = ? FROM progress";
/// How many of the nearest sketches have their vectors compared.
const SHORTLIST: usize = 300;

/// The cosines between one text and others.
#[derive(Debug, Default)]
pub(crate) struct Near {
    /// By place, the nearest first.
    pub(crate) entries: Vec<(i64, f32)>,
    pub(crate) background: Vec<f32>,
}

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
            let length = "SELECT length(vector) FROM vectors UNION ALL SELECT length(vector) FROM background LIMIT 1";
            let length = sqlx::query_scalar(length);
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
            let record = Sketches::record(*place, vector);
            let sketched = "REPLACE INTO sketches SELECT place, shelf, ? FROM entries WHERE place = ? RETURNING shelf";
            self.sketches.add(
                sqlx::query_scalar(sketched).bind(&record).bind(place).fetch_one(&mut *writer.sql).await?,
                &record,
            );
        }
        writer.commit().await
    }

    pub(crate) async fn has_background(&self) -> sqlx::Result<bool> {
        sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM background)").fetch_one(&self.pool).await
    }

    pub(crate) async fn put_background(&self, model: &str, vectors: &[Vec<f32>]) -> sqlx::Result<()> {
        let mut writer = self.writer().await?;
        let sql = "INSERT INTO background SELECT ? FROM progress WHERE model = ?";
        for vector in vectors.iter().filter(|vector| !vector.is_empty()) {
            sqlx::query(sql).bind(quantised(vector)).bind(model).execute(&mut *writer.sql).await?;
        }
        writer.commit().await
    }

    pub(crate) async fn read_sketches(&self) -> sqlx::Result<()> {
        if self.sketches.are_read() {
            return Ok(());
        }
        self.sketches.read(&mut self.writer().await?.sql).await
    }

    /// Nothing, if the stored vectors are another model's.
    pub(crate) async fn nearest(&self, reach: &Readable, model: &str, to: &[f32]) -> anyhow::Result<Near> {
        self.read_sketches().await?;
        let partitions = within_reach!("SELECT id FROM mine WHERE ?3 = (SELECT model FROM progress)");
        let partitions = sqlx::query_scalar(partitions).bind(&reach.space).bind(&reach.audiences).bind(model);
        let places = self.sketches.nearest(&partitions.fetch_all(&self.pool).await?, to, SHORTLIST);
        // Each set comes as one row, because handing over a row costs more than finding it.
        let read = "SELECT group_concat(place), CAST(group_concat(vector, '') AS BLOB),
                (SELECT CAST(group_concat(vector, '') AS BLOB) FROM background WHERE length(vector) = ?2)
            FROM vectors WHERE place IN (SELECT value FROM json_each(?1)) AND length(vector) = ?2";
        let read = sqlx::query_as(read).bind(json(&places)?).bind(to.len() as i64).fetch_one(&self.pool);
        let (places, vectors, background): (Option<String>, Option<Vec<u8>>, Option<Vec<u8>>) = read.await?;
        let cosines = |vectors: Option<Vec<u8>>| -> Vec<f32> {
            vectors.unwrap_or_default().chunks_exact(to.len().max(1)).map(|vector| cosine(to, vector)).collect()
        };
        let places = places.iter().flat_map(|places| places.split(',')).filter_map(|place| place.parse().ok());
        let mut near = Near { entries: places.zip(cosines(vectors)).collect(), background: cosines(background) };
        near.entries.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(near)
    }
}

impl Writer<'_> {
    async fn drop_vectors(&mut self) -> sqlx::Result<()> {
        let queue = "INSERT OR IGNORE INTO unembedded SELECT place FROM entries";
        for sql in ["DELETE FROM vectors", "DELETE FROM sketches", "DELETE FROM background", queue] {
            sqlx::query(sql).execute(&mut *self.sql).await?;
        }
        self.store.sketches.clear();
        self.added = true;
        Ok(())
    }
}

fn quantised(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect()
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
