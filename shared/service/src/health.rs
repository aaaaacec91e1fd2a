//! A service's health is its last completed work.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use bus::lifecycle::{Fault, Health, Work};
use domain::Phrase;
use parking_lot::Mutex;

use crate::telemetry::{self, Gauge};

const STARTED: Gauge = Gauge { name: "llmagent.service.start_time", about: "When the process started", unit: "s" };
const LAST_WORK: Gauge =
    Gauge { name: "llmagent.service.last_work_time", about: "When it last completed some work", unit: "s" };
const PROBLEMS: Gauge =
    Gauge { name: "llmagent.service.problems", about: "How many problems it reports", unit: "{problem}" };
/// One failed attempt is no fault yet.
const FAULT_AFTER: Duration = Duration::from_secs(3);

struct Problem {
    text: String,
    /// For a fault: what does not work, and since when.
    stops: Option<(Phrase, Instant)>,
}

/// Where a service notes how it is doing, for `llmagent status`. Cheap to clone.
#[derive(Clone)]
pub struct Pulse {
    /// With the problems by topic.
    state: Arc<Mutex<(Health, BTreeMap<String, Problem>)>>,
    requests: Arc<Mutex<Vec<Weak<Request>>>>,
    started: Instant,
}

/// To whom, and since when.
type Request = (String, Instant);

impl Pulse {
    pub fn new(name: &str) -> Self {
        let health = Health {
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            started_at: chrono::Utc::now(),
            ..Health::default()
        };
        Self {
            state: Arc::new(Mutex::new((health, BTreeMap::new()))),
            requests: Arc::default(),
            started: Instant::now(),
        }
    }

    /// The service has its config and listens for its work.
    pub fn ready(&self) {
        if !std::mem::replace(&mut self.state.lock().0.ready, true) {
            // Without systemd there is nobody to tell.
            let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
            tracing::info!("ready");
        }
    }

    /// `what` is a few words, such as "answered a search". It holds no dialogue.
    pub fn worked(&self, what: impl Into<String>) {
        self.state.lock().0.last_work = Some(Work { what: what.into(), at: chrono::Utc::now() });
    }

    /// Until the result is dropped. A plugin that does one thing at a time is silent meanwhile, and yet not hung.
    #[must_use]
    pub fn wait_for(&self, service: &str) -> impl Send + use<> {
        let request = Arc::new((service.to_owned(), Instant::now()));
        let mut requests = self.requests.lock();
        requests.retain(|earlier| earlier.strong_count() > 0);
        requests.push(Arc::downgrade(&request));
        request
    }

    /// Sets or clears the problem filed under `topic`. A problem is logged when it appears or changes.
    pub fn problem(&self, topic: &str, problem: Option<String>) {
        self.note(topic, problem, None);
    }

    /// Like [`Self::problem`], for one that keeps the service from its work. While it lasts, `llmagent status` and the
    /// health checks fail, and the owners are told `what` does not work.
    pub fn fault(&self, topic: &str, what: impl Into<Phrase>, cause: Option<String>) {
        self.note(topic, cause, Some(what.into()));
    }

    fn note(&self, topic: &str, text: Option<String>, what: Option<Phrase>) {
        let problems = &mut self.state.lock().1;
        let before = problems.remove(topic);
        let is_changed = before.as_ref().map(|before| &before.text) != text.as_ref();
        if let Some(text) = text {
            if is_changed {
                telemetry::log_problem(topic, &text);
            }
            let since = before.and_then(|before| before.stops).map_or_else(Instant::now, |(_, since)| since);
            problems.insert(topic.into(), Problem { text, stops: what.map(|what| (what, since)) });
        }
        if is_changed {
            let texts: Vec<_> = problems.values().map(|problem| problem.text.replace('\n', " ")).collect();
            // `systemctl status` shows it.
            let _ =
                sd_notify::notify(&[sd_notify::NotifyState::Status(&domain::text::shorten(&texts.join("; "), 500))]);
        }
    }

    pub(crate) fn config_mistake(&self, mistake: Option<String>) {
        self.state.lock().0.config_mistake.clone_from(&mistake);
        self.problem("config", mistake);
    }

    pub fn health(&self) -> Health {
        let (health, problems) = &*self.state.lock();
        let fault = |problem: &Problem| {
            let (what, _) = problem.stops.clone().filter(|(_, since)| since.elapsed() >= FAULT_AFTER)?;
            Some(Fault { what, cause: problem.text.clone() })
        };
        let open: Vec<_> = self.requests.lock().iter().rev().filter_map(Weak::upgrade).collect();
        Health {
            waits_for: open.iter().map(|request| (request.0.clone(), request.1.elapsed())).collect(),
            uptime: self.started.elapsed(),
            faults: problems.values().filter_map(fault).collect(),
            problems: problems.values().map(|problem| problem.text.clone()).collect(),
            ..health.clone()
        }
    }

    /// A start time that changes shows a restart, whichever supervisor made it.
    pub(crate) async fn keep_measured(self) {
        loop {
            let health = self.health();
            STARTED.set(health.started_at.timestamp_millis() as f64 / 1e3);
            LAST_WORK.set(health.last_work.map_or(health.started_at, |work| work.at).timestamp() as f64);
            PROBLEMS.set(health.problems.len() as f64);
            telemetry::next_sample().await;
        }
    }
}
