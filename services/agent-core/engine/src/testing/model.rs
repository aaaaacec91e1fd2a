//! A scripted model. With no script left it asks its brain, which by default echoes.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use async_trait::async_trait;
use domain::{
    chat::{Call, Completion, Fault, Message, ModelError, OnProgress, Prompt, Reply, SoFar, Usage},
    settings::{self, Provider},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Port;
use crate::ports::Models;

type Brain = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

#[derive(Default)]
pub(crate) struct Model {
    script: Mutex<VecDeque<Answer>>,
    brain: Mutex<Option<Brain>>,
    window: Mutex<Option<u64>>,
    requests: Mutex<Vec<Request>>,
}

#[derive(Default)]
pub(crate) struct Answer {
    completion: Completion,
    error: Option<ModelError>,
    takes: Duration,
    thinks: bool,
    released: Option<CancellationToken>,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) model: String,
    pub(crate) effort: Option<domain::model::Effort>,
    pub(crate) prompt: Prompt,
    pub(crate) at: Instant,
}

impl Answer {
    pub(crate) fn say(text: impl Into<String>) -> Self {
        let reply = Reply { text: text.into(), ..Reply::default() };
        Self { completion: Completion { reply, ..Completion::default() }, ..Self::default() }
    }

    pub(crate) fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// Like some servers, it gives every call the same id.
    pub(crate) fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        let call = Call { id: "call_0".into(), name: tool.into(), arguments: arguments.to_string(), opaque: None };
        self.completion.reply.calls.push(call);
        self
    }

    pub(crate) fn fail(fault: Fault) -> Self {
        let detail = "the server's own words".into();
        let error = ModelError { fault, status: Some(400), detail, retry_after: None, request: String::new() };
        Self { error: Some(error), ..Self::default() }
    }

    pub(crate) fn retry_after(mut self, wait: Duration) -> Self {
        self.error.as_mut().expect("a failure").retry_after = Some(wait);
        self
    }

    pub(crate) fn with_usage(mut self, input: u64, output: u64) -> Self {
        self.completion.usage = Some(Usage { input, output, ..Usage::default() });
        self
    }

    pub(crate) fn cut_short(mut self) -> Self {
        self.completion.cut_short = true;
        self
    }

    pub(crate) fn breaking_off(self) -> Self {
        Self { error: Self::fail(Fault::Unavailable).error, ..self }
    }

    pub(crate) fn thinking_for(self, takes: Duration) -> Self {
        Self { thinks: true, takes, ..self }
    }

    pub(crate) fn taking(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }
}

impl Request {
    pub(crate) fn contains(&self, words: &str) -> bool {
        self.prompt.system.contains(words) || self.prompt.messages.iter().any(|message| message.text().contains(words))
    }

    pub(crate) fn tool_names(&self) -> Vec<&str> {
        self.prompt.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub(crate) fn tool_results(&self) -> Vec<&str> {
        self.prompt
            .messages
            .iter()
            .filter(|message| matches!(message, Message::Tool { .. }))
            .map(Message::text)
            .collect()
    }

    pub(crate) fn last_text(&self) -> &str {
        self.prompt.messages.last().expect("a message").text()
    }

    pub(crate) fn follows_tool(&self) -> bool {
        matches!(self.prompt.messages.last(), Some(Message::Tool { .. }))
    }

    pub(crate) fn pictures(&self) -> usize {
        self.prompt.messages.iter().map(|message| message.images().len()).sum()
    }

    /// Four bytes each.
    pub(crate) fn tokens(&self) -> u64 {
        let tools = self.prompt.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        let messages = self.prompt.messages.iter().map(|message| message.text().len());
        (self.prompt.system.len() + tools.chain(messages).sum::<usize>()) as u64 / 4
    }

    /// What every provider refuses.
    fn mistake(&self) -> Option<&'static str> {
        if self.prompt.recording.is_none() && !matches!(self.prompt.messages.first(), Some(Message::User { .. })) {
            return Some("a request that does not begin with a user's message");
        }
        let mut unanswered = VecDeque::new();
        for message in &self.prompt.messages {
            match message {
                Message::Tool { call_id, .. } if unanswered.pop_front() == Some(call_id) => {}
                Message::Tool { .. } => return Some("a result without its call"),
                _ if !unanswered.is_empty() => break,
                _ => unanswered.extend(message.calls().iter().map(|call| &call.id)),
            }
        }
        (!unanswered.is_empty()).then_some("a call without its result")
    }
}

