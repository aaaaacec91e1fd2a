//! Instruments that are constants. Each is created when it is first used with a collector.
//!
//! A label's value comes from the config or the code, never from a person or a model.

use std::{collections::HashMap, sync::Arc, time::Duration};

use opentelemetry::{KeyValue, metrics as otel};
use parking_lot::Mutex;

use super::{
    PIPELINE, pipeline,
    scrape::{self, Kind},
};

pub(super) type Labels<'a> = &'a [(&'static str, &'a str)];

pub struct Counter {
    pub name: &'static str,
    pub about: &'static str,
    pub unit: &'static str,
}

pub struct Gauge {
    pub name: &'static str,
    pub about: &'static str,
    pub unit: &'static str,
}

pub struct Histogram {
    pub name: &'static str,
    pub about: &'static str,
    pub unit: &'static str,
    /// The first bound, and the factor between bounds.
    pub buckets: (f64, f64),
}

const BUCKETS: i32 = 14;

impl Counter {
    pub fn add(&self, value: f64, labels: Labels) {
        scrape::keep(|kept| kept.add((self.name, self.about, self.unit, Kind::Counter), "", labels, value));
        record(self.name, value, labels, |meter| {
            let counter = meter.f64_counter(self.name).with_description(self.about).with_unit(self.unit).build();
            Box::new(move |value, labels| counter.add(value, labels))
        });
    }
}

impl Gauge {
    pub fn set(&self, value: f64) {
        self.set_all([(value, [])]);
    }

    /// Replaces every series, so that one for an account or a quota that is gone ends.
    pub fn set_all<'a, const N: usize>(&self, series: impl IntoIterator<Item = (f64, [(&'static str, &'a str); N])>) {
        let series = Vec::from_iter(series);
        scrape::keep(|kept| {
            let own = (self.name, self.about, self.unit, Kind::Gauge);
            kept.clear(own);
            series.iter().for_each(|(value, labels)| kept.add(own, "", labels, *value));
        });
        let Some(pipeline) = pipeline() else { return };
        let Instruments { meter, gauges, .. } = &pipeline.instruments;
        let observed = || {
            let shown = Readings::default();
            let gauge = meter.f64_observable_gauge(self.name).with_description(self.about).with_unit(self.unit);
            let readings = shown.clone();
            gauge
                .with_callback(move |it| shown.lock().iter().for_each(|(value, labels)| it.observe(*value, labels)))
                .build();
            readings
        };
        let readings = gauges.lock().entry(self.name).or_insert_with(observed).clone();
        *readings.lock() = series.into_iter().map(|(value, labels)| (value, attributes(&labels))).collect();
    }
}

impl Histogram {
    pub fn record(&self, value: f64, labels: Labels) {
        let bounds = (0..BUCKETS).map(|step| self.buckets.0 * self.buckets.1.powi(step));
        scrape::keep(|kept| {
            let own = (self.name, self.about, self.unit, Kind::Histogram);
            for bound in bounds.clone().chain([f64::INFINITY]) {
                let limit = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
                kept.add(own, "_bucket", &[labels, &[("le", &limit)]].concat(), f64::from(value <= bound));
            }
            kept.add(own, "_sum", labels, value);
            kept.add(own, "_count", labels, 1.0);
        });
        record(self.name, value, labels, |meter| {
            let bounds = bounds.collect();
            let histogram = meter
                .f64_histogram(self.name)
                .with_description(self.about)
                .with_unit(self.unit)
                .with_boundaries(bounds)
                .build();
            Box::new(move |value, labels| histogram.record(value, labels))
        });
    }
}

/// Returns when it is time to set the gauges: at each scrape, and twice for each export to a collector.
pub async fn next_sample() {
    let export_millis = std::env::var("OTEL_METRIC_EXPORT_INTERVAL").ok().and_then(|millis| millis.parse().ok());
    let pause = Duration::from_millis(export_millis.unwrap_or(60_000).max(100) / 2);
    let mut pipelines = PIPELINE.subscribe();
    loop {
        let exporting = pipelines.borrow_and_update().is_some();
        tokio::select! {
            () = scrape::READ.notified() => return,
            _ = pipelines.changed() => {}
            () = tokio::time::sleep(pause), if exporting => {}
        }
        if pipelines.borrow().is_some() {
            return;
        }
    }
}

type Instrument = Box<dyn Fn(f64, &[KeyValue]) + Send + Sync>;
type Readings = Arc<Mutex<Vec<(f64, Vec<KeyValue>)>>>;

pub(super) struct Instruments {
    meter: otel::Meter,
    by_name: Mutex<HashMap<&'static str, Instrument>>,
    gauges: Mutex<HashMap<&'static str, Readings>>,
}

impl Instruments {
    pub(super) fn new(meter: otel::Meter) -> Self {
        Self { meter, by_name: Mutex::default(), gauges: Mutex::default() }
    }
}

fn record(name: &'static str, value: f64, labels: Labels, create: impl FnOnce(&otel::Meter) -> Instrument) {
    let Some(pipeline) = pipeline() else { return };
    let Instruments { meter, by_name, .. } = &pipeline.instruments;
    by_name.lock().entry(name).or_insert_with(|| create(meter))(value, &attributes(labels));
}

fn attributes(labels: Labels) -> Vec<KeyValue> {
    labels.iter().map(|&(key, value)| KeyValue::new(key, value.to_owned())).collect()
}
