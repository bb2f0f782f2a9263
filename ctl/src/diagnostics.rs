//! What the program is doing, on stderr, for `--verbose` and `RUST_LOG`.

use std::{env, fmt, io};

use agentloop_text as text;
use tracing::Event;
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::format::{self, DefaultFields};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use tracing_subscriber::{EnvFilter, Layer, Registry};

use crate::render;
use crate::telemetry::is_ours;

/// A target is matched by its start, so this covers all of our crates.
const VERBOSE: &str = "agentloop=debug";

/// `None` if no diagnostics are asked for.
pub fn layer(verbose: bool) -> Option<impl Layer<Registry>> {
    let wanted = wanted_filter(verbose)?;
    // A library's span would become the current one, and hide ours from the trace that is sent on.
    let no_foreign_spans = filter_fn(|about| about.is_event() || is_ours(about));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // Its own complaint about a closed stderr would go to stderr, and panic.
        .log_internal_errors(false)
        .event_format(PrintableLine);
    Some(layer.with_filter(no_foreign_spans.and(wanted)))
}

fn wanted_filter(verbose: bool) -> Option<EnvFilter> {
    if let Ok(directives) = env::var("RUST_LOG")
        && !directives.is_empty()
    {
        match EnvFilter::builder().parse(directives) {
            Ok(filter) => return Some(filter),
            Err(error) => render::note(format!("warning: RUST_LOG is ignored: {error}")),
        }
    }
    if verbose {
        Some(EnvFilter::new(VERBOSE))
    } else {
        None
    }
}

/// The usual format, made safe as a whole. A field may hold a path or an error with a user's or a
/// model's words in it, and those must neither steer the terminal nor pass for another line.
struct PrintableLine;

impl FormatEvent<Registry, DefaultFields> for PrintableLine {
    fn format_event(
        &self,
        context: &FmtContext<Registry, DefaultFields>,
        mut writer: format::Writer,
        event: &Event,
    ) -> fmt::Result {
        let mut line = String::new();
        format::format().format_event(context, format::Writer::new(&mut line), event)?;
        let line = text::printable(line.trim_end()).replace('\n', "\\n");
        writeln!(writer, "{line}")
    }
}
