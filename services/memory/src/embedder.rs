//! The optional dense ranking. Entries are embedded in the background, and nothing else depends on the endpoint.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use bus::{memory::Backlog, slices::Embeddings};
use domain::{
    chat::{Fault, ModelError},
    phrase,
};
use parking_lot::Mutex;
use service::Pulse;
use tokio::{sync::watch, time::timeout};

use crate::{Memory, audience::Readable, markdown::PIECE_BYTES};

const BATCH: i64 = 32;
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
/// After a failure, searches do not wait for the endpoint for this long.
const REST: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(2)).with_max_delay(LONGEST_PAUSE).without_max_times();

#[derive(Default)]
pub(crate) struct Embedder {
    client: llm::Client,
    failed_at: Mutex<Option<Instant>>,
    /// Sent after each batch, with the problem if there was one.
    progress: watch::Sender<Option<String>>,
}

impl Embedder {
    async fn embed(&self, with: &Embeddings, texts: &[String], limit: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
        let vectors = timeout(limit, self.client.embed(&with.provider, &with.model, texts)).await;
        vectors.context("it did not answer in time")?.map_err(anyhow::Error::from)
    }

    /// A server may refuse a batch for one text that is too long for its model, and with any status.
    async fn embed_each(&self, with: &Embeddings, texts: &[String]) -> anyhow::Result<Vec<Vec<f32>>> {
        if let Ok(vectors) = self.embed(with, texts, BATCH_TIMEOUT).await {
            return Ok(vectors);
        }
        let mut vectors = Vec::new();
        for text in texts {
            let mut bytes = text.len();
            vectors.push(loop {
                // Its error is the one reported, since an error about an entry may quote it.
                self.embed(with, &["test".into()], BATCH_TIMEOUT).await?;
                match self.embed(with, &[domain::text::head(text, bytes).into()], BATCH_TIMEOUT).await {
                    Ok(mut vector) => break vector.pop().unwrap_or_default(),
                    Err(_) if bytes > 100 => bytes /= 2,
                    Err(_) => {
                        tracing::warn!("the embedding model refuses an entry, which is found by its words only");
                        break Vec::new();
                    }
                }
            });
        }
        Ok(vectors)
    }
}

impl Memory {
    /// The entries closest in meaning, or none if that cannot be told now.
    pub(crate) async fn nearest(&self, reach: &Readable, question: &str) -> anyhow::Result<Vec<(i64, f32)>> {
        let config = self.config();
        let resting = self.embedder.failed_at.lock().is_some_and(|at| at.elapsed() < REST);
        let usable = config.embeddings.as_ref().filter(|_| !resting && !question.trim().is_empty());
        let Some(with) = usable else { return Ok(Vec::new()) };
        let question = [domain::text::head(question, PIECE_BYTES / 2).to_owned()];
        match self.embedder.embed(with, &question, QUESTION_TIMEOUT).await.ok().and_then(|mut vectors| vectors.pop()) {
            Some(vector) => self.store.nearest(reach, &name(with), &vector).await,
            None => {
                tracing::warn!(model = name(with), "the embedding model failed; searching by words only");
                *self.embedder.failed_at.lock() = Some(Instant::now());
                Ok(Vec::new())
            }
        }
    }

    pub(crate) async fn backlog(&self) -> anyhow::Result<Backlog> {
        let Some(with) = &self.config().embeddings else { return Ok(Backlog::default()) };
        let mut progress = self.embedder.progress.subscribe();
        self.store.use_model(&name(with)).await?;
        if self.store.backlog().await? > 0 {
            // Without progress, the count as it stands is the answer.
            let _ = timeout(Duration::from_secs(5), progress.changed()).await;
        }
        let problem = progress.borrow().clone();
        Ok(Backlog { entries: self.store.backlog().await?, problem })
    }

    /// Returns whether there may be more to do.
    async fn embed_batch(&self) -> anyhow::Result<bool> {
        let Some(with) = &self.config().embeddings else { return Ok(false) };
        self.store.use_model(&name(with)).await?;
        let (places, mut texts): (Vec<_>, Vec<_>) = self.store.unembedded(BATCH).await?.into_iter().unzip();
        if places.is_empty() {
            return Ok(false);
        }
        texts.iter_mut().for_each(|text| text.truncate(text.floor_char_boundary(PIECE_BYTES)));
        let failure = || format!("{} gives no embeddings, so search is by words; check memory.embeddings", name(with));
        let vectors = self.embedder.embed_each(with, &texts).await.with_context(failure)?;
        self.store.put_vectors(&name(with), &places.into_iter().zip(vectors).collect::<Vec<_>>()).await?;
        *self.embedder.failed_at.lock() = None;
        Ok(true)
    }
}

/// Embeds what is stored, for as long as the service runs. With nothing to do, it has no timer.
pub(crate) async fn keep_up(memory: Arc<Memory>, pulse: Pulse) {
    let mut config = memory.config.clone();
    let mut pauses = PAUSES.build();
    loop {
        let outcome = memory.embed_batch().await;
        let problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match outcome.as_ref().err().and_then(|error| error.downcast_ref::<ModelError>()) {
            Some(ModelError { fault: Fault::Auth | Fault::Billing, .. }) => {
                pulse.fault("embeddings", phrase!("fault-embeddings"), problem.clone());
            }
            _ => pulse.problem("embeddings", problem.clone()),
        }
        memory.embedder.progress.send_replace(problem);
        let Ok(has_more) = outcome else {
            tokio::select! {
                Ok(()) = config.changed() => {}
                () = tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)) => {}
            }
            continue;
        };
        pauses = PAUSES.build();
        if !has_more {
            tokio::select! {
                Ok(()) = config.changed() => {}
                () = memory.store.added.notified() => {}
            }
        }
    }
}

fn name(embeddings: &Embeddings) -> String {
    format!("{}/{}", embeddings.provider.name, embeddings.model)
}
