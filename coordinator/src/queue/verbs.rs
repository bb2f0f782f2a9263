//! What a person can do to a job. A new verb's operation goes here.

use std::sync::Arc;

use agentloop_disk as disk;
use agentloop_proto::v1::Status;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_text as text;
use tokio::sync::RwLock;

use crate::queue::fleet::Fleet;
use crate::queue::rereading::Rereading;
use crate::state::Transition;
use crate::store::database::Database;
use crate::store::job_row::JobRow;

pub const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_REASON_BYTES: usize = 2000;
/// The reason of a hold that was given none.
pub const HELD_BY_A_PERSON: &str = "held by a person";

pub struct Verbs {
    pub database: Database,
    pub fleet: Fleet,
    pub root: Root,
    pub rereading: Rereading,
    /// Shared with `Clearing`, so that no job is resumed while its workspace is being removed.
    pub workspaces: Arc<RwLock<()>>,
}

impl Verbs {
    pub async fn hold(&self, job: &JobRow, reason: &str) -> Result<()> {
        let reason = if reason.trim().is_empty() {
            HELD_BY_A_PERSON.into()
        } else {
            text::shorten(reason, MAX_REASON_BYTES).into_owned()
        };
        self.apply(job, Transition::Hold(reason)).await
    }

    pub async fn resume(&self, job: &JobRow) -> Result<()> {
        // The STOP file goes first, or it could hold the job again. A refused verb leaves it.
        job.state_after(&Transition::Resume)?;
        let _files = self.rereading.ensure_all(job).await?;
        disk::remove(&self.root.job(&job.id).stop_file())?;
        self.apply(job, Transition::Resume).await
    }

    pub async fn cancel(&self, job: &JobRow) -> Result<()> {
        self.apply(job, Transition::Cancel).await
    }

    /// Each reply's edits are stored before anything runs, so they are all kept.
    pub async fn cancel_now(&self, job: &JobRow) -> Result<()> {
        self.apply(job, Transition::CancelNow).await
    }

    /// Jobs that wait for this one go on, as after a pass.
    pub async fn accept(&self, job: &JobRow) -> Result<()> {
        self.apply(job, Transition::Accept).await
    }

    /// Takes an ended job off the lists of those that need a person, or puts it back.
    pub async fn mark_seen(&self, job: &JobRow, is_seen: bool) -> Result<()> {
        if !job.status().has_ended() {
            return Err(Error::refused(format!(
                "{} is {}, and only an ended job can be marked as seen",
                job.id,
                job.status().name()
            )));
        }
        let mut db = self.database.write().await?;
        db.mark_seen(job.seq, is_seen).await?;
        db.commit().await
    }

    pub async fn answer(&self, job: &JobRow, question_id: u32, answer: &str) -> Result<()> {
        if answer.trim().is_empty() || answer.len() > MAX_ANSWER_BYTES {
            return Err(Error::bad_input(
                "an answer needs some text, and at most 16 KiB of it",
            ));
        }
        let mut db = self.database.write().await?;
        let has_question = db
            .answer_question(job.seq, question_id, answer.trim())
            .await?;
        if !has_question {
            let message = format!(
                "{} has no question {question_id}. `show` lists its questions",
                job.id
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        db.commit().await
    }

    /// Moves the job from the state that it has now, which may be newer than `job`.
    async fn apply(&self, job: &JobRow, transition: Transition) -> Result<()> {
        let _no_clearing_meanwhile = self.workspaces.read().await;
        let mut db = self.database.write().await?;
        let mut job = db.job(job.seq).await?;
        if is_done_already(&job, &transition) {
            return Ok(());
        }
        db.apply(&mut job, &transition).await?;
        if job.is_accepted() {
            db.mark_seen(job.seq, true).await?;
        }
        // It may have been held because its base could not be made.
        if let Some(awaited) = job.awaited() {
            db.mark_unpublished(awaited).await?;
        }
        db.commit().await?;
        self.fleet.note_transition(&job);
        Ok(())
    }
}

/// A request that is sent again after a lost reply must leave no second line in the log.
fn is_done_already(job: &JobRow, transition: &Transition) -> bool {
    match transition {
        Transition::Hold(reason) => {
            (job.hold_requested || job.status() == Status::Held) && *reason == job.reason
        }
        Transition::Accept => job.is_accepted(),
        // That has done what cancelling is for.
        Transition::Cancel => job.is_set_aside(),
        _ => false,
    }
}
