//! Sends traces over OTLP if the standard `OTEL_*` variables name somewhere to send them.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt};

use crate::render;

/// Dropping it sends the last spans.
pub struct Telemetry(SdkTracerProvider);

pub fn start(service: &str) -> Option<Telemetry> {
    let variable = |name: &str| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .map(|value| value.to_lowercase())
    };
    let has_endpoint = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    ]
    .into_iter()
    .any(|name| variable(name).is_some());
    let is_wanted = variable("OTEL_TRACES_EXPORTER")
        .map_or(has_endpoint, |exporters| exporters.contains("otlp"));
    if !is_wanted || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return None;
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .build()
        .inspect_err(|error| render::note(format!("warning: no traces: {error}")))
        .ok()?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
    let resource = if is_named {
        Resource::builder()
    } else {
        Resource::builder().with_service_name(format!("agentloop-{service}"))
    };
    let provider = SdkTracerProvider::builder()
        .with_resource(resource.build())
        .with_batch_exporter(exporter)
        .build();
    let layer = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("agentloop"))
        .with_location(false)
        .with_threads(false);
    // Libraries' own spans and events could hold headers and SQL.
    let ours = layer.with_filter(filter_fn(|about| about.target().starts_with("agentloop")));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ours)).ok()?;
    Some(Telemetry(provider))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A collector that is down must not hold up a command for long.
        let _ = self
            .0
            .shutdown_with_timeout(std::time::Duration::from_secs(2));
    }
}
