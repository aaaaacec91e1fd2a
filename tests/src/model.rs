//! A strict fake of a model provider: all five APIs, embeddings and reranking. `tests/sdks/talk.py` holds it to the vendors' clients.
//!
//! Each request gets the next scripted [`Answer`]. With none left it gets the brain's, which by default echoes.
//!
//! ```ignore
//! model.will_call("read", json!({"path": "plan.md"})).will_say("Meeting at ten.");
//! // ... the user asks ...
//! let second = model.request_where(|request| !request.tool_results().is_empty()).await;
//! assert!(second.tool_results()[0].contains("ten"));
//! ```

mod answer;
mod gigachat;
mod ollama;
mod request;
mod responses;
mod rules;
mod server;
mod wire;

use std::{collections::VecDeque, sync::Arc, time::Duration};

pub use answer::{Answer, Held};
use parking_lot::Mutex;
pub use request::ModelRequest;
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

const PATIENCE: Duration = Duration::from_secs(90);

pub struct FakeModel {
    state: Arc<State>,
    port: u16,
    server: JoinHandle<()>,
}

type Brain = Arc<dyn Fn(&ModelRequest) -> Answer + Send + Sync>;
type Embedder = Arc<dyn Fn(&str) -> Option<Vec<f32>> + Send + Sync>;
type Reranker = Arc<dyn Fn(&str) -> f32 + Send + Sync>;

#[derive(Default)]
struct State {
    script: Mutex<VecDeque<Answer>>,
    habits: Mutex<Habits>,
    requests: watch::Sender<Vec<ModelRequest>>,
    /// How many of them `next_request` has handed out.
    seen: Mutex<usize>,
    embedded: Mutex<Vec<String>>,
    violations: Mutex<Vec<String>>,
    gigachat: Mutex<gigachat::Account>,
}

#[derive(Clone, Default)]
struct Habits {
    brain: Option<Brain>,
    embedder: Option<Embedder>,
    reranker: Option<Reranker>,
    window: Option<u64>,
    key: Option<String>,
}

impl FakeModel {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<State>::default();
        Self { port, server: tokio::spawn(server::serve(listener, state.clone())), state }
    }

    /// The `baseUrl`, for any API but GigaChat's. Any model name works.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    /// GigaChat's `baseUrl` and `authUrl`.
    pub fn gigachat_urls(&self) -> [String; 2] {
        ["giga/v1", "giga/oauth"].map(|path| format!("http://127.0.0.1:{}/{path}", self.port))
    }

    /// GigaChat's tokens stop working. Returns how many it has ever given out.
    pub fn expire_logins(&self) -> usize {
        self.state.gigachat.lock().expire()
    }

    pub fn will(&self, answer: Answer) -> &Self {
        self.state.script.lock().push_back(answer);
        self
    }

    pub fn will_say(&self, text: impl Into<String>) -> &Self {
        self.will(Answer::say(text))
    }

    pub fn will_call(&self, tool: &str, arguments: Value) -> &Self {
        self.will(Answer::call(tool, arguments))
    }

    /// A body that is not JSON becomes the message of an error object.
    pub fn will_fail(&self, status: u16, body: impl ToString) -> &Self {
        self.will(Answer::fail(status, body))
    }

    /// Sends nothing until the result is released or dropped.
    #[must_use]
    pub fn will_hold(&self, answer: Answer) -> Held {
        let held = Held::default();
        self.will(answer.held_by(&held));
        held
    }

    /// Streams `start`, and the `rest` only when the result is released or dropped.
    #[must_use]
    pub fn will_pause(&self, start: &str, rest: &str) -> Held {
        let held = Held::default();
        self.will(Answer::say(format!("{start}{rest}")).paused_by(&held, start.len()));
        held
    }

    /// Answers whatever is not scripted, in place of `echo: <the user's last text>`.
    pub fn set_brain(&self, brain: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> &Self {
        self.state.habits.lock().brain = Some(Arc::new(brain));
        self
    }

    /// Replaces the default, under which texts are as near as their words. `None` fails the request with 503.
    pub fn set_embedder(&self, embedder: impl Fn(&str) -> Option<Vec<f32>> + Send + Sync + 'static) -> &Self {
        self.state.habits.lock().embedder = Some(Arc::new(embedder));
        self
    }

    /// It scores each document. Until it is set, reranking is refused.
    pub fn set_reranker(&self, reranker: impl Fn(&str) -> f32 + Send + Sync + 'static) -> &Self {
        self.state.habits.lock().reranker = Some(Arc::new(reranker));
        self
    }

    /// A request of more [`ModelRequest::tokens`] gets the API's overflow error, and uses up no scripted answer.
    pub fn set_context_window(&self, tokens: u64) -> &Self {
        self.state.habits.lock().window = Some(tokens);
        self
    }

    /// Any other key gets 401.
    pub fn require_key(&self, key: &str) -> &Self {
        self.state.habits.lock().key = Some(key.into());
        self
    }

    /// Every chat request so far, refused ones too.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.state.requests.borrow().clone()
    }

    pub fn last_request(&self) -> ModelRequest {
        self.state.requests.borrow().last().cloned().expect("the model was never asked")
    }

    /// The oldest request that this has not returned yet. It waits for one if need be.
    pub async fn next_request(&self) -> ModelRequest {
        let place = {
            let mut seen = self.state.seen.lock();
            *seen += 1;
            *seen - 1
        };
        self.wait_for(|requests| requests.get(place).cloned()).await
    }

    /// The first request, past or future, that is as wanted.
    pub async fn request_where(&self, wanted: impl Fn(&ModelRequest) -> bool) -> ModelRequest {
        self.wait_for(|requests| requests.iter().find(|request| wanted(request)).cloned()).await
    }

    /// Every text sent for embedding so far.
    pub fn embedded(&self) -> Vec<String> {
        self.state.embedded.lock().clone()
    }

    /// Why requests were refused as malformed. Any that are left when the fake is dropped fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.state.violations.lock())
    }

    async fn wait_for(&self, pick: impl Fn(&[ModelRequest]) -> Option<ModelRequest>) -> ModelRequest {
        let mut requests = self.state.requests.subscribe();
        let _ = tokio::time::timeout(PATIENCE, requests.wait_for(|all| pick(all).is_some())).await;
        let all = self.requests();
        let texts: Vec<_> = all.iter().map(ModelRequest::last_user_text).collect();
        pick(&all).unwrap_or_else(|| panic!("the model did not get the awaited request; it got {texts:#?}"))
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.server.abort();
        let violations = self.take_violations();
        assert!(violations.is_empty() || std::thread::panicking(), "the model refused requests: {violations:#?}");
    }
}
