use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::{Context, Result, random_secret};
use agentloop_root::Root;
use agentloop_text as text;
use agentloop_worker::Models;

use super::one_job::{OneJob, unsuitable};
use crate::args::Validate;
use crate::settings::{Settings, data_folder};
use crate::{Ending, render};

pub async fn run(args: Validate, settings: &Settings) -> Result<Ending> {
    let submission = Submission::read(&args.spec)?;
    let folder = tempfile::Builder::new()
        .prefix("agentloop-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let root = Root::for_one_job(folder.path(), &data_folder())?;
    let (job, worker) = OneJob::start(
        submission.into_trial(),
        &random_secret(),
        root,
        Models::none(),
        args.host,
        settings,
    )
    .await?;
    let (preview, job) = job.follow(worker.preview()).await?;
    // Unlike the folder's own removal, this copes with read-only files.
    let _ = disk::remove(folder.path());
    let preview = preview?.ok_or_else(|| unsuitable(&job))?;
    render::line(&preview.prompt);
    let failing = preview.checks.iter().filter(|check| !check.passed).count();
    let verdict = match failing {
        0 => "Every check already passes, so a pass would say nothing about the goal. Add a check that fails today"
            .into(),
        _ => format!("{failing} of {} would have to be fixed", text::count(preview.checks.len(), "check")),
    };
    if preview.tests.is_none() {
        render::note(
            "\nnote: no test runner's report was seen on the base, so only exit codes may decide. See docs/trust.md",
        );
    }
    render::note(format!(
        "\nThe spec is valid. {verdict}. The first prompt, above, has {} bytes.",
        preview.prompt.len()
    ));
    Ok(Ending::Success)
}
