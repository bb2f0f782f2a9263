//! Taking files from the inbox.
//!
//! A file is first moved to `state/intake/<key>/`, and that key is its submit's request key. So a
//! crash at any point gives exactly one job: what is found there is submitted again, to no effect
//! if its job exists.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_files::submit::{Submission, Submitted};
use agentloop_proto::link::Link;
use agentloop_proto::v1::Status;
use agentloop_proto::{Context, Error, ErrorKind, EventKind, JobId, Result, random_secret};
use agentloop_root::Root;
use agentloop_spec::{self as spec, Spec};
use agentloop_text as text;
use tokio::time::sleep;

use crate::inbox::quiet::{Sightings, specs_in};
use crate::problems::Problems;
use crate::stop::Stop;
use crate::store::database::Database;

const POLL_WHEN_EMPTY: Duration = Duration::from_millis(250);
const POLL_WITH_FILES: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Inbox {
    pub database: Database,
    pub root: Root,
    /// A client of this same coordinator, so that these files go the way that all files go.
    pub own_link: Link,
    pub longest_poll: Duration,
    pub stop: Stop,
    pub problems: Problems,
}

impl Inbox {
    fn claims(&self) -> PathBuf {
        self.root.state().join("intake")
    }

    /// Whether no file waits, and none is on its way into the queue.
    pub fn is_empty(&self) -> bool {
        specs_in(&self.root.inbox()).is_empty() && disk::names_in(&self.claims()).is_empty()
    }

    pub async fn watch(self) {
        let mut sightings = Sightings::default();
        while !self.stop.is_requested() {
            if let Err(error) = self.take_finished_files(&mut sightings).await {
                self.problems.report(&error);
            }
            let poll = if sightings.is_empty() {
                POLL_WHEN_EMPTY
            } else {
                POLL_WITH_FILES
            };
            sleep(poll.min(self.longest_poll)).await;
        }
    }

    async fn take_finished_files(&self, sightings: &mut Sightings) -> Result<()> {
        for key in disk::names_in(&self.claims()) {
            self.take_claimed(&key).await?;
        }
        for file in sightings.finished_files(&self.root.inbox()) {
            if sightings.is_unchanged(&file) && !self.stop.is_requested() {
                let key = self.claim(&file)?;
                self.take_claimed(&key).await?;
            }
        }
        Ok(())
    }

    /// Moves the file to a new folder, and returns that folder's key.
    fn claim(&self, file: &Path) -> Result<String> {
        let key = random_secret()[..32].to_owned();
        let folder = self.claims().join(&key);
        disk::create_folder(&folder)?;
        let target = folder.join(file.file_name().unwrap_or_default());
        // One file that cannot be moved must not hold up the others.
        if let Err(error) = fs::rename(file, target).cannot("take", file) {
            self.problems.report(&error);
        }
        disk::sync_folder(&folder).cannot("write", &folder)?;
        disk::sync_folder(&self.claims()).cannot("write", &folder)?;
        Ok(key)
    }

    async fn take_claimed(&self, key: &str) -> Result<()> {
        let folder = self.claims().join(key);
        for file in specs_in(&folder) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let target = match self.submit(&file, &name, key).await {
                Ok(()) => free_name(&self.root.ingested(), &name, key),
                Err(error) if matches!(error.kind, ErrorKind::BadInput | ErrorKind::Refused) => {
                    self.reject(&name, key, &error).await?
                }
                Err(error) => return Err(error),
            };
            disk::create_folder(target.parent().unwrap_or(self.root.path()))?;
            fs::rename(&file, &target).cannot("write", &target)?;
        }
        disk::remove(&folder)
    }

    async fn submit(&self, file: &Path, name: &str, key: &str) -> Result<()> {
        let json = spec::read_text(file)?;
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let spec_id = Spec::parse(&json, name)?.id;
        let id = JobId::derive(spec_id.as_deref().unwrap_or(&stem), key);
        let existing = self.database.read().await?.job_named(&id).await?;
        if existing.is_some() {
            return Ok(());
        }
        let submission = Submission::new(json, name, &stem, self.root.inbox())?;
        let submission = submission.skipping(self.root.path())?;
        let Submitted { job: id, mut notes } = submission.submit(&self.own_link, key).await?;
        tracing::debug!(job = %id, name, "took a file from the inbox");
        notes.insert(0, format!("from inbox/{name}"));
        let mut db = self.database.write().await?;
        let job = db.find_job(id.as_str()).await?;
        db.log(Some(job.seq), EventKind::Note, &notes.join("; "))
            .await?;
        db.commit().await
    }

    /// Says why, beside the place that the file is to go to, and returns that place.
    async fn reject(&self, name: &str, key: &str, error: &Error) -> Result<PathBuf> {
        tracing::warn!(name, "refused a file from the inbox");
        let target = free_name(&self.root.results(Status::Failed), name, key);
        let explanation = target.with_added_extension("error.txt");
        disk::replace_durably(&explanation, format!("{error}\n"))?;
        self.database
            .log(None, EventKind::SpecRejected, &error.message)
            .await?;
        Ok(target)
    }
}

/// The file's own name, unless an earlier file has it, a result file might, or it leaves no room
/// for `.error.txt`.
fn free_name(folder: &Path, name: &str, key: &str) -> PathBuf {
    let own = folder.join(name);
    let is_taken = own.symlink_metadata().is_ok();
    if !is_taken && name.len() <= 220 && !name.ends_with(".result.json") {
        return own;
    }
    let stem = text::shorten(&name[..name.len() - ".json".len()], 200);
    let unique = key.get(..8).unwrap_or(key);
    folder.join(format!("{stem}.{unique}.json"))
}
