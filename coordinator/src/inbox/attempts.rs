//! Which of the inbox's files are being taken, and how long those that failed must wait.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use agentloop_proto::Backoff;

use crate::state::MAX_FAULTS;

const BACKOFF: Backoff = Backoff::seconds(1, 60);

#[derive(Clone, Default)]
pub struct Attempts(Arc<Mutex<HashMap<PathBuf, Attempt>>>);

#[derive(Default)]
struct Attempt {
    is_under_way: bool,
    failures: u32,
    not_before: Option<Instant>,
}

impl Attempts {
    fn lock(&self) -> MutexGuard<'_, HashMap<PathBuf, Attempt>> {
        self.0.lock().expect("no thread panics with the lock")
    }

    /// False if one is under way, or it is too soon for the next.
    pub fn begin(&self, path: &Path) -> bool {
        let mut all = self.lock();
        let attempt = all.entry(path.into()).or_default();
        let may_begin = !attempt.is_under_way && attempt.not_before <= Some(Instant::now());
        attempt.is_under_way |= may_begin;
        may_begin
    }

    pub fn end(&self, path: &Path, has_failed: bool) {
        let mut all = self.lock();
        let failures = all.remove(path).unwrap_or_default().failures + 1;
        if has_failed {
            let attempt = Attempt {
                is_under_way: false,
                failures,
                not_before: Some(Instant::now() + BACKOFF.after(failures)),
            };
            all.insert(path.into(), attempt);
        }
    }

    pub fn failures(&self, path: &Path) -> u32 {
        self.lock().get(path).map_or(0, |attempt| attempt.failures)
    }

    /// It is still tried, but nobody should wait for it.
    pub fn is_stuck(&self, path: &Path) -> bool {
        self.failures(path) >= MAX_FAULTS
    }

    /// So that a later file of the same name starts afresh.
    pub fn forget_what_is_gone(&self) {
        self.lock()
            .retain(|path, attempt| attempt.is_under_way || path.exists());
    }
}
