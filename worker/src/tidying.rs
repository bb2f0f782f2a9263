//! Freeing a worker's disk while it works. Results are with the coordinator and frozen files can be
//! fetched again, so no work goes with any of this.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{FindUnwantedRequest, FindUnwantedResponse};
use agentloop_proto::{Context, Result};
use agentloop_root::Root;
use agentloop_workspace::{SHELF_BYTES, tidy_shelves};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::cache::{self, Cached};
use crate::held::{HeldLeases, Used};
use crate::job_folders::{JobFolders, LeftFolder};

const TIDY_EVERY: Duration = Duration::from_secs(600);
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const UNPOISONED: &str = "no thread panics with the lock";

/// How much stays of things that no job is using. The latest is exempt from the size.
struct Allowance {
    bytes: u64,
    age: Duration,
}

const WORKSPACES: Allowance = Allowance {
    bytes: 512 << 20,
    age: Duration::from_secs(7 * 86_400),
};
const STORES: Allowance = Allowance {
    bytes: 4 << 30,
    age: cache::KEPT_UNUSED_FOR,
};

impl Allowance {
    /// For items of these sizes and times, the latest first: whether each is over it.
    fn is_exceeded_by(&self, items: impl Iterator<Item = (u64, SystemTime)>) -> Vec<bool> {
        let mut total = 0;
        let mut exceeded = Vec::new();
        for (bytes, time) in items {
            total += bytes;
            let is_too_much = total > self.bytes && !exceeded.is_empty();
            exceeded.push(is_too_much || time.elapsed().unwrap_or_default() > self.age);
        }
        exceeded
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    AsTheDiskSays,
    /// A write has failed. The disk may lack something that it does not report, such as inodes.
    AllThereIs,
}

pub struct Tidying {
    root: Root,
    leases: HeldLeases,
    /// Held for a whole pass over the disk.
    job_folders: Mutex<JobFolders>,
    /// Jobs that have left their folders since the last pass.
    just_left: Mutex<Vec<String>>,
    asked_for: Notify,
}

/// For a worker that is about to start, so that a full disk does not keep it from that.
pub fn make_room(root: &Root) {
    if disk::is_nearly_full(root.path()) {
        Tidying::new(root.clone(), HeldLeases::default()).free(Need::AllThereIs);
    }
}

impl Tidying {
    pub fn new(root: Root, leases: HeldLeases) -> Self {
        Self {
            root,
            leases,
            job_folders: Mutex::default(),
            just_left: Mutex::default(),
            asked_for: Notify::new(),
        }
    }

    pub fn soon(&self) {
        self.asked_for.notify_one();
    }

    pub fn note_job_left(&self, job_id: String) {
        self.just_left.lock().expect(UNPOISONED).push(job_id);
        self.soon();
    }

    pub fn is_short_of_space(&self) -> bool {
        let folders = [self.root.sandboxes(), self.root.cache()];
        folders.iter().any(|path| disk::is_short_of_space(path))
    }

    pub async fn run(self: Arc<Self>, link: Link) {
        loop {
            let started = tokio::time::Instant::now();
            if let Err(error) = self.clone().tidy(&link).await {
                tracing::debug!(%error, "what the coordinator no longer wants stays for now");
            }
            // So that, however many jobs there were, most of the time goes to the next ones.
            sleep(SHORTEST_GAP.max(started.elapsed() * 4).min(TIDY_EVERY)).await;
            // Running out of time also means "tidy".
            let _ = timeout(TIDY_EVERY, self.asked_for.notified()).await;
        }
    }

    /// The coordinator comes second, since it may be the one that needs the room.
    pub async fn tidy(self: Arc<Self>, link: &Link) -> Result<()> {
        let this = self.clone();
        let kept = spawn_blocking(move || this.free(Need::AsTheDiskSays)).await?;
        let unwanted = link.work().find_unwanted(kept).await?.into_inner();
        Ok(spawn_blocking(move || self.free_unwanted(&unwanted)).await?)
    }

    /// Removes what is over its allowance, and more while space is short, the oldest first. Returns
    /// what stays.
    pub fn free(&self, need: Need) -> FindUnwantedRequest {
        self.empty_trash();
        // Of all that can go, this is the least trouble to make again.
        let lacks_room = need == Need::AllThereIs || self.is_short_of_space();
        let max_bytes = if lacks_room { 0 } else { SHELF_BYTES };
        tidy_shelves(&self.root.shelves(), max_bytes);

        let mut kept = FindUnwantedRequest::default();
        let mut job_folders = self.job_folders.lock().expect(UNPOISONED);
        let mut workspaces = self.look(&mut job_folders);
        workspaces.retain(|left| left.workspace_bytes.is_some());
        let sizes = workspaces
            .iter()
            .map(|left| (left.workspace_bytes.unwrap_or_default(), left.left_at));
        let exceeded = WORKSPACES.is_exceeded_by(sizes);
        for (left, is_over) in workspaces.iter().zip(exceeded).rev() {
            let must_go = is_over || self.needs_room_of(left.left_at, need);
            if must_go && !left.has_a_persons_changes() {
                self.remove_workspace(left, &mut job_folders);
            } else {
                kept.workspaces.push(left.job.to_string());
            }
        }

        let stores = Cached::all_in(&self.root.cache());
        let exceeded = STORES.is_exceeded_by(stores.iter().map(|it| (it.bytes, it.used_at)));
        for (store, is_over) in stores.iter().zip(exceeded).rev() {
            if is_over || self.needs_room_of(store.used_at, need) {
                self.remove_store(store);
            } else {
                kept.stores.push(store.to_wire());
            }
        }
        kept
    }

