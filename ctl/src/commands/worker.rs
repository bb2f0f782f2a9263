use std::time::Duration;

use agentloop_coordinator::Mode;
use agentloop_disk as disk;
use agentloop_disk::Lock;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_worker::{Host, Models, Worker};
use tokio_util::sync::CancellationToken;

use super::{coordinator, join};
use crate::connection::{Connection, Target, host_or_attach};
use crate::settings::{Settings, require_root};
use crate::{args, crash_log, render, signals, verbs};

pub async fn run(args: args::Worker, settings: &Settings) -> Result<()> {
    let root = Root::new(&args.root)?;
    if args.status {
        return print_status(&root, settings).await;
    }
    if coordinator::is_stopped(&root) {
        return Ok(());
    }
    agentloop_coordinator::refuse_foreign(&root.database())?;
    let invitation = args.connect.as_deref().map(str::parse).transpose()?;
    let (models, host) = (
        Models::new(&args.model.clone().into())?,
        Host::examine(&args.host.clone().into()).await?,
    );
    let _lock = lock(&root).await?;
    crash_log::record_panics(&root);
    let (drain, abort) = (CancellationToken::new(), CancellationToken::new());
    let first = "finishing the current round; signal again to stop now";
    signals::on_each(vec![
        (first, drain.clone()),
        ("stopping now; finished rounds are kept", abort.clone()),
    ])?;
    let serve = async {
        let connecting = async {
            match invitation.is_some() || root.credential().exists() {
                true => Ok(Connection {
                    link: join::link(&root, invitation).await?,
                    hosted: None,
                }),
                false => serve_or_attach(&root, &args, settings).await,
            }
        };
        let Some(connection) = drain.run_until_cancelled(connecting).await.transpose()? else {
            return Ok(());
        };
        render::note(format!(
            "working with {}; {}",
            models.main,
            host.sandbox.describe()
        ));
        agentloop_worker::evict_unused(&root.cache());
        let mut worker = Worker::new(connection.link.clone(), root.clone(), host, models);
        (worker.slots, worker.labels, worker.stop_when_idle) = (
            args.slots.into(),
            args.host.label.clone(),
            args.stop_when_idle,
        );
        (worker.drain, worker.abort) = (drain.clone(), abort.clone());
        let pause = worker.serve().await;
        if let Some(hosted) = connection
            .hosted
            .as_ref()
            .filter(|_| root.stop_file().exists())
        {
            abort.run_until_cancelled(hosted.drained()).await;
        }
        connection.close().await;
        match pause?.filter(|pause| pause.needs_person && !drain.is_cancelled()) {
            Some(pause) => Err(Error::new(
                ErrorKind::NeedsPerson,
                format!("{}. The jobs stay queued", pause.reason),
            )),
            None => Ok(()),
        }
    };
    serve
        .await
        .inspect_err(|error| crash_log::record_error(&root, error))
}

async fn serve_or_attach(
    root: &Root,
    args: &args::Worker,
    settings: &Settings,
) -> Result<Connection> {
    let connection =
        host_or_attach(&settings.coordinator(root, Mode::Service, Some(&args.policy))).await?;
    match connection.hosted {
        Some(_) => coordinator::announce(root, &args.policy),
        None => render::note("attached to the coordinator that serves this root; its caps apply"),
    }
    Ok(connection)
}

/// Others take the lock for an instant, to see whether a worker runs.
async fn lock(root: &Root) -> Result<Lock> {
    disk::create_private_folder(&root.state())?;
    for _ in 0..20 {
        if let Some(lock) = Lock::try_take(&root.worker_lock())? {
            return Ok(lock);
        }
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
    let message = format!(
        "another worker is using {}. Stop that one, or give it more --slots",
        root.path().display()
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
}

async fn print_status(root: &Root, settings: &Settings) -> Result<()> {
    if !root.database().exists() && root.worker_lock().exists() {
        let saved = disk::read_if_present(&root.status_file())?
            .and_then(|json| serde_json::from_slice(&json).ok());
        let mut status: serde_json::Map<_, _> = saved.unwrap_or_default();
        // A worker whose heartbeat has stood still for this long is stuck.
        let is_fresh = root
            .status_file()
            .metadata()
            .ok()
            .and_then(|file| file.modified().ok()?.elapsed().ok())
            .is_none_or(|age| age.as_secs() < 120);
        let running = Lock::try_take(&root.worker_lock())?.is_none() && is_fresh;
        let connected = running && status.get("connected") == Some(&true.into());
        let coordinator = join::saved_credential(root)?.map(|credential| credential.address);
        status.extend([
            ("running".into(), running.into()),
            ("connected".into(), connected.into()),
            ("coordinator".into(), coordinator.into()),
        ]);
        render::json(&status.into());
        return Ok(());
    }
    let config = settings.coordinator(&require_root(root.path())?, Mode::OneCall, None);
    Target::Root(config.into()).with(verbs::print_status).await
}
