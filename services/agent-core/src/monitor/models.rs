//! An agent whose turns fail for want of a model answers nobody, although every process runs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use domain::{
    Settings,
    chat::{Fault, Message, Prompt},
    phrase,
    session::ModelCall,
    settings::Agent,
};
use parking_lot::Mutex;
use service::Pulse;

/// For a failure that may pass by itself.
const TOO_MANY_IN_A_ROW: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(crate) struct ModelHealth {
    pulse: Pulse,
    client: llm::Client,
    agents: Mutex<HashMap<String, Failures>>,
}

#[derive(Default)]
struct Failures {
    /// The model, and how it failed.
    last: Option<(String, Fault)>,
    turns: u32,
    /// What the config says against all of its models.
    of_config: Option<String>,
    of_turns: Option<String>,
    /// When its models were last tried, and the pause until the next time.
    tried: Option<(Instant, Duration)>,
}

impl ModelHealth {
    pub(crate) fn new(pulse: Pulse) -> Self {
        Self { pulse, client: llm::Client::default(), agents: Mutex::default() }
    }

    pub(crate) fn note_call(&self, agent: &str, call: &ModelCall) {
        self.change(agent, |failures| match call.fault {
            Some(fault) => failures.last = Some((format!("{}/{}", call.provider, call.model), fault)),
            None => *failures = Failures::default(),
        });
    }

    /// Every model of the agent has failed.
    pub(crate) fn note_failed_turn(&self, agent: &str) {
        self.change(agent, |failures| {
            let Some((model, fault)) = &failures.last else { return };
            failures.turns += 1;
            let cause = match fault {
                Fault::Auth => "its key is missing or refused; set a good one",
                Fault::Billing => "its account has no credit",
                Fault::TimedOut => "it does not answer in time",
                Fault::RateLimited if failures.turns >= TOO_MANY_IN_A_ROW => "it limits the rate of requests",
                Fault::Unavailable if failures.turns >= TOO_MANY_IN_A_ROW => "it does not answer",
                // The others are about one request.
                _ => return,
            };
            failures.of_turns = Some(format!("the last turn of {agent} got no reply from {model}: {cause}"));
            failures.tried = Some((Instant::now(), FIRST_PAUSE));
        });
    }

    pub(super) fn open_faults(&self) -> BTreeMap<String, String> {
        self.agents.lock().iter().filter_map(|(agent, it)| Some((agent.clone(), it.of_turns.clone()?))).collect()
    }

    pub(super) fn resume(&self, open_faults: &BTreeMap<String, String>) {
        open_faults.iter().for_each(|(agent, cause)| self.change(agent, |it| it.of_turns = Some(cause.clone())));
    }

    /// A new config may have a new key or another model.
    pub(super) fn try_again_soon(&self) {
        self.agents.lock().values_mut().for_each(|failures| failures.tried = None);
    }

    /// Nobody may write to an agent for days, so the end of its fault is looked for with a request of a few tokens.
    pub(super) fn look(self: &Arc<Self>, settings: &Arc<Settings>) {
        let gone: Vec<_> = self.agents.lock().keys().filter(|id| settings.agent(id).is_none()).cloned().collect();
        gone.iter().for_each(|agent| self.change(agent, |failures| *failures = Failures::default()));
        for agent in &settings.agents {
            self.change(&agent.id, |failures| {
                failures.of_config = settings.why_no_model(agent).map(|why| why + "; set its key in .env");
                let (at, pause) = failures.tried.unwrap_or((Instant::now(), Duration::ZERO));
                if failures.of_turns.is_some() && at.elapsed() >= pause {
                    failures.tried = Some((Instant::now(), (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)));
                    tokio::spawn(self.clone().try_models(settings.clone(), agent.clone()));
                }
            });
        }
    }

    async fn try_models(self: Arc<Self>, settings: Arc<Settings>, agent: Agent) {
        let prompt = Prompt { messages: vec![Message::user("Say OK.")], max_tokens: Some(16), ..Prompt::default() };
        for model in agent.models.iter().filter_map(|name| settings.model(name)) {
            let Some(provider) = settings.provider_for(&agent, &model) else { continue };
            let request = llm::Request { provider: &provider, model: &model, prompt: &prompt, images: &HashMap::new() };
            if self.client.complete(request, &|_| {}).await.is_ok() {
                return self.change(&agent.id, |failures| *failures = Failures::default());
            }
        }
    }

    fn change(&self, agent: &str, change: impl FnOnce(&mut Failures)) {
        let mut agents = self.agents.lock();
        let failures = agents.entry(agent.into()).or_default();
        change(failures);
        let cause = failures.of_config.clone().or_else(|| failures.of_turns.clone());
        self.pulse.fault(&format!("models of {agent}"), phrase!("fault-no-model", agent = agent), cause);
    }
}