    pub fn empty_trash(&self) {
        let trash = self.root.trash();
        for name in disk::names_in(&trash) {
            if let Err(error) = disk::remove(&trash.join(name)) {
                tracing::debug!(%error, "some trash stays until the next pass");
            }
        }
    }

    /// What has just been used will be wanted again, by the next job or by a person. So that goes
    /// only when nothing else helps.
    fn needs_room_of(&self, used_at: SystemTime, need: Need) -> bool {
        let is_recent = used_at.elapsed().unwrap_or_default() < TIDY_EVERY;
        let folders = [self.root.sandboxes(), self.root.cache()];
        let is_full = folders.iter().any(|path| disk::is_nearly_full(path));
        need == Need::AllThereIs || is_full || (!is_recent && self.is_short_of_space())
    }

    fn free_unwanted(&self, unwanted: &FindUnwantedResponse) {
        let records_before = unwanted.records_before.parse::<jiff::Timestamp>();
        let records_before = records_before.and_then(SystemTime::try_from).ok();
        let mut job_folders = self.job_folders.lock().expect(UNPOISONED);
        for left in self.look(&mut job_folders) {
            if unwanted
                .workspaces
                .iter()
                .any(|job| job == left.job.as_str())
            {
                self.remove_workspace(&left, &mut job_folders);
            } else if left.workspace_bytes.is_none()
                && records_before.is_some_and(|time| left.left_at < time)
            {
                self.remove_records(&left);
                job_folders.forget(left.job.as_str());
            }
        }
        for store in Cached::all_in(&self.root.cache()) {
            if unwanted.stores.contains(&store.name) {
                self.remove_store(&store);
            }
        }
    }

    fn look(&self, job_folders: &mut JobFolders) -> Vec<LeftFolder> {
        for job in self.just_left.lock().expect(UNPOISONED).drain(..) {
            job_folders.forget(&job);
        }
        job_folders.look(&self.root, &self.leases.job_ids())
    }

    fn remove_workspace(&self, left: &LeftFolder, job_folders: &mut JobFolders) {
        let job = left.job.as_str();
        self.remove(Used::JobFolder(job), &left.folder.workspace());
        self.remove(Used::JobFolder(job), &left.folder.scratch());
        job_folders.forget(job);
    }

    fn remove_store(&self, store: &Cached) {
        let used = Used::Store(&store.name);
        self.remove(used, &self.root.shelves().join(&store.name));
        self.remove(used, &store.folder);
    }

    fn remove_records(&self, left: &LeftFolder) {
        let used = Used::JobFolder(left.job.as_str());
        self.remove(used, &left.folder.runs());
        // The folder stays if it holds anything else, such as a person's answers.
        self.leases
            .if_unused(used, || fs::remove_dir(left.folder.path()).is_ok());
    }

    /// Moves it away first, so that a job which starts meanwhile finds none of it.
    fn remove(&self, used: Used, path: &Path) {
        if !path.exists() {
            return;
        }
        let bin = self.bin_for(used);
        let move_away = || fs::rename(path, &bin);
        let remove = || {
            disk::remove(&bin)?;
            // Jobs can start between the attempts.
            let attempt = || self.leases.if_unused(used, move_away).transpose();
            disk::patiently(path, attempt).cannot("remove", path)?;
            disk::remove(&bin)
        };
        if let Err(error) = remove() {
            tracing::warn!(%error, "unwanted files stay until the next try");
        }
    }

    /// On the same disk. What a crash leaves in it goes with the next removal.
    fn bin_for(&self, used: Used) -> PathBuf {
        match used {
            Used::JobFolder(_) => self.root.sandboxes().join(".unwanted"),
            Used::Store(_) => self.root.cache().join(".unwanted"),
        }
    }
}

#[cfg(test)]
mod tests {
    use agentloop_proto::LeaseToken;
    use agentloop_proto::v1::Lease;
    use tokio_util::sync::CancellationToken;

    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    /// A file with holes, so that its size costs nothing.
    fn write(path: &Path, megabytes: u64, age: Duration) {
        disk::replace(path, "").unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_len(megabytes << 20).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
    }

    #[test]
    fn old_and_surplus_workspaces_go_unless_a_job_or_a_person_has_them() {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::new(folder.path()).unwrap();
        let jobs = [
            ("latest", 300, 0, 0),
            ("small", 1, 1, 1),
            ("surplus", 300, 2, 2),
            ("running", 1, 30, 30),
            ("edited", 1, 30, 29),
            ("old", 1, 30, 30),
        ];
        for (job, megabytes, days_since_record, days_since_write) in jobs {
            let job = root.job(&job.parse().unwrap());
            write(
                &job.runs().join("000.checks.txt"),
                0,
                DAY * days_since_record,
            );
            write(
                &job.workspace().join("a"),
                megabytes,
                DAY * days_since_write,
            );
        }
        let leases = HeldLeases::default();
        let lease = Lease {
            job_id: "running".into(),
            ..Lease::default()
        };
        let never = CancellationToken::new();
        let _held = leases.add(&LeaseToken::random(), &lease, &never, &never);
        let tidying = Tidying::new(root.clone(), leases);
        let having = |part: &str| {
            let mut names = disk::names_in(&root.sandboxes());
            names.retain(|job| root.sandboxes().join(job).join(part).exists());
            names.join(" ")
        };

        tidying.free(Need::AsTheDiskSays);
        assert_eq!(having("workspace"), "edited latest running small");
        tidying.free_unwanted(&FindUnwantedResponse {
            workspaces: vec!["small".into(), "running".into()],
            records_before: jiff::Timestamp::try_from(SystemTime::now() - DAY * 20)
                .unwrap()
                .to_string(),
            ..FindUnwantedResponse::default()
        });
        assert_eq!(having("workspace"), "edited latest running");
        assert_eq!(having(""), "edited latest running small surplus");
    }
}
