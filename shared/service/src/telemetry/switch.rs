//! `tracing` takes its layers once, while the config may change. So the layers hold this, which finds today's pipeline.

use std::sync::LazyLock;

use opentelemetry::{
    Context, InstrumentationScope,
    global::{BoxedSpan, BoxedTracer},
    logs::{Logger, LoggerProvider, Severity},
    trace::{SpanBuilder, Tracer, noop::NoopTracer},
};
use opentelemetry_sdk::logs::{SdkLogRecord, SdkLogger, SdkLoggerProvider};

use super::pipeline;

pub(super) struct Switch;

impl Tracer for Switch {
    type Span = BoxedSpan;

    fn build_with_context(&self, builder: SpanBuilder, parent: &Context) -> BoxedSpan {
        let tracer = match pipeline() {
            Some(pipeline) => BoxedTracer::new(Box::new(pipeline.tracer.clone())),
            None => BoxedTracer::new(Box::new(NoopTracer::new())),
        };
        tracer.build_with_context(builder, parent)
    }
}

impl LoggerProvider for Switch {
    type Logger = Self;

    fn logger_with_scope(&self, _: InstrumentationScope) -> Self {
        Self
    }
}

impl Logger for Switch {
    type LogRecord = SdkLogRecord;

    fn create_log_record(&self) -> SdkLogRecord {
        // Only a logger can make a record, and any logger's will do.
        static BLANK: LazyLock<SdkLogger> = LazyLock::new(|| SdkLoggerProvider::builder().build().logger(""));
        BLANK.create_log_record()
    }

    fn emit(&self, record: SdkLogRecord) {
        if let Some(pipeline) = pipeline() {
            pipeline.logger.emit(record);
        }
    }

    fn event_enabled(&self, level: Severity, target: &str, name: Option<&str>) -> bool {
        pipeline().is_some_and(|pipeline| pipeline.logger.event_enabled(level, target, name))
    }
}
