//! Pruning and backups.

use std::fs;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_files::snapshot::Store;
use agentloop_proto::v1::PruneRequest;
use agentloop_proto::{Context, Error, Result};
use agentloop_root::Root;
use agentloop_text as text;
use jiff::SignedDuration;
use tokio::task::block_in_place;

use crate::Core;
use crate::store::{Cleared, JobSeq, time_text};

impl Core {
    /// A workspace can always be made again from the frozen files and the edits, so this loses no work.
    pub async fn prune(&self, request: PruneRequest) -> Result<Vec<String>> {
        if !(0.0..=36_500.0).contains(&request.older_than_days) {
            return Err(Error::bad_input("the age must be between 0 and 36500 days"));
        }
        self.publish_results().await?;
        let cutoff = time_text(
            self.now() - SignedDuration::from_secs_f64(request.older_than_days * 86_400.0),
        );
        let (mut pruned, mut after) = (Vec::new(), JobSeq(0));
        loop {
            let _no_resume_meanwhile = self.files.clearing.write().await;
            let jobs = self
                .store
                .read()
                .await?
                .uncleared_jobs(&cutoff, after)
                .await?;
            let Some(last) = jobs.last() else {
                return Ok(pruned);
            };
            after = last.seq;
            pruned.extend(jobs.iter().map(|job| job.id.to_string()));
            if !request.dry_run {
                block_in_place(|| {
                    jobs.iter().try_for_each(|job| {
                        self.config.root.job(&job.id).remove_workspace().map(drop)
                    })
                })?;
                let mut db = self.store.write().await?;
                for job in &jobs {
                    db.mark_cleared(job.seq, Cleared::Pruned).await?;
                }
                db.log(None, "PRUNED", &text::count(jobs.len(), "workspace"))
                    .await?;
                db.commit().await?;
            }
        }
    }

    /// The copy is a root that works as it is. Workspaces are left out.
    pub async fn backup(&self, directory: &Path) -> Result<()> {
        let (root, copy) = (&self.config.root, Root::new(directory)?);
        if !directory.is_absolute() || directory.is_file() || !disk::names_in(directory).is_empty()
        {
            return Err(Error::refused(format!(
                "{} must be an absolute path, and a new or empty folder",
                directory.display()
            )));
        }
        disk::create_private_folder(&copy.state())?;
        // The database is copied first, so the files cover it, and named last, so half a backup is not taken for one.
        let partial = copy.state().join("partial.db");
        self.store.copy_to(&partial).await?;
        block_in_place(|| {
            let mut files = vec![
                root.settings(),
                root.operator_token(),
                root.state().join("tls.pem"),
                root.path().join("lessons.md"),
            ];
            let inside = |folder: &Path| {
                disk::names_in(folder)
                    .iter()
                    .map(|name| folder.join(name))
                    .collect::<Vec<_>>()
            };
            files.extend(
                [root.path().join("lessons"), root.inbox()]
                    .iter()
                    .flat_map(|folder| inside(folder)),
            );
            files.extend(
                inside(&root.sandboxes())
                    .iter()
                    .map(|folder| folder.join("pending_questions.json")),
            );
            for key in disk::names_in(&root.stores())
                .iter()
                .filter_map(|name| name.parse().ok())
            {
                let store = Store::open(&root.stores(), &key)?;
                files.extend(store.pack_files().iter().map(|name| store.pack_file(name)));
            }
            for file in files.iter().filter(|file| file.is_file()) {
                let to = copy.path().join(
                    file.strip_prefix(root.path())
                        .context("a file is outside the root")?,
                );
                disk::create_folder(to.parent().unwrap_or(directory))?;
                fs::copy(file, &to).cannot("write", &to)?;
                disk::sync_file(&to)?;
            }
            disk::sync_file(&partial)?;
            fs::rename(&partial, copy.database()).cannot("write", copy.database())
        })
    }
}
