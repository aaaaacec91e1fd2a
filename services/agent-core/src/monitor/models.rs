//! An agent whose turns fail for want of a model answers nobody, although every process runs.

use std::collections::HashMap;

use domain::{chat::Fault, phrase, session::ModelCall};
use parking_lot::Mutex;
use service::Pulse;

/// For a failure that may pass by itself.
const TOO_MANY_IN_A_ROW: u32 = 3;

pub(crate) struct ModelHealth {
    pulse: Pulse,
    agents: Mutex<HashMap<String, Failures>>,
}

#[derive(Default)]
struct Failures {
    /// The model, and how it failed.
    last: Option<(String, Fault)>,
    turns: u32,
}

impl ModelHealth {
    pub(crate) fn new(pulse: Pulse) -> Self {
        Self { pulse, agents: Mutex::default() }
    }

    pub(crate) fn note_call(&self, agent: &str, call: &ModelCall) {
        let mut agents = self.agents.lock();
        match call.fault {
            Some(fault) => {
                agents.entry(agent.into()).or_default().last =
                    Some((format!("{}/{}", call.provider, call.model), fault));
            }
            None if agents.remove(agent).is_some() => self.report(agent, None),
            None => {}
        }
    }

    /// Every model of the agent has failed.
    pub(crate) fn note_failed_turn(&self, agent: &str) {
        let mut agents = self.agents.lock();
        let Some(Failures { last: Some((model, fault)), turns }) = agents.get_mut(agent) else { return };
        *turns += 1;
        let cause = match fault {
            Fault::Auth => "its key is missing or refused; set a good one",
            Fault::Billing => "its account has no credit",
            // These are about one request.
            Fault::Overflow | Fault::Rejected => return,
            _ if *turns < TOO_MANY_IN_A_ROW => return,
            Fault::RateLimited => "it limits the rate of requests",
            Fault::Unavailable | Fault::TimedOut => "it does not answer",
        };
        self.report(agent, Some(format!("the last turn of {agent} got no reply from {model}: {cause}")));
    }

    /// A new config may have a new key or another model.
    pub(crate) fn forget(&self) {
        self.agents.lock().drain().for_each(|(agent, _)| self.report(&agent, None));
    }

    fn report(&self, agent: &str, cause: Option<String>) {
        self.pulse.fault(&format!("models of {agent}"), phrase!("fault-no-model", agent = agent), cause);
    }
}
