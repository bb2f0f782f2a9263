//! The `agentloop` program: arguments in, text out. The work is done by the coordinator, the worker
//! and the lab.
//!
//! A command is a file in `commands/`, and a verb of `ctl` a file in `verbs/`. Each folder's
//! `mod.rs` says how to add one.

mod arguments;
mod commands;
mod connection;
mod consent;
mod crash_log;
mod diagnostics;
mod ending;
mod folders;
mod follow;
mod goals;
mod options;
mod place;
mod render;
mod run_index;
mod settings;
mod settings_file;
mod signals;
mod telemetry;
mod verbs;

use std::process::ExitCode;
use std::time::Duration;

use agentloop_proto::{Context, Result};
use tokio::runtime::Runtime;
use tracing_subscriber::layer::SubscriberExt;

use crate::arguments::Invocation;
use crate::ending::Ending;
use crate::telemetry::Telemetry;

/// On Windows, exiting kills the other threads wherever they are, and can then hang on a lock that
/// one held. Only a thread that is blocked for good, such as one that reads stdin, takes this long.
const TIME_FOR_THREADS_TO_END: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    agentloop_worker::supervise_if_asked();
    let ended = start();
    if let Err(error) = &ended {
        render::note(format!("error: {error}"));
    }
    ending::exit_code(&ended)
}

fn start() -> Result<Ending> {
    let Invocation {
        arguments,
        settings,
    } = arguments::parse()?;
    // Each slot has a blocking thread, so the default limit would cap --slots.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(4096)
        .build()
        .context("cannot start")?;
    let telemetry = start_tracing(&runtime, arguments.command.role(), arguments.verbose)?;
    let ending = runtime.block_on(Box::pin(arguments.command.run(&settings)));
    drop(telemetry);
    runtime.shutdown_timeout(TIME_FOR_THREADS_TO_END);
    ending
}

/// Unless diagnostics or traces are asked for, no subscriber is made, and `tracing` does no work.
fn start_tracing(runtime: &Runtime, role: &str, verbose: bool) -> Result<Option<Telemetry>> {
    let _on_runtime = runtime.enter();
    let telemetry = Telemetry::start(role);
    let to_stderr = diagnostics::layer(verbose);
    if telemetry.is_some() || to_stderr.is_some() {
        let subscriber = tracing_subscriber::registry()
            .with(to_stderr)
            .with(telemetry.as_ref().map(Telemetry::layer));
        tracing::subscriber::set_global_default(subscriber).context("cannot start tracing")?;
        tracing::debug!(version = agentloop_proto::VERSION, role, "started");
    }
    Ok(telemetry)
}
