use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::v1::{Job, Outcome};
use agentloop_proto::{Error, JobId, Result, random_secret};
use agentloop_report::summary::summary;
use agentloop_root::Root;
use agentloop_worker::{ModelOptions, Models, Pause};

use super::one_job::{OneJob, unsuitable};
use crate::args::Run;
use crate::settings::{Settings, data_folder};
use crate::{Ending, render};

pub async fn run(args: Run, settings: &Settings) -> Result<Ending> {
    let submission = Submission::read(&args.spec)?;
    let models = Models::new(&ModelOptions {
        replay: args.replay,
        ..args.model.into()
    })?;
    let key = random_secret();
    let job_id = JobId::derive(submission.spec.id(), &key);
    let root = Root::for_one_job(
        &args
            .sandbox
            .unwrap_or_else(|| data_folder().join("runs").join(job_id.as_str())),
        &data_folder(),
    )?;
    let folder = root.job(&job_id);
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
        .any(|folder| folder == root.path())
    {
        return Err(Error::bad_input(
            "--sandbox is the job's own source folder. Give it a folder of its own",
        ));
    }
    let (job, worker) = OneJob::start(submission, &key, root, models, args.host, settings).await?;
    disk::replace(&folder.questions(), "[]\n")?;
    render::note(format!("{job_id} works in {}", folder.path().display()));
    let interrupted = worker.abort.clone();
    let (pause, mut job) = job.follow(worker.serve()).await?;
    if !job.status().has_ended() {
        explain_stop(&mut job, pause?, interrupted.is_cancelled())?;
    }
    render::json(&summary(&job));
    Ok(Ending::success_if(job.outcome() == Outcome::Passed))
}

/// In a queue the job would be held or wait. Here nothing will take it up again.
fn explain_stop(job: &mut Job, pause: Option<Pause>, was_interrupted: bool) -> Result<()> {
    let (outcome, message) = match pause {
        Some(Pause {
            reason,
            is_about_model: true,
            ..
        }) => (Outcome::ModelUnavailable, reason),
        Some(Pause { reason, .. }) => return Err(Error::failed(reason)),
        None if was_interrupted => (
            Outcome::Stopped,
            "Interrupted. The workspace holds the last finished round.".into(),
        ),
        None if job.worker.is_empty() => return Err(unsuitable(job)),
        None => (
            Outcome::Stopped,
            format!(
                "Stopped, because {}. The workspace holds the last finished round.",
                job.reason
            ),
        ),
    };
    job.set_outcome(outcome);
    job.progress.get_or_insert_default().message = message;
    Ok(())
}
