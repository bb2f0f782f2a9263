//! What `run` and `validate` share: the same coordinator and worker as a service has, for one job.

use agentloop_coordinator::Mode;
use agentloop_disk as disk;
use agentloop_files::submit::{Submission, Submitted};
use agentloop_proto::link::Link;
use agentloop_proto::v1::Job;
use agentloop_proto::{Error, JobId, Result};
use agentloop_root::Root;
use agentloop_spec::Spec;
use agentloop_text as text;
use agentloop_worker::{Host, HostOptions, Models, Wanted, WantedEngine, Worker};

use crate::connection::{Connection, host_or_attach};
use crate::consent;
use crate::folders::work_folder;
use crate::follow::Follower;
use crate::options::HostArgs;
use crate::render::{self, Progress};
use crate::settings::Settings;
use crate::signals;

pub struct OneJob {
    connection: Connection,
    job_id: JobId,
    worker: Worker,
}

pub struct Finished<T> {
    /// What the worker returned.
    pub work: T,
    /// As it stands afterwards.
    pub job: Job,
    pub was_interrupted: bool,
}

impl OneJob {
    /// Queues the job, and makes the worker for it.
    pub async fn start(
        submission: Submission,
        key: &str,
        mut root: Root,
        models: Models,
        host: HostArgs,
        settings: &Settings,
    ) -> Result<Self> {
        let labels = host.label.clone();
        let examined = examine_for(&submission.spec, &models, host.into()).await;
        let host = examined.inspect_err(|_| free(&root))?;
        if submission.spec.repo.is_some() {
            root = root.sharing_stores()?;
        }
        agentloop_worker::evict_unused(&root);
        let connection = host_or_attach(&settings.coordinator(&root, Mode::OneJob)).await?;
        let submitted = match submit(submission, key, &root, &connection.link).await {
            Ok(submitted) => submitted,
            Err(error) => {
                // Windows cannot remove a database that is open.
                connection.close().await;
                free(&root);
                return Err(error);
            }
        };
        render::notes(&submitted.notes);
        if !host.flaws.is_empty() {
            render::notes(&[host.describe_confinement()]);
        }
        let default_runs = disk::absolute(&work_folder().join("runs"))?;
        let reuses_workspaces = root.path().starts_with(default_runs);
        let worker = Worker {
            labels,
            stop_when_idle: true,
            reuses_workspaces,
            ..Worker::new(connection.link.clone(), root, host, models)
        };
        let message = "stopping; finished rounds are kept";
        signals::on_each([signals::say_and_cancel(message, &worker.abort)])?;
        Ok(Self {
            connection,
            job_id: submitted.job,
            worker,
        })
    }

    /// Hands the worker to `work`, and shows the job's progress until that is done.
    pub async fn finish<T>(self, work: impl AsyncFnOnce(Worker) -> T) -> Result<Finished<T>> {
        let link = &self.connection.link;
        let abort = self.worker.abort.clone();
        let mut progress = Progress::new();
        let mut follower = Follower::new(self.job_id.as_str(), |event| progress.show(event));
        let mut working = std::pin::pin!(work(self.worker));
        let work = tokio::select! {
            done = &mut working => done,
            watched = follower.watch(link, false) => {
                if let Err(error) = watched {
                    tracing::warn!(%error, "progress is shown again when the work is done");
                }
                working.await
            }
        };
        let job = follower.watch(link, true).await;
        self.connection.close().await;
        Ok(Finished {
            work,
            job: job?,
            was_interrupted: abort.is_cancelled(),
        })
    }
}

async fn submit(submission: Submission, key: &str, root: &Root, link: &Link) -> Result<Submitted> {
    let submission = submission.skipping(root.path())?.skipping(root.shared())?;
    let submission = submission.skipping(&disk::absolute(&work_folder())?)?;
    submission.submit(link, key).await
}

/// Fails if the job cannot run on this machine, or not without the owner's consent.
async fn examine_for(spec: &Spec, models: &Models, mut options: HostOptions) -> Result<Host> {
    let has_image = spec.image.is_some();
    if has_image {
        // The container is the sandbox, so the machine needs none, nor the owner's consent.
        options.isolation = Some(Wanted::Process);
    } else {
        options.engine = Some(WantedEngine::None);
    }
    let host = Host::examine(&options).await?;
    require_loopback(spec, &host)?;
    if has_image {
        host.require_engine()?;
    }
    if !models.is_replay {
        consent::require(&host)?;
    }
    Ok(host)
}

fn require_loopback(spec: &Spec, host: &Host) -> Result<()> {
    if !spec.needs_private_loopback() || host.has_private_loopback() {
        return Ok(());
    }
    Err(Error::refused(format!(
        "\"services\" need a private loopback, but here {}. Give each check \"network\": true, so \
         that they use this machine's, or see docs/sandbox.md",
        host.describe_confinement()
    )))
}

/// Nothing has run yet, so the folder is left free for the next try.
fn free(root: &Root) {
    if let Err(error) = disk::remove(&root.state()) {
        tracing::warn!(%error, "the unused state stays");
    }
}

/// For a job that its own worker would not take.
pub fn unsuitable(spec: &Spec, job: &Job) -> Error {
    let mut needs = Vec::new();
    for label in &spec.requires.labels {
        needs.push(format!("the label {}", text::quoted(label)));
    }
    if let Some(os) = spec.requires.os {
        needs.push(format!("the OS {os}"));
    }
    if spec.needs_sandbox() {
        needs.push("a sandbox".into());
    }

    if needs.is_empty() {
        return Error::refused(format!("the job did not start: {}", job.reason));
    }
    Error::refused(format!(
        "the spec requires {}, which this machine does not offer. \
         Change \"requires\", or see --label",
        needs.join(" and ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_label_is_not_blamed_on_python() {
        let json = r#"{
            "goal": "Fix the price",
            "requires": {"labels": ["gpu"]},
            "checks": [{"type": "command", "argv": ["python", "check.py"]}]
        }"#;
        let spec = Spec::parse(json, "the spec").unwrap();
        let message = unsuitable(&spec, &Job::default()).message;
        assert!(message.contains(r#"the label "gpu", which"#), "{message}");
    }
}
