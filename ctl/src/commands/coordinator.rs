use agentloop_coordinator::{Coordinator, Mode};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use tokio_util::sync::CancellationToken;

use crate::connection::host_or_attach;
use crate::settings::Settings;
use crate::{args, crash_log, render, signals};

pub async fn run(args: args::Coordinator, settings: &Settings) -> Result<()> {
    let root = Root::new(&args.root)?;
    if is_stopped(&root) {
        return Ok(());
    }
    crash_log::record_panics(&root);
    let leave = CancellationToken::new();
    signals::on_each(vec![(
        "stopping; workers keep their jobs until the coordinator is back",
        leave.clone(),
    )])?;
    let config = settings.coordinator(&root, Mode::Service, Some(&args.policy));
    let connection = host_or_attach(&config)
        .await
        .inspect_err(|error| crash_log::record_error(&root, error))?;
    let Some(coordinator) = &connection.hosted else {
        return Err(Error::new(
            ErrorKind::NeedsPerson,
            format!("a coordinator already serves {}", root.path().display()),
        ));
    };
    announce(&root, &args.policy);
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

pub fn announce(root: &Root, policy: &args::PolicyArgs) {
    let open = policy
        .listen
        .map(|address| format!(", and to other machines at {address}"))
        .unwrap_or_default();
    render::note(format!("serving {}{open}", root.path().display()));
}

pub fn is_stopped(root: &Root) -> bool {
    let is_stopped = root.stop_file().exists();
    if is_stopped {
        render::note(format!(
            "not starting: delete {} first",
            root.stop_file().display()
        ));
    }
    is_stopped
}
