//! What the engine measures, on its way to `status` and to OpenTelemetry.

use engine::ports::{Measure, Telemetry};
use service::Pulse;

pub(crate) struct Metrics {
    pulse: Pulse,
}

impl Metrics {
    pub(crate) fn new(pulse: Pulse) -> Self {
        Self { pulse }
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
        if let Measure::TurnEnded { outcome, .. } = measure {
            self.pulse.worked(format!("ended a turn: {outcome}"));
        }
    }
}
