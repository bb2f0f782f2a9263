//! The `agentloop` program: arguments in, text out. The work is done by the coordinator and the worker.

mod args;
mod commands;
mod connection;
mod crash_log;
mod follow;
mod lab;
mod render;
mod settings;
mod signals;
mod telemetry;
mod verbs;

use std::process::ExitCode;

use agentloop_proto::{Context, ErrorKind, Result};

/// A command that ran to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Success,
    /// The job did not pass, or something was found wanting.
    Shortfall,
}

impl Ending {
    fn success_if(condition: bool) -> Self {
        if condition {
            Self::Success
        } else {
            Self::Shortfall
        }
    }
}

fn main() -> ExitCode {
    agentloop_worker::supervise_if_asked();
    ExitCode::from(match start() {
        Ok(Ending::Success) => 0,
        Ok(Ending::Shortfall) => 1,
        Err(error) => {
            render::note(format!("error: {error}"));
            match error.kind {
                ErrorKind::BadInput => 2,
                ErrorKind::NeedsPerson | ErrorKind::Unauthenticated | ErrorKind::Forbidden => 3,
                _ => 1,
            }
        }
    })
}

fn start() -> Result<Ending> {
    let (command, settings) = settings::parse_arguments()?;
    // Each slot has a blocking thread, so the default limit would cap --slots.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(4096)
        .build()
        .context("cannot start")?;
    let telemetry = {
        let _on_runtime = runtime.enter();
        telemetry::start(command.role())
    };
    let ending = runtime.block_on(Box::pin(commands::dispatch(command, settings)));
    drop(telemetry);
    runtime.shutdown_background();
    ending
}
