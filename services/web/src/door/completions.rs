//! `/v1/chat/completions` and `/v1/models`

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Bytes,
    extract::{Path, State, rejection::BytesRejection},
    http::StatusCode,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use domain::{admin::replies::Tokens, text::shorten};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use serde_json::{Value, json};

use super::{
    Refusal,
    call::Call,
    exchange::{Answer, Exchange, Step},
    whole,
};
use crate::app::App;

pub(crate) const MAX_CALL_BYTES: usize = 32 << 20;
/// A failure within this time still gets a status of its own, and not one inside a stream.
const FIRST_WORD: Duration = Duration::from_secs(5);
const FILE_MARKS: [&str; 2] = ["MEDIA:", "!["];

pub(crate) async fn models(State(app): State<Arc<App>>) -> Json<Value> {
    let agents: Vec<_> = app.config().agents.iter().map(|agent| listed(&app, agent)).collect();
    Json(json!({"object": "list", "data": agents}))
}

pub(crate) async fn model(State(app): State<Arc<App>>, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    Ok(Json(listed(&app, &agent(&app, &id)?)))
}

fn listed(app: &App, agent: &str) -> Value {
    let created = app.service.pulse.health().started_at.timestamp();
    json!({"id": agent, "object": "model", "created": created, "owned_by": "llmagent"})
}

fn agent(app: &App, model: &str) -> Result<String, Refusal> {
    let agents = &app.config().agents;
    agents.iter().find(|agent| agent.eq_ignore_ascii_case(model.trim())).cloned().ok_or_else(|| {
        let message =
            format!("There is no agent `{}`. `model` must be one of: {}.", shorten(model, 64), agents.join(", "));
        Refusal::new(StatusCode::NOT_FOUND, "model_not_found", message)
    })
}

pub(crate) async fn complete(
    State(app): State<Arc<App>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let mut call = Call::read(&whole(body, MAX_CALL_BYTES)?)?;
    let agent = agent(&app, &call.model)?;
    let exchange = Exchange::begin(&app, &agent, &mut call).await?;
    let head = json!({"id": format!("chatcmpl-{}", bus::join::random_id()), "created": chrono::Utc::now().timestamp(), "model": agent});
    let response = match call.is_streamed {
        true => streamed(exchange, Chunks { head, wants_usage: call.wants_usage, said: Said::default() }).await,
        false => at_once(exchange, head).await,
    };
    // The turn may have acted, and OpenAI's clients would run it twice more.
    Ok(([("x-should-retry", "false")], response).into_response())
}

async fn at_once(mut exchange: Exchange, mut reply: Value) -> Result<Response, Refusal> {
    let Answer { remarks, text, notices, turn, tokens } = loop {
        if let Step::End(end) = exchange.next().await {
            break end?;
        }
    };
    let text = remarks.into_iter().chain([text]).collect::<Vec<_>>().join("\n\n");
    reply["object"] = "chat.completion".into();
    reply["choices"] =
        json!([{"index": 0, "message": {"role": "assistant", "content": text.trim_end()}, "finish_reason": "stop"}]);
    reply["usage"] = usage(tokens);
    reply["llmagent"] = json!({"turn": turn, "notices": notices});
    Ok(Json(reply).into_response())
}

fn step(mut exchange: Exchange) -> BoxFuture<'static, (Step, Exchange)> {
    async move { (exchange.next().await, exchange) }.boxed()
}

async fn streamed(exchange: Exchange, mut chunks: Chunks) -> Result<Response, Refusal> {
    let mut first = step(exchange);
    match tokio::time::timeout(FIRST_WORD, &mut first).await {
        Ok((Step::End(Err(refusal)), _)) => return Err(refusal),
        Ok(taken) => first = std::future::ready(taken).boxed(),
        Err(_) => {}
    }
    let steps = stream::unfold(Some(first), async |next| {
        let (taken, exchange) = next?.await;
        let next = (!matches!(taken, Step::End(_))).then(|| step(exchange));
        Some((taken, next))
    });
    let opening = chunks.of(json!({"role": "assistant", "content": ""}), None).to_string();
    let lines = stream::iter([opening]).chain(steps.flat_map(move |step| stream::iter(chunks.after(step))));
    let events = lines.map(|line| Ok::<_, Infallible>(Event::default().data(line)));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

fn usage(Tokens { input, cached, output }: Tokens) -> Value {
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
        "prompt_tokens_details": {"cached_tokens": cached}})
}

