//! The inbox. A file is first moved to `state/intake/<key>/`, and that key is its submit's request key, so a crash at
//! any point gives exactly one job.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agentloop_disk as disk;
use agentloop_disk::Stamp;
use agentloop_files::submit::Submission;
use agentloop_proto::v1::Status;
use agentloop_proto::{Context, ErrorKind, JobId, Result, random_secret};
use agentloop_spec as spec;
use agentloop_text as text;
use tokio::time::{Instant, sleep};

use crate::Core;

const QUIET: Duration = Duration::from_secs(1);
/// A file that is empty or ends in mid-JSON may be a copy that has stalled, so it gets longer.
const QUIET_IF_UNFINISHED: Duration = Duration::from_secs(15);

fn specs_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let is_spec = |path: &PathBuf| {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
            && path.is_file()
    };
    files.filter(is_spec).collect()
}

fn looks_unfinished(file: &Path) -> bool {
    match spec::read_text(file) {
        Ok(json) => {
            serde_json::from_str::<serde::de::IgnoredAny>(&json).is_err_and(|error| error.is_eof())
        }
        // It may end inside a character, or be locked by the program that copies it.
        Err(_) => fs::read(file).map_or(true, |bytes| {
            bytes.len() <= spec::MAX_SPEC_BYTES && !bytes.trim_ascii_end().ends_with(b"}")
        }),
    }
}

impl Core {
    fn intake(&self) -> PathBuf {
        self.config.root.state().join("intake")
    }

    pub fn inbox_is_empty(&self) -> bool {
        !self.config.takes_inbox
            || specs_in(&self.config.root.inbox()).is_empty()
                && disk::names_in(&self.intake()).is_empty()
    }

    pub(super) async fn watch_inbox(self: Arc<Self>) {
        let mut quiet_since = HashMap::new();
        while !self.is_stopping() {
            self.report(self.take_quiet_files(&mut quiet_since).await);
            sleep(
                self.config
                    .poll
                    .min(Duration::from_millis(if quiet_since.is_empty() {
                        250
                    } else {
                        50
                    })),
            )
            .await;
        }
    }

    async fn take_quiet_files(
        &self,
        quiet_since: &mut HashMap<PathBuf, (Stamp, Instant)>,
    ) -> Result<()> {
        for key in disk::names_in(&self.intake()) {
            self.take_claimed(&key).await?;
        }
        let mut before = std::mem::take(quiet_since);
        let mut ready = Vec::new();
        for file in specs_in(&self.config.root.inbox()) {
            let Ok(found) = fs::metadata(&file) else {
                continue;
            };
            let stamp = Stamp::of(&found);
            let since = before
                .remove(&file)
                .filter(|(known, _)| *known == stamp)
                .map_or_else(Instant::now, |(_, since)| since);
            if since.elapsed() >= QUIET
                && (since.elapsed() >= QUIET_IF_UNFINISHED || !looks_unfinished(&file))
            {
                ready.push((
                    found.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                    file.clone(),
                ));
            }
            quiet_since.insert(file, (stamp, since));
        }
        ready.sort();
        for (_, file) in ready {
            let is_unchanged =
                fs::metadata(&file).is_ok_and(|found| Stamp::of(&found) == quiet_since[&file].0);
            if is_unchanged && !self.is_stopping() {
                let key = &random_secret()[..32];
                let claimed = self.intake().join(key);
                disk::create_folder(&claimed)?;
                // One file that cannot be moved must not hold up the others.
                self.report(
                    fs::rename(&file, claimed.join(file.file_name().unwrap_or_default()))
                        .cannot("take", &file),
                );
                disk::sync_folder(&claimed)
                    .and_then(|()| disk::sync_folder(&self.intake()))
                    .cannot("write", &claimed)?;
                self.take_claimed(key).await?;
            }
        }
        Ok(())
    }

    async fn take_claimed(&self, key: &str) -> Result<()> {
        let (root, claimed) = (&self.config.root, self.intake().join(key));
        for file in specs_in(&claimed) {
            let name = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let moved_to = match self.submit_claimed(&file, &name, key).await {
                Ok(_) => free_name(&root.ingested(), &name, key),
                Err(error) if matches!(error.kind, ErrorKind::BadInput | ErrorKind::Refused) => {
                    let rejected = free_name(&root.results(Status::Failed), &name, key);
                    disk::replace_durably(
                        &rejected.with_added_extension("error.txt"),
                        format!("{error}\n"),
                    )?;
                    let mut db = self.store.write().await?;
                    db.log(None, "SPEC_REJECTED", &error.message).await?;
                    db.commit().await?;
                    rejected
                }
                Err(error) => return Err(error),
            };
            disk::create_folder(moved_to.parent().unwrap_or(root.path()))?;
            fs::rename(&file, &moved_to).cannot("write", &moved_to)?;
        }
        disk::remove(&claimed)
    }

    async fn submit_claimed(&self, file: &Path, name: &str, key: &str) -> Result<JobId> {
        let root = &self.config.root;
        let json = spec::read_text(file)?;
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let id = JobId::derive(
            spec::Spec::parse(&json, name)?
                .id
                .as_deref()
                .unwrap_or(&stem),
            key,
        );
        if self
            .store
            .read()
            .await?
            .job_named(id.as_str())
            .await?
            .is_some()
        {
            return Ok(id);
        }
        let submission = Submission::new(json, name, &stem, root.inbox())?.skipping(root.path())?;
        let agentloop_files::submit::Submitted { job: id, notes } =
            submission.submit(self.link(), key).await?;
        let mut db = self.store.write().await?;
        let job = db.find_job(id.as_str()).await?;
        db.log(
            Some(job.seq),
            "NOTE",
            &[format!("from inbox/{name}")]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>()
                .join("; "),
        )
        .await?;
        db.commit().await.map(|()| id)
    }
}

/// The file's own name, unless an earlier file has it.
fn free_name(folder: &Path, name: &str, key: &str) -> PathBuf {
    let stem = text::shorten(&name[..name.len() - ".json".len()], 200);
    let is_free = name.len() <= 220
        && !name.ends_with(".result.json")
        && folder.join(name).symlink_metadata().is_err();
    folder.join(if is_free {
        name.into()
    } else {
        format!("{stem}.{}.json", &key[..8.min(key.len())])
    })
}
