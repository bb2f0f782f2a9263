//! What `bench` and `evolve` share: their options, and starting the coordinator and the worker that
//! the lab is given.

use std::path::PathBuf;

use agentloop_disk::{self as disk, Lock};
use agentloop_lab::Lab;
use agentloop_proto::v1::ListWorkersRequest;
use agentloop_proto::{Result, WorkerState};
use agentloop_root::Root;
use agentloop_worker::{Host, Models, Worker};
use clap::{Args, value_parser};
use tokio_util::sync::CancellationToken;

use crate::connection::{Connection, host_or_attach};
use crate::folders::{data_folder, in_work_folder};
use crate::options::{HostArgs, ModelArgs, PolicyArgs};
use crate::settings::Settings;
use crate::{consent, render, signals};

#[derive(Args)]
pub struct LabArgs {
    /// The folder of specs
    pub dir: PathBuf,
    /// The root that keeps the results. If it has workers online, they run the jobs [default: bench
    /// in your work folder]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// How many jobs to run at once, without workers
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    slots: u16,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub struct LabSession {
    pub lab: Lab,
    connection: Connection,
    /// Held while the lab has a worker of its own.
    _worker_lock: Option<Lock>,
}

impl LabSession {
    pub async fn start(args: LabArgs, settings: &Settings) -> Result<Self> {
        let root = match &args.root {
            Some(path) => Root::new(path)?,
            None => Root::new(&default_root()?)?,
        };
        let interrupted = CancellationToken::new();
        let message = "stopping; run the same command again to go on";
        signals::on_each([signals::say_and_cancel(message, &interrupted)])?;
        let mut config = settings.service(&root, &args.policy);
        config.takes_inbox = false;
        let connection = host_or_attach(&config).await?;

        let worker_lock = if has_fleet(&connection).await? {
            None
        } else {
            Lock::try_take(&root.worker_lock())?
        };
        let mut own_worker = None;
        if worker_lock.is_some() {
            let models = Models::new(&args.model.into())?;
            let host = Host::examine(&args.host.clone().into()).await?;
            consent::require(&host)?;
            own_worker = Some(Worker {
                slots: args.slots.into(),
                labels: args.host.label,
                stop_when_idle: true,
                abort: interrupted.clone(),
                ..Worker::new(connection.link.clone(), root.clone(), host, models)
            });
        }

        let folder = disk::absolute(&args.dir)?;
        let suite = folder.file_name().unwrap_or_default().to_string_lossy();
        let lab = Lab {
            link: connection.link.clone(),
            root,
            label: format!("{suite} by {}", who_works(own_worker.as_ref())),
            own_worker,
            interrupted,
            tell: render::note,
        };
        Ok(Self {
            lab,
            connection,
            _worker_lock: worker_lock,
        })
    }

    pub async fn close(self) {
        self.connection.close().await;
    }
}

/// One that is already in the data folder holds strategies, and runs to compare with.
fn default_root() -> Result<PathBuf> {
    let existing = data_folder().join("bench");
    if existing.is_dir() {
        Ok(existing)
    } else {
        in_work_folder("bench")
    }
}

/// Whether a service was already running on the root, with a worker online.
async fn has_fleet(connection: &Connection) -> Result<bool> {
    if connection.hosted.is_some() {
        return Ok(false);
    }
    let reply = connection
        .link
        .admin()
        .list_workers(ListWorkersRequest {})
        .await?;
    let workers = reply.into_inner().workers;
    Ok(workers
        .iter()
        .any(|worker| worker.known_state() != Some(WorkerState::Offline)))
}

fn who_works(own_worker: Option<&Worker>) -> String {
    let Some(Worker { models, .. }) = own_worker else {
        return "the fleet".into();
    };
    match &models.first {
        Some(first) => format!("{first} then {}", models.main),
        None => models.main.clone(),
    }
}
