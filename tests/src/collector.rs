//! An OTLP/HTTP receiver. It decodes with the official protobuf schema, and refuses what does not fit it.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    routing::post,
};
use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::ExportLogsServiceRequest, metrics::v1::ExportMetricsServiceRequest,
        trace::v1::ExportTraceServiceRequest,
    },
    common::v1::{AnyValue, KeyValue, any_value::Value},
    metrics::v1::{Metric, metric::Data, number_data_point},
    resource::v1::Resource,
    trace::v1::status,
};
use parking_lot::Mutex;
use prost::{DecodeError, Message};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::eventually;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: Vec<u8>,
    pub id: Vec<u8>,
    /// Empty for a root.
    pub parent: Vec<u8>,
    pub attributes: Labels,
    /// Its status is Error.
    pub failed: bool,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub text: String,
    pub trace: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Received {
    pub spans: Vec<Span>,
    pub logs: Vec<Log>,
    /// The series in each service's latest export, named and labelled as the Collector hands it to Prometheus.
    pub series: BTreeMap<(String, Labels), f64>,
    /// Every body, as it came.
    pub bytes: Vec<u8>,
    pub authorization: Option<String>,
}

pub struct Collector {
    pub url: String,
    received: Arc<Mutex<Received>>,
    _server: AbortOnDropHandle<()>,
}

impl Collector {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let received = Arc::<Mutex<Received>>::default();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().route("/v1/{signal}", post(receive)).with_state(received.clone());
        let server = tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { url, received, _server: AbortOnDropHandle::new(server) }
    }

    pub fn received(&self) -> Received {
        self.received.lock().clone()
    }

    pub async fn until(&self, what: &str, condition: impl Fn(&Received) -> bool) -> Received {
        eventually(what, async || Some(self.received()).filter(&condition)).await
    }
}

impl Received {
    pub fn span(&self, name: &str) -> Option<&Span> {
        self.spans.iter().find(|span| span.name == name)
    }

    /// The sum of the series of this name that have these labels, if there are any.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let fits = |own: &Labels| labels.iter().all(|&(key, value)| own.get(key).is_some_and(|own| own == value));
        let series = self.series.iter().filter(|((own_name, own), _)| own_name == name && fits(own));
        series.map(|(_, &value)| value).reduce(|a, b| a + b)
    }

    fn take_traces(&mut self, body: &[u8]) -> Result<(), DecodeError> {
        for batch in ExportTraceServiceRequest::decode(body)?.resource_spans {
            self.spans.extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service(&batch.resource),
                attributes: labels(&span.attributes),
                failed: span.status.is_some_and(|status| status.code() == status::StatusCode::Error),
                name: span.name,
                trace: span.trace_id,
                id: span.span_id,
                parent: span.parent_span_id,
            }));
        }
        Ok(())
    }

    fn take_logs(&mut self, body: &[u8]) -> Result<(), DecodeError> {
        let scopes =
            ExportLogsServiceRequest::decode(body)?.resource_logs.into_iter().flat_map(|batch| batch.scope_logs);
        let records = scopes.flat_map(|scope| scope.log_records);
        self.logs.extend(records.map(|record| Log { text: text(&record.body), trace: record.trace_id }));
        Ok(())
    }

    fn take_metrics(&mut self, body: &[u8]) -> Result<(), DecodeError> {
        for batch in ExportMetricsServiceRequest::decode(body)?.resource_metrics {
            self.series.retain(|(_, labels), _| labels["job"] != service(&batch.resource));
            for metric in batch.scope_metrics.into_iter().flat_map(|scope| scope.metrics) {
                self.take_metric(&service(&batch.resource), metric);
            }
        }
        Ok(())
    }

    /// Follows OpenTelemetry's rules for Prometheus names, for the units that we use.
    fn take_metric(&mut self, job: &str, Metric { name, unit, data, .. }: Metric) {
        let unit = match (unit.as_str(), &data) {
            ("s", _) => "_seconds",
            ("1", Some(Data::Gauge(_))) => "_ratio",
            (unit, _) if unit.is_empty() || unit.starts_with('{') => "",
            (unit, _) => panic!("the Prometheus suffix of the unit `{unit}` is not known here"),
        };
        let mut put = |suffix: &str, attributes: &[KeyValue], value| {
            let mut labels: Labels =
                labels(attributes).into_iter().map(|(key, it)| (key.replace('.', "_"), it)).collect();
            labels.insert("job".into(), job.into());
            labels.extend((suffix == "_bucket").then(|| ("le".into(), "+Inf".into())));
            self.series.insert((format!("{}{unit}{suffix}", name.replace('.', "_")), labels), value);
        };
        let number = |value| match value {
            Some(number_data_point::Value::AsDouble(value)) => value,
            other => panic!("an unexpected value: {other:?}"),
        };
        match data {
            Some(Data::Gauge(gauge)) => {
                gauge.data_points.iter().for_each(|it| put("", &it.attributes, number(it.value)))
            }
            Some(Data::Sum(sum)) => {
                sum.data_points.iter().for_each(|it| put("_total", &it.attributes, number(it.value)))
            }
            Some(Data::Histogram(histogram)) => {
                for point in histogram.data_points {
                    put("_bucket", &point.attributes, point.count as f64);
                    put("_count", &point.attributes, point.count as f64);
                    put("_sum", &point.attributes, point.sum());
                }
            }
            other => panic!("an unexpected sort of metric: {other:?}"),
        }
    }
}

async fn receive(
    State(received): State<Arc<Mutex<Received>>>,
    Path(signal): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> StatusCode {
    if headers.get(CONTENT_TYPE).is_none_or(|kind| kind != "application/x-protobuf") {
        return StatusCode::UNSUPPORTED_MEDIA_TYPE;
    }
    let mut received = received.lock();
    received.bytes.extend(&body);
    received.authorization = headers.get("authorization").map(|value| value.to_str().unwrap().into());
    let decoded = match signal.as_str() {
        "traces" => received.take_traces(&body),
        "metrics" => received.take_metrics(&body),
        "logs" => received.take_logs(&body),
        _ => return StatusCode::NOT_FOUND,
    };
    if decoded.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST }
}

fn service(resource: &Option<Resource>) -> String {
    labels(&resource.as_ref().unwrap().attributes)["service.name"].clone()
}

fn labels(attributes: &[KeyValue]) -> Labels {
    attributes.iter().map(|attribute| (attribute.key.clone(), text(&attribute.value))).collect()
}

/// A value that is not a string shows its type, as in `IntValue(7)`.
fn text(value: &Option<AnyValue>) -> String {
    match value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => text.clone(),
        other => other.map(|value| format!("{value:?}")).unwrap_or_default(),
    }
}
