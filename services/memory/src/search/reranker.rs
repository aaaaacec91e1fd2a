//! The optional model that reads the question together with each of the best entries.

use std::time::Duration;

use bus::slices::ServedModel;
use domain::text::head;
use service::Pulse;

use super::{Found, Plan, rank, spread};
use crate::{embedder::name, failures::Failures, store::Entry};

const CANDIDATES: usize = 30;
/// Together they stay within the 512 tokens of a small model.
const QUESTION_BYTES: usize = 250;
const TEXT_BYTES: usize = 700;
const LEAD_BYTES: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(20);
/// What the logarithm of the first ranking's score counts, against one standard deviation of the model's opinions.
const FIRST_RANKING: f32 = 4.0;

pub(crate) struct Reranker {
    client: llm::Client,
    failures: Failures,
    pulse: Pulse,
}

impl Reranker {
    pub(crate) fn new(pulse: Pulse) -> Self {
        Self { client: llm::Client::default(), failures: Failures::default(), pulse }
    }

    /// If the model fails, the order stays.
    pub(super) async fn reorder(&self, model: Option<&ServedModel>, plan: &Plan, found: &mut [Found]) {
        let Some(model) = model else { return self.pulse.problem("reranker", None) };
        let best = &mut *found.split_at_mut(found.len().min(CANDIDATES)).0;
        if best.len() < 2 || self.failures.call_for_rest() {
            return;
        }
        let documents: Vec<_> = best.iter().map(|found| document(&found.entry, plan)).collect();
        let asking =
            self.client.rerank(&model.provider, &model.model, head(&plan.question, QUESTION_BYTES), &documents);
        let scores = match tokio::time::timeout(TIMEOUT, asking).await {
            Ok(scores) => scores.map_err(|error| error.to_string()),
            Err(_) => Err("it did not answer in time".into()),
        };
        self.failures.note(scores.is_err());
        let problem = |cause| format!("{} does not rerank ({cause}); check memory.rerank", name(model));
        self.pulse.problem("reranker", scores.as_ref().err().map(problem));
        if let Ok(scores) = scores {
            blend(best, scores);
        }
    }
}

/// A short answer means little without its question, or a list item without its heading.
fn document(entry: &Entry, plan: &Plan) -> String {
    let labelled = [head(&entry.topic, LEAD_BYTES), head(&entry.author, 40), plan.excerpt(&entry.text, TEXT_BYTES)];
    let text = labelled.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    entry.asked().map_or(text.clone(), |asked| format!("{}\n{text}", head(asked, LEAD_BYTES)))
}

/// The model's favourite comes first. The rest is ordered by both rankings, since only the first knows of dates and of
/// the lines around. The scores keep their values, and go to new holders.
fn blend(best: &mut [Found], mut opinions: Vec<f32>) {
    // Hosted rerankers answer with a probability, and llama.cpp with its logit.
    if opinions.iter().all(|score| (0.0..=1.0).contains(score)) {
        opinions.iter_mut().for_each(|score| *score = ((*score + 1e-6) / (1.0 - *score + 1e-6)).ln());
    }
    let scores: Vec<_> = best.iter().map(|found| found.score).collect();
    let (mean, deviation) = spread(&opinions).unwrap_or_default();
    let highest = opinions.iter().copied().fold(f32::MIN, f32::max);
    for (found, opinion) in best.iter_mut().zip(opinions) {
        let blended = FIRST_RANKING * found.score.max(1e-3).ln() + (opinion - mean) / deviation.max(1e-6);
        found.score = blended + if opinion == highest { 100.0 } else { 0.0 };
    }
    rank::sort(best);
    best.iter_mut().zip(scores).for_each(|(found, score)| found.score = score);
}
