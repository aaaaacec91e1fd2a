//! The measures as they stand, for a Prometheus that comes to read them. They have the names that a collector gives.

use std::collections::BTreeMap;

use bus::lifecycle::{Family, Sample};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::metrics::Labels;

/// Unset while nobody scrapes.
static KEPT: Mutex<Option<Kept>> = Mutex::new(None);
/// The gauges are wanted.
pub(super) static READ: Notify = Notify::const_new();

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

/// Its name, its description, its unit and its kind.
type Instrument = (&'static str, &'static str, &'static str, Kind);
type Series = (BTreeMap<String, String>, &'static str);

#[derive(Default)]
pub(super) struct Kept(BTreeMap<Instrument, BTreeMap<Series, f64>>);

pub(super) fn switch(is_on: bool) {
    let mut kept = KEPT.lock();
    *kept = is_on.then(|| kept.take().unwrap_or_default());
}

pub(super) fn keep(note: impl FnOnce(&mut Kept)) {
    KEPT.lock().as_mut().map(note);
}

pub(crate) async fn read() -> Vec<Family> {
    READ.notify_waiters();
    // The process has one thread, so the tasks that were just woken run first.
    tokio::task::yield_now().await;
    KEPT.lock().as_ref().map(Kept::families).unwrap_or_default()
}

impl Kept {
    pub(super) fn add(&mut self, of: Instrument, suffix: &'static str, labels: Labels, value: f64) {
        let labels = labels.iter().map(|(key, value)| (key.replace('.', "_"), value.to_string())).collect();
        *self.0.entry(of).or_default().entry((labels, suffix)).or_default() += value;
    }

    pub(super) fn clear(&mut self, of: Instrument) {
        self.0.remove(&of);
    }

    fn families(&self) -> Vec<Family> {
        let family = |(&(name, about, unit, kind), series): (&Instrument, &BTreeMap<Series, f64>)| {
            let unit = match (unit, kind) {
                ("s", _) => "_seconds",
                ("1", Kind::Gauge) => "_ratio",
                _ => "",
            };
            let (kind, total) = match kind {
                Kind::Counter => ("counter", "_total"),
                Kind::Gauge => ("gauge", ""),
                Kind::Histogram => ("histogram", ""),
            };
            let sample = |((labels, suffix), &value): (&Series, &f64)| Sample {
                suffix: suffix.to_string(),
                labels: labels.clone(),
                value,
            };
            let name = format!("{}{unit}{total}", name.replace('.', "_"));
            Family { name, about: about.into(), kind: kind.into(), samples: series.iter().map(sample).collect() }
        };
        self.0.iter().map(family).collect()
    }
}
