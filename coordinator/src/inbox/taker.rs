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
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::inbox::attempts::Attempts;
use crate::inbox::quiet::{Sightings, specs_in};
use crate::problems::Problems;
use crate::state::MAX_FAULTS;
use crate::stop::Stop;
use crate::store::database::Database;

const POLL_WHEN_EMPTY: Duration = Duration::from_millis(250);
const POLL_WITH_FILES: Duration = Duration::from_millis(50);
const HEAD_START: Duration = Duration::from_secs(2);
const MOST_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Inbox {
    pub database: Database,
    pub root: Root,
    /// A client of this same coordinator, so that these files go the way that all files go.
    pub own_link: Link,
    pub longest_poll: Duration,
    pub stop: Stop,
    pub problems: Problems,
    pub attempts: Attempts,
}

impl Inbox {
    /// Whether no file waits, and none is on its way into the queue. One that is stuck does not
    /// count.
    pub fn is_empty(&self) -> bool {
        let claims = self.root.claims();
        let claimed = disk::names_in(&claims)
            .into_iter()
            .map(|key| claims.join(key));
        let mut all = specs_in(&self.root.inbox()).into_iter().chain(claimed);
        all.all(|path| self.attempts.is_stuck(&path))
    }

    pub async fn watch(self) {
        let mut sightings = Sightings::default();
        let mut slow = JoinSet::new();
        while !self.stop.is_requested() {
            self.take_finished_files(&mut sightings, &mut slow).await;
            let poll = if sightings.is_empty() {
                POLL_WHEN_EMPTY
            } else {
                POLL_WITH_FILES
            };
            sleep(poll.min(self.longest_poll)).await;
        }
        slow.join_all().await;
    }

    async fn take_finished_files(&self, sightings: &mut Sightings, slow: &mut JoinSet<()>) {
        self.attempts.forget_what_is_gone();
        for key in disk::names_in(&self.root.claims()) {
            self.start_taking(key, slow).await;
        }
        for file in sightings.finished_files(&self.root.inbox()) {
            if !sightings.is_unchanged(&file)
                || self.stop.is_requested()
                || !self.attempts.begin(&file)
            {
                continue;
            }
            let claimed = self.claim(&file);
            self.note_end(&file, claimed.as_ref().err());
            if let Ok(key) = claimed {
                self.start_taking(key, slow).await;
            }
        }
    }

    /// Files are taken in their order. One whose folders take long to read goes on beside the rest.
    async fn start_taking(&self, key: String, slow: &mut JoinSet<()>) {
        let folder = self.root.claims().join(&key);
        if !self.attempts.begin(&folder) {
            return;
        }
        while slow.try_join_next().is_some() {}
        if slow.len() >= MOST_AT_ONCE {
            slow.join_next().await;
        }
        let inbox = self.clone();
        let (finishing, finished) = oneshot::channel::<()>();
        slow.spawn(async move {
            let taken = inbox.take_claimed(&key).await;
            inbox.note_end(&folder, taken.as_ref().err());
            drop(finishing);
        });
        if timeout(HEAD_START, finished).await.is_err() {
            tracing::debug!("a file of the inbox takes long, so the next is not kept waiting");
        }
    }

    fn note_end(&self, path: &Path, failure: Option<&Error>) {
        self.attempts.end(path, failure.is_some());
        if let Some(error) = failure {
            self.problems.report(error);
        }
    }

    /// Moves the file to a new folder, and returns that folder's key.
    fn claim(&self, file: &Path) -> Result<String> {
        let key = random_secret()[..32].to_owned();
        let folder = self.root.claims().join(&key);
        disk::create_folder(&folder)?;
        let target = folder.join(file.file_name().unwrap_or_default());
        fs::rename(file, target).cannot("take", file)?;
        disk::sync_folder(&folder).cannot("write", &folder)?;
        disk::sync_folder(&self.root.claims()).cannot("write", &folder)?;
        Ok(key)
    }

    async fn take_claimed(&self, key: &str) -> Result<()> {
        let folder = self.root.claims().join(key);
        for file in specs_in(&folder) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let target = match self.submit(&file, &name, key).await {
                Ok(()) => free_name(&self.root.ingested(), &name, key),
                Err(error) if self.may_pass(&error, &folder) => return Err(error),
                Err(error) => self.reject(&name, key, &error).await?,
            };
            disk::create_folder(target.parent().unwrap_or(self.root.path()))?;
            fs::rename(&file, &target).cannot("write", &target)?;
        }
        disk::remove(&folder)
    }

    /// Whether the file is kept for another try. A spec that is too large for the disk leaves room
    /// behind when it fails, and so is told from a disk that is full anyway.
    fn may_pass(&self, error: &Error, claim: &Path) -> bool {
        let has_tries_left = self.attempts.failures(claim) + 1 < MAX_FAULTS;
        error.kind == ErrorKind::Unavailable
            && (has_tries_left || disk::is_nearly_full(self.root.path()))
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
