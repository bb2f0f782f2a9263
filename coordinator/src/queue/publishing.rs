//! How the rest of the coordinator waits for the publisher, without knowing how it works.
//!
//! A job's end is committed before its branch and result file exist, and nobody may see it as
//! ended in between. So a reader that finds a job unpublished waits until the publisher has been
//! round. It never publishes by itself. A job that the publisher has failed on keeps its error
//! here, and readers show it with that error in place of waiting again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use agentloop_proto::{Backoff, Error, ErrorKind, Result};
use tokio::sync::{mpsc, oneshot};

use crate::store::job_row::{JobRow, JobSeq};

const BACKOFF: Backoff = Backoff::seconds(1, 60);

/// Someone who waits for the end of a pass. An error means that no job could be looked at.
pub type Waiter = oneshot::Sender<Result<()>>;

#[derive(Clone)]
pub struct Publishing {
    waiters: mpsc::UnboundedSender<Waiter>,
    failures: Arc<Mutex<HashMap<JobSeq, Failure>>>,
}

struct Failure {
    /// The row's count of unpublished changes. After a further change the job is owed a new try.
    unpublished: u32,
    error: Error,
    in_a_row: u32,
    next_try: Instant,
}

impl Publishing {
    /// The publisher holds the other end of `waiters`.
    pub fn new(waiters: mpsc::UnboundedSender<Waiter>) -> Self {
        Self {
            waiters,
            failures: Arc::default(),
        }
    }

    /// Returns once every job that had ended before this call has been tried.
    pub async fn wait_for_pass(&self) -> Result<()> {
        let closing = || Error::new(ErrorKind::Unavailable, "the coordinator is closing");
        let (waiter, done) = oneshot::channel();
        self.waiters.send(waiter).map_err(|_| closing())?;
        done.await.map_err(|_| closing())?
    }

    /// Whether the job, as it stands in this row, has yet to be tried.
    pub fn is_pending(&self, job: &JobRow) -> bool {
        job.unpublished > 0 && self.failure_of(job).is_none()
    }

    pub fn failure_of(&self, job: &JobRow) -> Option<Error> {
        match self.failures().get(&job.seq) {
            Some(failure) if failure.unpublished == job.unpublished => Some(failure.error.clone()),
            _ => None,
        }
    }

    pub fn any_failure(&self) -> Option<Error> {
        let failures = self.failures();
        Some(failures.values().next()?.error.clone())
    }

    pub fn note_failure(&self, job: &JobRow, error: Error) {
        let mut failures = self.failures();
        let in_a_row = failures.get(&job.seq).map_or(0, |earlier| earlier.in_a_row) + 1;
        let failure = Failure {
            unpublished: job.unpublished,
            error,
            in_a_row,
            next_try: Instant::now() + BACKOFF.after(in_a_row),
        };
        failures.insert(job.seq, failure);
    }

    /// Whether the job has yet to be tried, or has waited out its last failure.
    pub fn is_due(&self, job: &JobRow) -> bool {
        let has_waited = |failure: &Failure| failure.next_try <= Instant::now();
        self.is_pending(job) || self.failures().get(&job.seq).is_some_and(has_waited)
    }

    pub fn note_success(&self, job: &JobRow) {
        self.failures().remove(&job.seq);
    }

    fn failures(&self) -> MutexGuard<'_, HashMap<JobSeq, Failure>> {
        self.failures
            .lock()
            .expect("no thread panics with the lock")
    }
}
