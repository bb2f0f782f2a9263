//! Sends traces over OTLP if the standard `OTEL_*` variables name somewhere to send them.

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tonic::transport::ClientTlsConfig;
use tracing::{Metadata, Subscriber};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, filter::filter_fn};

use crate::render;

/// Dropping it sends the last spans.
pub struct Telemetry(SdkTracerProvider);

impl Telemetry {
    pub fn start(role: &str) -> Option<Self> {
        if !is_wanted() {
            return None;
        }
        let exporter = match exporter() {
            Ok(exporter) => exporter,
            Err(error) => {
                render::note(format!("warning: no traces: {error}"));
                return None;
            }
        };
        let mut resource = Resource::builder();
        if !is_service_named() {
            resource = resource.with_service_name(format!("agentloop-{role}"));
        }
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Some(Self(provider))
    }

    /// Only our own spans leave the machine. Those of libraries could hold headers and SQL, and
    /// diagnostics hold paths and the words of errors.
    pub fn layer<S>(&self) -> impl Layer<S> + use<S>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("agentloop"))
            .with_location(false)
            .with_threads(false)
            .with_filter(filter_fn(|about| about.is_span() && is_ours(about)))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A collector that is down must not hold up a command for long.
        if let Err(error) = self.0.shutdown_with_timeout(Duration::from_secs(2)) {
            tracing::warn!(%error, "the last spans may not have been sent");
        }
    }
}

/// Whether a span or an event comes from one of this project's crates.
pub fn is_ours(about: &Metadata) -> bool {
    about.target().starts_with("agentloop")
}

fn exporter() -> Result<SpanExporter, ExporterBuildError> {
    let is_grpc = exporter_setting("PROTOCOL").as_deref() == Some("grpc");
    let is_plain = exporter_setting("ENDPOINT").is_none_or(|url| url.starts_with("http://"));
    if !is_grpc || is_plain {
        return SpanExporter::builder().build();
    }
    // Left to itself, the library's gRPC client trusts no authority at all.
    let trust = ClientTlsConfig::new().with_native_roots();
    let builder = SpanExporter::builder().with_tonic();
    builder.with_tls_config(trust).build()
}

/// The setting for traces wins over the one for all signals.
fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_wanted() -> bool {
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return false;
    }
    if let Some(exporters) = variable("OTEL_TRACES_EXPORTER") {
        return exporters.contains("otlp");
    }
    exporter_setting("ENDPOINT").is_some()
}

fn is_service_named() -> bool {
    variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="))
}

/// In lower case. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    match std::env::var(name) {
        Ok(value) if !value.is_empty() => Some(value.to_lowercase()),
        _ => None,
    }
}
