//! `agentloop run`.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_files::repo;
use agentloop_files::submit::Submission;
use agentloop_proto::v1::{Job, Outcome};
use agentloop_proto::{Error, JobId, Result, random_secret};
use agentloop_report::summary::summary;
use agentloop_root::{JobFolder, Root};
use agentloop_worker::{ModelOptions, Models, Owner};
use clap::{ArgGroup, Args};

use crate::commands::one_job::{OneJob, unsuitable};
use crate::ending::Ending;
use crate::folders::{data_folder, in_work_folder};
use crate::goals::OneGoal;
use crate::options::{HostArgs, ModelArgs};
use crate::settings::Settings;
use crate::{render, run_index};

#[derive(Args)]
#[command(group = ArgGroup::new("work").args(["spec", "goal"]).multiple(true).required(true))]
pub struct RunArgs {
    #[command(flatten)]
    what: OneGoal,
    /// The folder for workspace/, runs/ and STOP [default: a new one in your work folder]
    #[arg(long, value_name = "DIR")]
    sandbox: Option<PathBuf>,
    /// Use recorded replies in place of a model: a job's runs/replies.jsonl
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: RunArgs, settings: &Settings) -> Result<Ending> {
    let submission = args.what.read()?;
    let spec = submission.spec.clone();
    let models = Models::new(&ModelOptions {
        replay: args.replay,
        ..args.model.into()
    })?;
    let key = random_secret();
    let job_id = JobId::derive(spec.id(), &key);
    let sandbox = match args.sandbox {
        Some(given) => given,
        None => in_work_folder("runs")?.join(job_id.as_str()),
    };
    let root = Root::for_one_job(&sandbox, &data_folder())?;
    let folder = root.job(&job_id);
    refuse_to_overwrite(&root, &folder, &submission)?;
    let root = root.marked_as_run_of(&job_id)?;

    let _pin = spec
        .repo
        .as_ref()
        .and(submission.folders().first())
        .map(|repository| BasePin {
            repository: repository.clone(),
            job: job_id.clone(),
        });
    let one_job =
        OneJob::start(submission, &key, root.clone(), models, args.host, settings).await?;
    run_index::remember(&job_id, &root);
    disk::replace(&folder.questions(), "[]\n")?;
    render::note(format!("{job_id} works in {}", folder.path().display()));
    let finished = one_job.finish(async |worker| worker.serve().await).await?;

    // In a queue, a job that has not ended would be held or wait. Here nothing takes it up again.
    let mut job = finished.job;
    if !job.status().has_ended() {
        if let Some(pause) = finished.work? {
            if pause.owner == Owner::Worker {
                return Err(Error::failed(pause.reason));
            }
            end_as(&mut job, Outcome::ModelUnavailable, pause.reason);
        } else if finished.was_interrupted {
            end_as(&mut job, Outcome::Stopped, format!("Interrupted. {KEPT}"));
        } else if job.worker.is_empty() {
            return Err(unsuitable(&spec, &job));
        } else {
            let message = format!("Stopped, because {}. {KEPT}", job.reason);
            end_as(&mut job, Outcome::Stopped, message);
        }
    }
    render::json(&summary(&job));
    Ok(Ending::success_if(job.outcome() == Outcome::Passed))
}

/// Takes the pin on the job's base out of the repository, however the run ends.
struct BasePin {
    repository: PathBuf,
    job: JobId,
}

impl Drop for BasePin {
    fn drop(&mut self) {
        if let Err(error) = repo::unpin_base(&self.repository, &self.job) {
            tracing::warn!(%error, "the pin of the base commit stays");
        }
    }
}

const KEPT: &str = "The workspace holds the last finished round.";

fn end_as(job: &mut Job, outcome: Outcome, message: String) {
    job.set_outcome(outcome);
    job.progress.get_or_insert_default().message = message;
}

fn refuse_to_overwrite(root: &Root, folder: &JobFolder, submission: &Submission) -> Result<()> {
    let ours = [
        folder.workspace(),
        folder.runs(),
        folder.scratch(),
        folder.questions(),
        root.state(),
    ];
    if let Some(taken) = ours.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::refused(format!(
            "{} is already there and will not be overwritten. Give --sandbox a new folder",
            taken.display()
        )));
    }
    if submission
        .folders()
        .iter()
        .any(|source| source == root.path())
    {
        return Err(Error::bad_input(
            "--sandbox is the job's own source folder. Give it a folder of its own",
        ));
    }
    Ok(())
}
