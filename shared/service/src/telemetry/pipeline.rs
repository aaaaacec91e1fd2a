//! The providers that export to one destination. Each batches on a thread of its own, and drops what it cannot send.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{anyhow, ensure};
use domain::Secret;
use opentelemetry::{KeyValue, logs::LoggerProvider, metrics::MeterProvider, trace::TracerProvider};
use opentelemetry_otlp::{
    ExporterBuildError, LogExporter, MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::{
    Resource,
    logs::{SdkLogger, SdkLoggerProvider},
    metrics::SdkMeterProvider,
    trace::{SdkTracer, SdkTracerProvider},
};

use super::{client::Client, destination::Destination, failures::MarkFailures, metrics::Instruments};

const SCOPE: &str = "llmagent";

pub(super) struct Pipeline {
    pub(super) tracer: SdkTracer,
    pub(super) logger: SdkLogger,
    pub(super) instruments: Instruments,
    providers: (SdkTracerProvider, SdkMeterProvider, SdkLoggerProvider),
}

impl Pipeline {
    pub(super) fn open(service: &str, to: &Destination) -> anyhow::Result<Option<Self>> {
        let schemes: Vec<_> = to.urls().map(|url| url.split(':').next().unwrap_or_default().to_lowercase()).collect();
        if schemes.is_empty() {
            return Ok(None);
        }
        ensure!(
            schemes.iter().all(|it| it == "http" || it == "https"),
            "the endpoint must start with http:// or https://"
        );
        let client = Arc::new(Client::new(schemes.iter().any(|scheme| scheme == "https"), &to.trust)?);
        let headers = to.headers.iter().map(|(name, value)| (name.clone(), value.expose().into())).collect();
        let wiring = Wiring { client, headers };
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let resource = Resource::builder().with_service_name(service.to_owned()).with_attribute(version).build();

        let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
        if let Some(url) = &to.traces {
            let exporter = wiring.aim(SpanExporter::builder().with_http(), url).build();
            traces = traces.with_batch_exporter(MarkFailures(exporter.map_err(unquoted)?));
        }
        let mut metrics = SdkMeterProvider::builder().with_resource(resource.clone());
        if let Some(url) = &to.metrics {
            let exporter = wiring.aim(MetricExporter::builder().with_http(), url).build();
            metrics = metrics.with_periodic_exporter(exporter.map_err(unquoted)?);
        }
        let mut logs = SdkLoggerProvider::builder().with_resource(resource);
        if let Some(url) = &to.logs {
            let exporter = wiring.aim(LogExporter::builder().with_http(), url).build();
            logs = logs.with_batch_exporter(exporter.map_err(unquoted)?);
        }
        let traces = traces.build();
        let metrics = metrics.build();
        let logs = logs.build();
        Ok(Some(Self {
            tracer: traces.tracer(SCOPE),
            logger: logs.logger(SCOPE),
            instruments: Instruments::new(metrics.meter(SCOPE)),
            providers: (traces, metrics, logs),
        }))
    }

    /// Flushes and stops on another thread, and waits for that no longer than `patience`.
    pub(super) fn close(self: Arc<Self>, patience: Duration) {
        let (closing, closed) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            let (traces, metrics, logs) = &self.providers;
            // The client has reported any failure.
            let _ = (traces.shutdown(), logs.shutdown(), metrics.shutdown());
            drop(closing);
        });
        let _ = closed.recv_timeout(patience);
    }
}

struct Wiring {
    client: Arc<Client>,
    headers: HashMap<String, String>,
}

impl Wiring {
    fn aim<B: WithExportConfig + WithHttpConfig>(&self, exporter: B, url: &Secret) -> B {
        let exporter = exporter.with_protocol(Protocol::HttpBinary).with_endpoint(url.expose());
        exporter.with_headers(self.headers.clone()).with_shared_http_client(self.client.clone())
    }
}

/// The exporter's own words quote the URL.
fn unquoted(_: ExporterBuildError) -> anyhow::Error {
    anyhow!(
        "the endpoint is not a URL, or an OTEL_EXPORTER_OTLP_* variable asks for compression, which is not built in"
    )
}
