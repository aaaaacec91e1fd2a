//! Instruments that are constants. Each is created when it is first used with a collector.
//!
//! A label's value comes from the config or the code, never from a person or a model.

use std::{collections::HashMap, time::Duration};

use opentelemetry::{KeyValue, metrics as otel};
use parking_lot::Mutex;

use super::{PIPELINE, pipeline};

type Labels<'a> = &'a [(&'static str, &'a str)];

pub struct Counter {
    pub name: &'static str,
    pub unit: &'static str,
}

/// It keeps its last value for each set of labels.
pub struct Gauge {
    pub name: &'static str,
    pub unit: &'static str,
}

pub struct Histogram {
    pub name: &'static str,
    pub unit: &'static str,
    /// The first bound, and the factor between bounds.
    pub buckets: (f64, f64),
}

const BUCKETS: i32 = 14;

impl Counter {
    pub fn add(&self, value: f64, labels: Labels) {
        record(self.name, value, labels, |meter| {
            let counter = meter.f64_counter(self.name).with_unit(self.unit).build();
            Box::new(move |value, labels| counter.add(value, labels))
        });
    }
}

impl Gauge {
    pub fn set(&self, value: f64, labels: Labels) {
        record(self.name, value, labels, |meter| {
            let gauge = meter.f64_gauge(self.name).with_unit(self.unit).build();
            Box::new(move |value, labels| gauge.record(value, labels))
        });
    }
}

impl Histogram {
    pub fn record(&self, value: f64, labels: Labels) {
        record(self.name, value, labels, |meter| {
            let bounds = (0..BUCKETS).map(|step| self.buckets.0 * self.buckets.1.powi(step)).collect();
            let histogram = meter.f64_histogram(self.name).with_unit(self.unit).with_boundaries(bounds).build();
            Box::new(move |value, labels| histogram.record(value, labels))
        });
    }
}

/// Returns when it is time to set the gauges: twice for each export, and never while there is no collector.
pub async fn next_sample() {
    let export_millis = std::env::var("OTEL_METRIC_EXPORT_INTERVAL").ok().and_then(|millis| millis.parse().ok());
    let pause = Duration::from_millis(export_millis.unwrap_or(60_000).max(100) / 2);
    let mut pipelines = PIPELINE.subscribe();
    loop {
        let exporting = pipelines.borrow_and_update().is_some();
        tokio::select! {
            _ = pipelines.changed() => {}
            () = tokio::time::sleep(pause), if exporting => {}
        }
        if pipelines.borrow().is_some() {
            return;
        }
    }
}

type Instrument = Box<dyn Fn(f64, &[KeyValue]) + Send + Sync>;

pub(super) struct Instruments {
    meter: otel::Meter,
    by_name: Mutex<HashMap<&'static str, Instrument>>,
}

impl Instruments {
    pub(super) fn new(meter: otel::Meter) -> Self {
        Self { meter, by_name: Mutex::default() }
    }
}

fn record(name: &'static str, value: f64, labels: Labels, create: impl FnOnce(&otel::Meter) -> Instrument) {
    let Some(pipeline) = pipeline() else { return };
    let labels: Vec<_> = labels.iter().map(|&(key, value)| KeyValue::new(key, value.to_owned())).collect();
    let Instruments { meter, by_name } = &pipeline.instruments;
    by_name.lock().entry(name).or_insert_with(|| create(meter))(value, &labels);
}
