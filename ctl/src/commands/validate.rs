//! `agentloop validate`.

use agentloop_disk as disk;
use agentloop_proto::{Context, Result, random_secret};
use agentloop_root::Root;
use agentloop_text as text;
use agentloop_worker::{Models, Preview};
use clap::Args;

use crate::commands::one_job::{OneJob, unsuitable};
use crate::folders::{data_folder, work_folder_apart};
use crate::goals::OneGoal;
use crate::options::{HostArgs, ModelArgs};
use crate::render;
use crate::settings::Settings;

#[derive(Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    what: OneGoal,
    /// Accepted so that a `run` command line works here too
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub async fn run(args: ValidateArgs, settings: &Settings) -> Result<()> {
    let submission = args.what.read()?.into_trial();
    let spec = submission.spec.clone();
    let parent = work_folder_apart().unwrap_or_else(std::env::temp_dir);
    disk::create_private_folder(&parent)?;
    let folder = tempfile::Builder::new()
        .prefix("agentloop-")
        .tempdir_in(parent)
        .context("cannot make a temporary folder")?;
    let root = Root::for_one_job(folder.path(), &data_folder())?;
    let key = random_secret();
    let one_job =
        OneJob::start(submission, &key, root, Models::none(), args.host, settings).await?;
    let finished = one_job
        .finish(async |worker| worker.preview().await)
        .await?;
    // Unlike the folder's own removal, this copes with read-only files.
    if let Err(error) = disk::remove(folder.path()) {
        tracing::warn!(%error, "the temporary folder stays");
    }
    let Some(preview) = finished.work? else {
        return Err(unsuitable(&spec, &finished.job));
    };
    render::line(&preview.prompt);
    if preview.tests.is_none() {
        render::note(
            "\nnote: no test runner's report was seen on the base, \
             so only exit codes may decide. See docs/runners.md",
        );
    }
    for line in preview.may_fail_lines.iter().chain(&preview.hints) {
        render::note(format!("\n{line}"));
    }
    let standing = if preview.hints.is_empty() {
        "The spec is valid"
    } else {
        "The spec can run, but see above"
    };
    render::note(format!(
        "\n{standing}. {}. The first prompt, above, has {} bytes.",
        verdict(&preview),
        preview.prompt.len()
    ));
    Ok(())
}

fn verdict(preview: &Preview) -> String {
    let failing = preview.checks.iter().filter(|check| !check.passed).count();
    if failing == 0 {
        return "Every check already passes, so a pass would say nothing about the goal. \
                Add a check that fails today"
            .into();
    }
    let checks = text::count(preview.checks.len(), "check");
    format!("{failing} of {checks} would have to be fixed")
}
