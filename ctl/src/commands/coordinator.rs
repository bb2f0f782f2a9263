//! `agentloop coordinator`.

use std::path::PathBuf;

use agentloop_coordinator::Coordinator;
use agentloop_proto::{Error, ErrorKind, Result};
use clap::Args;
use tokio_util::sync::CancellationToken;

use crate::commands::service;
use crate::connection::host_or_attach;
use crate::folders::given_or_default_root;
use crate::options::PolicyArgs;
use crate::settings::Settings;
use crate::{crash_log, signals};

#[derive(Args)]
pub struct CoordinatorArgs {
    /// The folder that holds the queue [default: queue in your work folder]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub async fn run(args: CoordinatorArgs, settings: &Settings) -> Result<()> {
    let root = given_or_default_root(args.root.as_deref())?;
    if service::is_stopped(&root) {
        return Ok(());
    }
    crash_log::record_panics(&root);
    let leave = CancellationToken::new();
    let message = "stopping; workers keep their jobs until the coordinator is back";
    signals::on_each([signals::say_and_cancel(message, &leave)])?;
    let connected = host_or_attach(&settings.service(&root, &args.policy)).await;
    if let Err(error) = &connected {
        crash_log::record_error(&root, error);
    }
    let connection = connected?;
    let Some(coordinator) = &connection.hosted else {
        let message = format!("a coordinator already serves {}", root.path().display());
        return Err(Error::new(ErrorKind::NeedsPerson, message));
    };
    service::announce(&root, &args.policy);
    leave
        .run_until_cancelled(stopped_and_drained(coordinator))
        .await;
    connection.close().await;
    Ok(())
}

async fn stopped_and_drained(coordinator: &Coordinator) {
    coordinator.draining().cancelled().await;
    coordinator.drained().await;
}
