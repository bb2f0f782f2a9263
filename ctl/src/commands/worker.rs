//! `agentloop worker`.

use std::path::PathBuf;
use std::time::Duration;

use agentloop_disk::{self as disk, Lock};
use agentloop_proto::link::ConnectString;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_worker::{Host, Models, Worker, read_secret};
use clap::{Args, value_parser};
use tokio_util::sync::CancellationToken;

use crate::commands::{join, service, worker_status};
use crate::connection::{Connection, host_or_attach};
use crate::folders::given_or_default_root;
use crate::options::{HostArgs, ModelArgs, PolicyArgs};
use crate::settings::Settings;
use crate::signals::{self, say_and_cancel};
use crate::{consent, crash_log, render};

#[derive(Args)]
pub struct WorkerArgs {
    /// The folder that holds the queue and the workspaces [default: queue in your work folder]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Join a remote coordinator, with a string from `ctl token create --role worker`. Needed only
    /// the first time
    #[arg(long, value_name = "STRING")]
    connect: Option<String>,
    /// As --connect, with the string in a file, so that no other process can see it
    #[arg(long, value_name = "PATH", conflicts_with = "connect")]
    connect_file: Option<PathBuf>,
    /// How many jobs to run at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    slots: u16,
    /// Exit when nothing can run now
    #[arg(long)]
    stop_when_idle: bool,
    /// Print the status as JSON and exit
    #[arg(long)]
    status: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: WorkerArgs, settings: &Settings) -> Result<()> {
    let root = given_or_default_root(args.root.as_deref())?;
    if args.status {
        return worker_status::print(&root, settings).await;
    }
    if service::is_stopped(&root) {
        return Ok(());
    }
    agentloop_coordinator::refuse_foreign(&root.database())?;
    let invitation = invitation(&args)?;
    let models = Models::new(&args.model.clone().into())?;
    let host = Host::examine(&args.host.clone().into()).await?;
    let _lock = lock(&root).await?;
    agentloop_worker::make_room(&root);
    consent::require(&host).inspect_err(|error| crash_log::record_error(&root, error))?;
    crash_log::record_panics(&root);
    let drain = CancellationToken::new();
    let abort = CancellationToken::new();
    signals::on_each([
        say_and_cancel(
            "finishing the current round; signal again to stop now",
            &drain,
        ),
        say_and_cancel("stopping now; finished rounds are kept", &abort),
    ])?;

    let connecting = connect(&root, invitation, &args.policy, settings);
    let served = match drain.run_until_cancelled(connecting).await {
        None => Ok(()),
        Some(Err(error)) => Err(error),
        Some(Ok(connection)) => {
            let mut worker = Worker {
                slots: args.slots.into(),
                labels: args.host.label,
                stop_when_idle: args.stop_when_idle,
                tell: render::note,
                drain,
                abort,
                ..Worker::new(connection.link.clone(), root.clone(), host, models)
            };
            worker.secret_files.extend(args.connect_file);
            serve(worker, connection, &root).await
        }
    };
    if let Err(error) = &served {
        crash_log::record_error(&root, error);
    }
    served
}

fn invitation(args: &WorkerArgs) -> Result<Option<ConnectString>> {
    let written = match &args.connect_file {
        Some(file) => Some(read_secret(file)?),
        None => args.connect.clone(),
    };
    written.as_deref().map(str::parse).transpose()
}

async fn connect(
    root: &Root,
    invitation: Option<ConnectString>,
    policy: &PolicyArgs,
    settings: &Settings,
) -> Result<Connection> {
    if invitation.is_some() || root.credential().exists() {
        let link = join::link(root, invitation).await?;
        return Ok(Connection { link, hosted: None });
    }
    let connection = host_or_attach(&settings.service(root, policy)).await?;
    match connection.hosted {
        Some(_) => service::announce(root, policy),
        None => render::note("attached to the coordinator that serves this root; its caps apply"),
    }
    Ok(connection)
}

async fn serve(worker: Worker, connection: Connection, root: &Root) -> Result<()> {
    let sandbox = worker.host.describe_confinement();
    render::note(format!("working with {}; {sandbox}", worker.models.main));
    let drain = worker.drain.clone();
    let abort = worker.abort.clone();
    let stopped = worker.serve().await;
    // After a STOP file, other workers still need this process's coordinator to hand their jobs to.
    if let Some(hosted) = &connection.hosted
        && root.stop_file().exists()
    {
        abort.run_until_cancelled(hosted.drained()).await;
    }
    connection.close().await;
    if let Some(pause) = stopped?
        && pause.needs_person
        && !drain.is_cancelled()
    {
        let message = format!("{}. The jobs stay queued", pause.reason);
        return Err(Error::new(ErrorKind::NeedsPerson, message));
    }
    Ok(())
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
