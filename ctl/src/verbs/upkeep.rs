use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{BackupRequest, PruneRequest};
use agentloop_text as text;

use crate::render;

pub async fn prune(link: &Link, older_than_days: f64, dry_run: bool) -> Result<()> {
    let jobs = link
        .admin()
        .prune(PruneRequest {
            older_than_days,
            dry_run,
        })
        .await?
        .into_inner()
        .job_ids;
    jobs.iter().for_each(render::line);
    let (done, age) = (
        if dry_run { "would free" } else { "freed" },
        text::count(older_than_days, "day"),
    );
    render::note(format!(
        "{done} the workspaces of {} that ended at least {age} ago",
        text::count(jobs.len(), "job")
    ));
    Ok(())
}

pub async fn backup(link: &Link, folder: &Path) -> Result<()> {
    let directory = disk::absolute(folder)?.to_string_lossy().into_owned();
    link.admin()
        .backup(BackupRequest {
            directory: directory.clone(),
        })
        .await?;
    render::line(directory);
    Ok(())
}
