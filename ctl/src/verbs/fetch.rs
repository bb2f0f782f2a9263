use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::repo::Delivery;
use agentloop_files::snapshot;
use agentloop_files::snapshot::{Mode, Store, Tree};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{FetchJobRequest, FetchJobResponse, Job, Outcome, RecordDeliveryRequest};
use agentloop_proto::{Context, Error, JobId, Result};
use agentloop_spec::{RelPath, Spec};

use crate::render;

pub async fn result(link: &Link, job_id: String) -> Result<FetchJobResponse> {
    Ok(link
        .jobs()
        .fetch_job(FetchJobRequest { job_id })
        .await?
        .into_inner())
}

pub async fn run(link: &Link, job_id: String, to: Option<PathBuf>) -> Result<()> {
    let fetched = result(link, job_id).await?;
    let job = fetched.job.clone().unwrap_or_default();
    if fetched
        .sources
        .as_ref()
        .is_some_and(|sources| sources.repo.is_some())
    {
        render::line(branch(link, fetched, to).await?.branch);
    } else {
        let folder = disk::absolute(&to.map_or_else(
            || job.job_id.parse().map(|id: JobId| id.as_str().into()),
            Ok,
        )?)?;
        files(link, fetched, &folder).await?;
        render::line(folder.display().to_string());
    }
    if job.outcome() != Outcome::Passed {
        render::note(format!(
            "note: this job has not passed; it is {}",
            job.status().name()
        ));
    }
    Ok(())
}

/// Makes the job's branch in its repository, or in the clone at `to`.
pub async fn branch(link: &Link, fetched: FetchJobResponse, to: Option<PathBuf>) -> Result<Job> {
    let (job, sources) = (
        fetched.job.unwrap_or_default(),
        fetched.sources.unwrap_or_default(),
    );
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
        let (shown, machine) = (path.display(), &sources.machine);
        return Err(Error::refused(format!(
            "there is no repository at {shown}. Fetch on {machine}, or name a clone with --to"
        )));
    }
    let (id, spec) = (
        job.job_id.parse()?,
        Spec::parse(&fetched.spec_json, "the job's spec")?,
    );
    let delivery = Delivery {
        job: &id,
        spec: &spec,
        home: &home,
        edits: &fetched.edits,
        ended_at: &job.ended_at,
        replaces: &fetched.delivered_commit,
    };
    let request = RecordDeliveryRequest {
        commit: delivery.deliver(&path)?,
        job_id: job.job_id.clone(),
    };
    Ok(link
        .persist(Link::BRIEFLY, || async {
            link.jobs().record_delivery(request.clone()).await
        })
        .await?
        .job
        .unwrap_or_default())
}

async fn files(link: &Link, fetched: FetchJobResponse, folder: &Path) -> Result<()> {
    if folder.is_file() || !disk::names_in(folder).is_empty() {
        return Err(Error::refused(format!(
            "{} is not empty, and nothing is overwritten. Give --to a new folder",
            folder.display()
        )));
    }
    let (sources, stores) = (
        fetched.sources.unwrap_or_default(),
        tempfile::tempdir().context("cannot make a temporary folder")?,
    );
    let snapshot = sources.base()?;
    let store = Store::open(stores.path(), &snapshot.store.parse()?)?;
    snapshot::download(link, "", snapshot, &store).await?;
    let base = Tree::new(store, snapshot)?;
    let mut unchanged = base.manifest()?.entries().to_vec();
    unchanged.retain(|(path, _)| {
        fetched
            .edits
            .binary_search_by(|edit| edit.path.as_str().cmp(path.as_str()))
            .is_err()
    });
    base.write_out(&unchanged, folder)?;
    for edit in fetched.edits {
        let (Some(content), path) = (
            edit.content,
            RelPath::portable(&edit.path)
                .map_err(Error::failed)?
                .under(folder),
        ) else {
            continue;
        };
        disk::create_folder(path.parent().unwrap_or(folder))?;
        Mode::of_file(edit.executable).create(&path, &content)?;
    }
    Ok(())
}
