//! `ctl submit`.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, Outcome};
use agentloop_proto::{Error, JobId, Result, random_secret};
use agentloop_report::summary::summary;
use agentloop_text as text;
use clap::Args;

use crate::connection::Target;
use crate::ending::Ending;
use crate::follow::Follower;
use crate::verbs::fetch;
use crate::{goals, render, run_index};

#[derive(Args)]
pub struct SubmitArgs {
    /// Spec files. With goals, at most one [default: the repository's agentloop.json]
    #[arg(value_name = "SPEC", required_unless_present_any = ["goal", "goals"])]
    specs: Vec<PathBuf>,
    /// Queue a job with this goal in place of the spec's. More goals may follow, each in quotes
    #[arg(long, value_name = "TEXT")]
    goal: Vec<String>,
    /// Queue a job for each line of this file
    #[arg(long, value_name = "FILE")]
    goals: Option<PathBuf>,
    /// Start from the checkout as it stands, with its uncommitted work
    #[arg(long)]
    uncommitted: bool,
    /// Start from this job's result, once it has passed
    #[arg(long, value_name = "JOB", conflicts_with = "uncommitted")]
    after: Option<String>,
    /// Follow each job, and print its summary in place of its id
    #[arg(long)]
    wait: bool,
}

struct NewJob {
    /// What an error calls it.
    name: String,
    submission: Submission,
}

pub async fn run(target: &Target, args: SubmitArgs) -> Result<Ending> {
    // All are read before any is sent, so that a slip in one queues none.
    let mut specs = if args.goal.is_empty() && args.goals.is_none() {
        read_specs(&args)?
    } else {
        read_goals(&args)?
    };
    if let Some(earlier) = &args.after {
        for job in &mut specs {
            job.submission = job.submission.clone().after(earlier);
        }
    }
    if let Some(root) = target.root() {
        for job in &mut specs {
            job.submission = job.submission.clone().skipping(root.path())?;
        }
    }
    let submit = async |link: &Link| {
        let jobs = submit_all(link, specs, args.wait).await?;
        run_index::note_new_jobs(target, link).await?;
        Ok(jobs)
    };
    let jobs = target.with(submit).await?;
    if !args.wait {
        return Ok(Ending::Success);
    }
    let mut all_passed = true;
    for job_id in &jobs {
        let job = wait_for(target, job_id).await?;
        all_passed &= job.outcome() == Outcome::Passed;
        render::json(&summary(&job));
    }
    Ok(Ending::success_if(all_passed))
}

fn read_specs(args: &SubmitArgs) -> Result<Vec<NewJob>> {
    let mut jobs = Vec::new();
    for path in args.specs.iter().flat_map(|given| expand(given)) {
        jobs.push(NewJob {
            name: path.display().to_string(),
            submission: goals::read(Some(&path), None, args.uncommitted)?,
        });
    }
    Ok(jobs)
}

fn read_goals(args: &SubmitArgs) -> Result<Vec<NewJob>> {
    let mut goals = args.goal.clone();
    let mut specs = Vec::new();
    for argument in &args.specs {
        if args.goal.is_empty() || goals::is_spec(argument) {
            specs.extend(expand(argument));
        } else if goals::is_stray_word(argument) {
            return Err(goals::unquoted(argument));
        } else {
            goals.push(argument.to_string_lossy().into());
        }
    }
    if specs.len() > 1 {
        return Err(Error::bad_input(format!(
            "goals go with one spec, and these are several: {}",
            text::list(specs.iter().map(|spec| spec.display()), 5)
        )));
    }
    if let Some(file) = &args.goals {
        goals.extend(goals::read_list(file)?);
    }
    let spec = specs.first().map(PathBuf::as_path);
    let mut jobs = Vec::new();
    for goal in &goals {
        jobs.push(NewJob {
            name: text::quoted(text::one_line(goal, 100)),
            submission: goals::read(spec, Some(goal), args.uncommitted)?,
        });
    }
    Ok(jobs)
}

async fn submit_all(link: &Link, specs: Vec<NewJob>, will_wait: bool) -> Result<Vec<JobId>> {
    let mut jobs = Vec::new();
    let mut said = Vec::new();
    for NewJob { name, submission } in specs {
        let naming_it =
            |error: Error| Error::new(error.kind, format!("{name}: {error}")).with_source(error);
        let submitted = submission
            .submit(link, &random_secret())
            .await
            .map_err(naming_it)?;
        // Goals on one spec all have the same notes.
        if submitted.notes != said {
            render::notes(&submitted.notes);
            said = submitted.notes;
        }
        if will_wait {
            render::note(format!("{} is queued", submitted.job));
        } else {
            render::line(submitted.job.as_str());
        }
        jobs.push(submitted.job);
    }
    Ok(jobs)
}

/// Follows a job to its end, and makes its branch here if the coordinator could not.
async fn wait_for(target: &Target, job_id: &JobId) -> Result<Job> {
    let mut progress = render::Progress::new();
    let job = Follower::new(job_id.as_str(), |event| progress.show(event))
        .until_ended(target)
        .await?;
    drop(progress);
    if !job.awaits_branch() {
        return Ok(job);
    }
    let deliver = async |link: &Link| {
        let fetched = fetch::result(link, job_id.to_string()).await?;
        fetch::make_branch(link, fetched, None).await
    };
    match target.with(deliver).await {
        Ok(delivered) => Ok(delivered),
        Err(error) => {
            render::note(format!("warning: {error}"));
            Ok(job)
        }
    }
}

/// PowerShell passes `goals\*.json` to a program as it is.
fn expand(given: &Path) -> Vec<PathBuf> {
    let pattern = given.file_name().unwrap_or_default().to_string_lossy();
    let mut found = Vec::new();
    if let Some((start, end)) = pattern.split_once('*')
        && !given.exists()
    {
        for name in disk::names_in(&given.with_file_name(".")) {
            if name.starts_with(start) && name.ends_with(end) {
                found.push(given.with_file_name(name));
            }
        }
    }
    if found.is_empty() {
        found.push(given.into());
    }
    found
}
