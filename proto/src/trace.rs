//! Carrying a trace from one process to the next, as a W3C `traceparent`. Without an exporter, all
//! of it is empty.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::{Array, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const HEADER: &str = "traceparent";

pub fn current() -> Option<String> {
    let span = Span::current();
    let mut carrier = HashMap::new();
    if !span.is_disabled() {
        TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    }
    carrier.remove(HEADER)
}

/// Makes a span that has not been entered the child of a remote one.
pub fn continued(span: Span, traceparent: &str) -> Span {
    if !span.is_disabled() && !traceparent.is_empty() {
        let carrier = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
        let parent = TraceContextPropagator::new().extract(&carrier);
        if let Err(error) = span.set_parent(parent) {
            tracing::debug!(%error, "the span does not continue the remote trace");
        }
    }
    span
}

/// A field of `tracing` cannot hold a list.
pub fn record_list(span: &Span, name: &'static str, items: impl IntoIterator<Item = String>) {
    let items = Array::String(items.into_iter().map(Into::into).collect());
    span.set_attribute(name, Value::Array(items));
}
