//! What the engine measures, on its way to `status` and to OpenTelemetry.

use std::{collections::BTreeMap, sync::Arc};

use domain::{admin::replies::Status, session::ModelCall};
use engine::{
    Engine,
    ports::{Measure, Telemetry},
};
use service::{
    Pulse,
    telemetry::{self, Counter, Gauge, Histogram},
};

use crate::monitor::ModelHealth;

const MESSAGES: Counter = Counter { name: "llmagent.messages", about: "Messages that arrived", unit: "{message}" };
const TURN_TIME: Histogram =
    Histogram { name: "llmagent.turn.duration", about: "How long turns took", unit: "s", buckets: (0.1, 2.0) };
const TOOL_TIME: Histogram =
    Histogram { name: "llmagent.tool.duration", about: "How long tool calls took", unit: "s", buckets: (0.01, 2.0) };
const DELIVERIES: Counter =
    Counter { name: "llmagent.delivery.attempts", about: "Attempts to deliver a message", unit: "{attempt}" };
const DELIVERY_WAIT: Histogram = Histogram {
    name: "llmagent.delivery.wait",
    about: "How long delivered messages waited",
    unit: "s",
    buckets: (0.01, 3.0),
};
const CACHED_TOKENS: Counter =
    Counter { name: "llmagent.cached_tokens", about: "Input that came from a provider's cache", unit: "{token}" };
const COST: Counter = Counter { name: "llmagent.cost", about: "Dollars spent on models", unit: "{USD}" };
const QUOTA_USED: Gauge = Gauge { name: "llmagent.quota.used", about: "The share of a quota that is gone", unit: "1" };
const QUEUE_LENGTH: Gauge = Gauge { name: "llmagent.queue.length", about: "What runs or waits", unit: "{item}" };
const OUTBOX_AGE: Gauge =
    Gauge { name: "llmagent.outbox.age", about: "The age of the oldest unsent message", unit: "s" };
// Names and buckets from OpenTelemetry's GenAI conventions.
const MODEL_TIME: Histogram = Histogram {
    name: "gen_ai.client.operation.duration",
    about: "How long model calls took",
    unit: "s",
    buckets: (0.01, 2.0),
};
const TOKENS: Histogram = Histogram {
    name: "gen_ai.client.token.usage",
    about: "The tokens of a model call",
    unit: "{token}",
    buckets: (1.0, 4.0),
};

pub(crate) struct Metrics {
    pulse: Pulse,
    models: Arc<ModelHealth>,
}

impl Metrics {
    pub(crate) fn new(pulse: Pulse, models: Arc<ModelHealth>) -> Self {
        Self { pulse, models }
    }
}

impl Telemetry for Metrics {
    fn trace(&self) -> Option<String> {
        bus::trace::current()
    }

    fn adopt(&self, span: &tracing::Span, parent: Option<&str>) {
        bus::trace::adopt(span, parent);
    }

    fn record(&self, measure: Measure<'_>) {
        match measure {
            Measure::Arrived { channel, admitted } => {
                MESSAGES.add(1.0, &[("channel", channel), ("admitted", if admitted { "true" } else { "false" })]);
            }
            Measure::TurnEnded { agent, channel, outcome, took } => {
                self.pulse.worked(format!("ended a turn: {outcome}"));
                TURN_TIME.record(took.as_secs_f64(), &[("agent", agent), ("channel", channel), ("outcome", outcome)]);
            }
            Measure::ModelCalled { agent, call } => {
                self.models.note_call(agent, call);
                record_model_call(agent, call);
            }
            Measure::ModelsFailed { agent } => self.models.note_failed_turn(agent),
            Measure::ToolCalled { tool, failed, took } => {
                let outcome = if failed { "failed" } else { "done" };
                TOOL_TIME.record(took.as_secs_f64(), &[("tool", tool), ("outcome", outcome)]);
            }
            Measure::DeliveryTried { channel, outcome, waited } => {
                DELIVERIES.add(1.0, &[("channel", channel), ("outcome", outcome)]);
                if outcome == "delivered" {
                    DELIVERY_WAIT.record(waited.as_secs_f64(), &[("channel", channel)]);
                }
            }
        }
    }
}

fn record_model_call(agent: &str, call: &ModelCall) {
    let labels = [
        ("agent", agent),
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", &call.provider),
        ("gen_ai.request.model", &call.model),
    ];
    let and = |label| [&labels[..], &[label]].concat();
    let seconds = call.millis as f64 / 1e3;
    let fault = call.fault.map(|fault| format!("{fault:?}"));
    match &fault {
        Some(fault) => MODEL_TIME.record(seconds, &and(("error.type", fault))),
        None => MODEL_TIME.record(seconds, &labels),
    }
    // A refused call took nothing, and would only skew the distribution.
    if call.usage.input > 0 {
        TOKENS.record(call.usage.input as f64, &and(("gen_ai.token.type", "input")));
        TOKENS.record(call.usage.output as f64, &and(("gen_ai.token.type", "output")));
    }
    CACHED_TOKENS.add(call.usage.cache_read as f64, &labels);
    COST.add(call.cost, &labels);
}

/// Samples queues and quotas while there is a collector.
pub(crate) async fn keep_measured(engine: Arc<Engine>) {
    loop {
        let Status { turns, waiting, approvals, outbox: queues, .. } = engine.admin().load();
        let outbox = queues.iter().map(|queue| queue.waiting).sum();
        let lengths = [("turns", turns), ("waiting", waiting), ("approvals", approvals), ("outbox", outbox)];
        QUEUE_LENGTH.set_all(lengths.map(|(queue, length)| (length as f64, [("queue", queue)])));

        let settings = engine.settings();
        let mut ages: BTreeMap<_, _> = settings.channels.keys().map(|channel| (channel.as_str(), 0.0_f64)).collect();
        for queue in &queues {
            let age = ages.entry(&queue.channel).or_default();
            *age = age.max((chrono::Utc::now() - queue.oldest).as_seconds_f64());
        }
        OUTBOX_AGE.set_all(ages.into_iter().map(|(channel, age)| (age, [("channel", channel)])));

        QUOTA_USED.set_all(
            engine
                .admin()
                .quotas()
                .iter()
                .map(|it| (it.share_used(), [("account", it.account.as_str()), ("limit", it.limit.key())])),
        );
        telemetry::next_sample().await;
    }
}