struct Chunks {
    head: Value,
    wants_usage: bool,
    said: Said,
}

impl Chunks {
    fn of(&self, delta: Value, finish: Option<&str>) -> Value {
        let mut chunk = self.head.clone();
        chunk["object"] = "chat.completion.chunk".into();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        chunk
    }

    fn after(&mut self, step: Step) -> Vec<String> {
        let (words, end) = match step {
            Step::Draft(text) => (self.said.advance(settled(&text)), None),
            // It may come after the next step's first words.
            Step::Remark(text) if self.said.has_left(&text) => return Vec::new(),
            Step::Remark(text) => (self.said.advance(&text), None),
            Step::End(Err(refusal)) => return vec![refusal.body().to_string()],
            Step::End(Ok(answer)) => (self.said.advance(&answer.text), Some(answer)),
        };
        let mut chunks = Vec::from_iter((!words.is_empty()).then(|| self.of(json!({"content": words}), None)));
        let Some(Answer { notices, turn, tokens, .. }) = end else {
            return chunks.iter().map(Value::to_string).collect();
        };
        let mut last = self.of(json!({}), Some("stop"));
        last["llmagent"] = json!({"turn": turn, "notices": notices});
        chunks.push(last);
        if self.wants_usage {
            let mut counted = self.of(Value::Null, None);
            (counted["choices"], counted["usage"]) = (json!([]), usage(tokens));
            chunks.push(counted);
        }
        chunks.iter().map(Value::to_string).chain(["[DONE]".into()]).collect()
    }
}

/// What has been streamed. A stream can take nothing back, so a new step is a new paragraph.
#[derive(Default)]
struct Said {
    step: String,
    step_before: String,
}

impl Said {
    /// Returns what is new in `text`.
    fn advance(&mut self, text: &str) -> String {
        if self.step.starts_with(text) {
            return String::new();
        }
        let known = std::mem::replace(&mut self.step, text.into());
        text.strip_prefix(&known).map(String::from).unwrap_or_else(|| {
            self.step_before = known;
            format!("\n\n{text}")
        })
    }

    fn has_left(&self, text: &str) -> bool {
        !self.step_before.is_empty() && text.starts_with(&self.step_before) && !text.starts_with(&self.step)
    }
}

/// Without its end, where that may turn out to name a file and so be taken out of the answer.
fn settled(draft: &str) -> &str {
    let whole = FILE_MARKS.iter().filter_map(|mark| draft.find(mark));
    let begun = FILE_MARKS.iter().flat_map(|mark| (1..mark.len()).filter_map(|end| draft.strip_suffix(&mark[..end])));
    draft[..whole.chain(begun.map(str::len)).min().unwrap_or(draft.len())].trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_of_a_stream_add_up_to_the_answer_wherever_the_drafts_end() {
        let written = "Вот отчёт! Он готов.\nMEDIA: out/report.pdf\nСпасибо.";
        let answer = "Вот отчёт! Он готов.\nСпасибо.\n\n[report.pdf](/files/1)";
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut said = Said::default();
            let ends = written.char_indices().map(|(end, _)| end).filter(|_| random.bool());
            let pieces: String = ends.map(|end| said.advance(settled(&written[..end]))).collect();
            assert_eq!(pieces + &said.advance(answer), answer);
        }
    }

    #[test]
    fn a_new_step_is_a_new_paragraph() {
        let mut said = Said::default();
        let pieces = ["I will", "I will look.", "I", "It is 5."].map(|text| said.advance(text));
        assert_eq!(pieces.concat(), "I will look.\n\nIt is 5.");
    }
}