impl Model {
    pub(crate) fn will(&self, answer: Answer) -> &Self {
        self.script.lock().push_back(answer);
        self
    }

    pub(crate) fn will_say(&self, text: &str) -> &Self {
        self.will(Answer::say(text))
    }

    pub(crate) fn will_call(&self, tool: &str, arguments: Value) -> &Self {
        self.will(Answer::call(tool, arguments))
    }

    pub(crate) fn will_fail(&self, fault: Fault) -> &Self {
        self.will(Answer::fail(fault))
    }

    /// The answer comes once the result is dropped.
    #[must_use]
    pub(crate) fn will_hold(&self, answer: Answer) -> DropGuard {
        let released = CancellationToken::new();
        self.will(Answer { released: Some(released.clone()), ..answer });
        released.drop_guard()
    }

    pub(crate) fn set_brain(&self, brain: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> &Self {
        *self.brain.lock() = Some(Arc::new(brain));
        self
    }

    /// A brain that answers with the result of its last call.
    pub(crate) fn repeat_results(&self) -> &Self {
        self.set_brain(|request| match request.follows_tool() {
            true => Answer::say(format!("result: {}", request.last_text())),
            false => echo(request),
        })
    }

    /// A larger request overflows, and uses up no scripted answer.
    pub(crate) fn set_window(&self, tokens: u64) -> &Self {
        *self.window.lock() = Some(tokens);
        self
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub(crate) fn last_request(&self) -> Request {
        self.requests.lock().last().expect("the model was asked").clone()
    }

    pub(super) fn mistakes(&self) -> Vec<&'static str> {
        self.requests.lock().iter().filter_map(Request::mistake).collect()
    }

    fn answer_to(&self, request: Request) -> Answer {
        self.requests.lock().push(request.clone());
        if self.window.lock().is_some_and(|window| request.tokens() > window) {
            return Answer::fail(Fault::Overflow);
        }
        let brain = self.brain.lock().clone().unwrap_or_else(|| Arc::new(echo));
        self.script.lock().pop_front().unwrap_or_else(|| brain(&request))
    }
}

fn echo(request: &Request) -> Answer {
    if let Some(recording) = &request.prompt.recording {
        return Answer::say(String::from_utf8_lossy(&recording.bytes));
    }
    Answer::say(format!("echo: {}", request.last_text().lines().last().unwrap_or_default()))
}

#[async_trait]
impl Models for Port<Model> {
    async fn complete(
        &self,
        _: &Provider,
        model: &settings::Model,
        prompt: &Prompt,
        on_progress: OnProgress<'_>,
    ) -> Result<Completion, ModelError> {
        self.while_alive(async {
            let request =
                Request { model: model.id.clone(), effort: model.effort, prompt: prompt.clone(), at: Instant::now() };
            let answer = self.part.answer_to(request);
            let text = &answer.completion.reply.text;
            if !text.is_empty() || answer.thinks {
                on_progress(SoFar { text, written: text.len(), usage: None, is_thinking: answer.thinks });
            }
            if !answer.takes.is_zero() {
                tokio::time::sleep(answer.takes).await;
            }
            if let Some(released) = answer.released {
                released.cancelled().await;
            }
            answer.error.map_or(Ok(answer.completion), Err)
        })
        .await
    }
}
