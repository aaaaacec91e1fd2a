//! Gives the status Error to every span that has recorded `error.type`.

use std::time::Duration;

use opentelemetry::trace::Status;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SpanData, SpanExporter},
};

#[derive(Debug)]
pub(super) struct MarkFailures<E>(pub(super) E);

impl<E: SpanExporter> SpanExporter for MarkFailures<E> {
    fn export(&self, mut batch: Vec<SpanData>) -> impl Future<Output = OTelSdkResult> + Send {
        for span in &mut batch {
            if let Some(kind) = span.attributes.iter().find(|attribute| attribute.key.as_str() == "error.type") {
                span.status = Status::error(kind.value.to_string());
            }
        }
        self.0.export(batch)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
