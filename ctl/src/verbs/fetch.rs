//! `ctl fetch`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::repo::{Delivered, Delivery};
use agentloop_files::snapshot::{self, Mode, Store, Tree};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{FetchJobRequest, FetchJobResponse, Job, Outcome, RecordDeliveryRequest};
use agentloop_proto::{Context, Error, JobId, Result};
use agentloop_spec::{RelPath, Spec};
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct FetchArgs {
    job: String,
    /// Another clone of the repository, or the new folder [default: the job's id]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub async fn run(link: &Link, args: FetchArgs) -> Result<()> {
    let fetched = result(link, args.job).await?;
    let job = fetched.job.clone().unwrap_or_default();
    let is_repo_job = fetched
        .sources
        .as_ref()
        .is_some_and(|sources| sources.repo.is_some());
    if is_repo_job {
        let delivered = make_branch(link, fetched, args.to).await?;
        render::line(delivered.branch);
    } else {
        let folder = match args.to {
            Some(given) => given,
            // The coordinator's word becomes a folder's name only once it is checked.
            None => job.job_id.parse::<JobId>()?.as_str().into(),
        };
        let folder = disk::absolute(&folder)?;
        write_files(link, &job, &folder).await?;
        render::line(folder.display().to_string());
    }
    if job.outcome() != Outcome::Passed {
        let status = job.status().name();
        render::note(format!("note: this job has not passed; it is {status}"));
    }
    Ok(())
}

pub async fn result(link: &Link, job_id: String) -> Result<FetchJobResponse> {
    let request = FetchJobRequest {
        job_id,
        ..FetchJobRequest::default()
    };
    Ok(link.jobs().fetch_job(request).await?.into_inner())
}

/// Makes the job's branch in its repository, or in the clone at `to`.
pub async fn make_branch(
    link: &Link,
    mut fetched: FetchJobResponse,
    to: Option<PathBuf>,
) -> Result<Job> {
    if fetch_base(link, &fetched, to.clone()).await? {
        fetched = result(link, fetched.job.unwrap_or_default().job_id).await?;
    }
    let job = fetched.job.unwrap_or_default();
    let sources = fetched.sources.unwrap_or_default();
    let home = sources.repo.unwrap_or_default();
    if !job.outcome().is_delivered() {
        return Err(Error::refused(format!(
            "{0} is {1} and has no branch. `diff {0} --full` prints its changes so far",
            job.job_id,
            job.status().name()
        )));
    }
    let path = to.unwrap_or_else(|| home.path.clone().into());
    if !path.is_dir() {
        return Err(Error::refused(format!(
            "there is no repository at {}. Fetch on {}, or name a clone with --to",
            path.display(),
            sources.machine
        )));
    }
    let delivery = Delivery {
        job: &job.job_id.parse()?,
        spec: &Spec::parse(&fetched.spec_json, "the job's spec")?,
        home: &home,
        edits: &fetched.edits,
        description: job
            .progress
            .as_ref()
            .map_or("", |progress| &progress.description),
        ended_at: &job.ended_at,
        replaces: &fetched.delivered_commit,
    };
    let Delivered { branch, commit } = delivery.deliver(&path)?;
    let request = RecordDeliveryRequest {
        branch,
        commit,
        job_id: job.job_id.clone(),
    };
    let call = || async { link.jobs().record_delivery(request.clone()).await };
    let reply = link.persist(Link::BRIEFLY, call).await?;
    Ok(reply.job.unwrap_or_default())
}

/// For a job in a chain: makes the branch of the job before it, if nobody has. Says whether it did.
pub async fn fetch_base(
    link: &Link,
    fetched: &FetchJobResponse,
    to: Option<PathBuf>,
) -> Result<bool> {
    let home = fetched
        .sources
        .as_ref()
        .and_then(|sources| sources.repo.as_ref());
    let Some(home) = home.filter(|home| home.base_commit.is_empty()) else {
        return Ok(false);
    };
    let earlier = result(link, home.base_job.clone()).await?;
    Box::pin(make_branch(link, earlier, to)).await?;
    Ok(true)
}

async fn write_files(link: &Link, job: &Job, folder: &Path) -> Result<()> {
    if folder.is_file() || !disk::names_in(folder).is_empty() {
        return Err(Error::refused(format!(
            "{} is not empty, and nothing is overwritten. Give --to a new folder",
            folder.display()
        )));
    }
    let request = FetchJobRequest {
        job_id: job.job_id.clone(),
        with_base: true,
        ..FetchJobRequest::default()
    };
    let fetched = link.jobs().fetch_job(request).await?.into_inner();
    let sources = fetched.sources.unwrap_or_default();
    let stores = tempfile::tempdir().context("cannot make a temporary folder")?;
    let snapshot = sources.base()?;
    let store = Store::open(stores.path(), &snapshot.store.parse()?)?;
    snapshot::download(link, "", snapshot, &store).await?;
    let base = Tree::new(store, snapshot)?;

    let edited: HashSet<_> = fetched
        .edits
        .iter()
        .map(|edit| edit.path.as_str())
        .collect();
    let mut unchanged = base.manifest()?.entries().to_vec();
    unchanged.retain(|(path, _)| !edited.contains(path.as_str()));
    base.write_out(&unchanged, folder)?;
    for edit in &fetched.edits {
        let path = RelPath::portable(&edit.path).map_err(Error::failed)?;
        if let Some(content) = &edit.content {
            let file = path.under(folder);
            disk::create_folder(file.parent().unwrap_or(folder))?;
            Mode::of_file(edit.executable).create(&file, content)?;
        }
    }
    Ok(())
}
