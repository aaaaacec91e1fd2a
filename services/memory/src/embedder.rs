//! The optional dense ranking. Entries are embedded in the background, and nothing else depends on the endpoint.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use bus::{memory::Backlog, slices::ServedModel};
use domain::{
    chat::{Fault, ModelError},
    phrase,
};
use service::Pulse;
use tokio::{sync::watch, time::timeout};

use crate::{Memory, audience::Readable, failures::Failures, markdown::PIECE_BYTES, store::Near};

const BATCH: i64 = 32;
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
/// Leaves a turn's half second enough for the rest.
const RECALL_TIMEOUT: Duration = Duration::from_millis(350);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(2)).with_max_delay(LONGEST_PAUSE).without_max_times();

/// Sentences of the kind that people write, about nothing that they would ask for. How near a question is to these shows
/// what this model's cosine is for texts that have nothing to do with it.
const BACKGROUND: &str = include_str!("background.txt");

#[derive(Clone, Copy)]
pub(crate) enum Waiter {
    Search,
    Message,
}

#[derive(Default)]
pub(crate) struct Embedder {
    client: llm::Client,
    in_searches: Failures,
    in_recalls: Failures,
    /// Sent after each batch, with the problem if there was one.
    progress: watch::Sender<Option<String>>,
}

impl Embedder {
    async fn embed(&self, with: &ServedModel, texts: &[String], limit: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
        let vectors = timeout(limit, self.client.embed(&with.provider, &with.model, texts)).await;
        vectors.context("it did not answer in time")?.map_err(anyhow::Error::from)
    }

    /// A server may refuse a batch for one text that is too long for its model, and with any status.
    async fn embed_each(&self, with: &ServedModel, texts: &[String]) -> anyhow::Result<Vec<Vec<f32>>> {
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
    /// The entries closest in meaning, or none if that cannot be told in the time that `waiter` has.
    pub(crate) async fn nearest(&self, reach: &Readable, question: &str, waiter: Waiter) -> anyhow::Result<Near> {
        let config = self.config();
        let (failures, limit) = match waiter {
            Waiter::Search => (&self.embedder.in_searches, QUESTION_TIMEOUT),
            Waiter::Message => (&self.embedder.in_recalls, RECALL_TIMEOUT),
        };
        let usable = config.embeddings.as_ref().filter(|_| !failures.call_for_rest() && !question.trim().is_empty());
        let Some(with) = usable else { return Ok(Near::default()) };
        let question = [domain::text::head(question, PIECE_BYTES / 2).to_owned()];
        let (client, own) = (self.embedder.client.clone(), with.clone());
        // A late call goes on, so that the next one finds the connection made and the model loaded.
        let call = async move { timeout(QUESTION_TIMEOUT, client.embed(&own.provider, &own.model, &question)).await };
        let vector = match timeout(limit, tokio::spawn(call)).await {
            Ok(Ok(Ok(Ok(mut vectors)))) => vectors.pop(),
            _ => None,
        };
        failures.note(vector.is_none());
        let Some(vector) = vector else {
            tracing::warn!(model = name(with), "the embedding model failed or was late; searching by words only");
            return Ok(Near::default());
        };
        self.store.nearest(reach, &name(with), &vector).await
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
        self.store.read_sketches().await?;
        let (places, mut texts): (Vec<_>, Vec<_>) = self.store.unembedded(BATCH).await?.into_iter().unzip();
        let lacks_background = !self.store.has_background().await?;
        if places.is_empty() && !lacks_background {
            return Ok(false);
        }
        texts.iter_mut().for_each(|text| text.truncate(text.floor_char_boundary(PIECE_BYTES)));
        let failure = || format!("{} gives no embeddings, so search is by words; check memory.embeddings", name(with));
        if lacks_background {
            let sentences: Vec<_> = BACKGROUND.lines().map(Into::into).collect();
            let vectors = self.embedder.embed_each(with, &sentences).await.with_context(failure)?;
            anyhow::ensure!(vectors.iter().any(|vector| !vector.is_empty()), failure());
            self.store.put_background(&name(with), &vectors).await?;
        }
        let vectors = self.embedder.embed_each(with, &texts).await.with_context(failure)?;
        self.store.put_vectors(&name(with), &places.into_iter().zip(vectors).collect::<Vec<_>>()).await?;
        self.embedder.in_searches.note(false);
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

pub(crate) fn name(served: &ServedModel) -> String {
    format!("{}/{}", served.provider.name, served.model)
}
