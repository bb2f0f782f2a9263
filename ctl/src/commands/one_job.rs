//! What `run` and `validate` share: the same coordinator and worker as a service has, for one job.

use agentloop_coordinator::Mode;
use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::v1::Job;
use agentloop_proto::{Error, JobId, Result};
use agentloop_root::Root;
use agentloop_worker::{Host, Models, Worker};

use crate::args::HostArgs;
use crate::connection::{Connection, host_or_attach};
use crate::follow::Follower;
use crate::render::Progress;
use crate::settings::Settings;
use crate::{render, signals};

pub struct OneJob {
    connection: Connection,
    pub job_id: JobId,
}

impl OneJob {
    /// Queues the job, and makes the worker for it.
    pub async fn start(
        submission: Submission,
        key: &str,
        root: Root,
        models: Models,
        host: HostArgs,
        settings: &Settings,
    ) -> Result<(Self, Worker)> {
        let root = if submission.spec.repo.is_some() {
            root.sharing_stores()?
        } else {
            root
        };
        agentloop_worker::evict_unused(&root.stores());
        let (labels, options) = (host.label.clone(), host.into());
        let examining = tokio::spawn(async move { Host::examine(&options).await });
        let connection = host_or_attach(&settings.coordinator(&root, Mode::OneJob, None)).await?;
        let submitting = async {
            let submitted = submission
                .skipping(root.path())?
                .skipping(root.shared())?
                .submit(&connection.link, key)
                .await?;
            Ok::<_, Error>((submitted, examining.await??))
        };
        // Nothing has run, so the folder is left free for the next try.
        let (agentloop_files::submit::Submitted { job: job_id, notes }, host) = submitting
            .await
            .inspect_err(|_| drop(disk::remove(&root.state())))?;
        render::notes(&notes);
        if host.sandbox.shortfall.is_some() && cfg!(target_os = "linux") {
            render::notes(&[host.sandbox.describe()]);
        }
        let reuses_workspaces = root.path().starts_with(root.shared());
        let worker = Worker {
            labels,
            stop_when_idle: true,
            reuses_workspaces,
            ..Worker::new(connection.link.clone(), root, host, models)
        };
        signals::on_each(vec![(
            "stopping; finished rounds are kept",
            worker.abort.clone(),
        )])?;
        Ok((Self { connection, job_id }, worker))
    }

    /// Shows progress until `work` is done, and returns the job as it then stands.
    pub async fn follow<T>(self, work: impl Future<Output = T>) -> Result<(T, Job)> {
        let link = &self.connection.link;
        let mut progress = Progress::new();
        let mut follower = Follower::new(self.job_id.as_str(), |event| progress.show(event));
        let mut work = std::pin::pin!(work);
        let (done, job) = tokio::select! {
            done = &mut work => (done, None),
            job = follower.watch(link, false) => (work.await, job.ok()),
        };
        let job = match job {
            Some(job) => Ok(job),
            None => follower.watch(link, true).await,
        };
        self.connection.close().await;
        Ok((done, job?))
    }
}

/// For a job that its own worker would not take.
pub fn unsuitable(job: &Job) -> Error {
    let needs = job.reason.trim_start_matches("waiting for a worker with ");
    Error::refused(format!(
        "the spec requires {needs}, which this machine does not offer. Change \"requires\", or see --label"
    ))
}
