//! Following a job's events, across restarts of the service.

use std::time::Duration;

use agentloop_proto::link::Link;
use agentloop_proto::v1::watch_job_response::Update;
use agentloop_proto::v1::{Event, Job, Status, WatchJobRequest};
use agentloop_proto::{Error, ErrorKind, Result};

use crate::connection::{Connection, Target};
use crate::render;

pub struct Follower<F> {
    job_id: String,
    after_sequence: i64,
    show: F,
    /// The last thing that was said about the wait.
    last_note: String,
}

impl<F: FnMut(&Event)> Follower<F> {
    pub fn new(job_id: &str, show: F) -> Self {
        Self {
            job_id: job_id.into(),
            after_sequence: 0,
            show,
            last_note: String::new(),
        }
    }

    /// Shows the events that it has not shown yet: until the job ends, or with `past_only` until
    /// now.
    pub async fn watch(&mut self, link: &Link, past_only: bool) -> Result<Job> {
        let request = WatchJobRequest {
            job_id: self.job_id.clone(),
            after_sequence: self.after_sequence,
            past_only,
        };
        let mut updates = link.jobs().watch_job(request).await?.into_inner();
        loop {
            match updates.message().await?.and_then(|message| message.update) {
                Some(Update::Event(event)) => {
                    self.after_sequence = event.sequence;
                    (self.show)(&event);
                }
                Some(Update::Job(job)) => return Ok(job),
                None => return Err(Error::new(ErrorKind::Unavailable, "lost the coordinator")),
            }
        }
    }

    pub async fn until_ended(&mut self, target: &Target) -> Result<Job> {
        loop {
            let connection = target.connect().await?;
            let watched = self.watch_while_served(&connection).await;
            connection.close().await;
            match watched {
                Ok(job) if job.status().has_ended() => return Ok(job),
                Ok(_) => {}
                Err(error) if error.kind == ErrorKind::Unavailable && self.after_sequence > 0 => {
                    tracing::warn!(%error, "the watch broke off");
                    self.note_once("lost the coordinator; trying again");
                }
                Err(error) => return Err(error),
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    /// Catches up, and then goes on only if a service has the root. A root that is open here is let
    /// go of between looks, so that a service can start.
    async fn watch_while_served(&mut self, connection: &Connection) -> Result<Job> {
        let job = self.watch(&connection.link, true).await?;
        if job.status().has_ended() {
            return Ok(job);
        }
        // The start of an id may stop being unique while the job runs.
        self.job_id.clone_from(&job.job_id);
        if connection.hosted.is_some() {
            self.note_once("no service is running on this root; waiting for `agentloop worker`");
            return Ok(job);
        }
        if job.status() == Status::Queued && !job.reason.is_empty() {
            self.note_once(&job.reason);
        }
        self.watch(&connection.link, false).await
    }

    fn note_once(&mut self, note: &str) {
        if self.last_note != note {
            render::note(note);
            self.last_note = note.into();
        }
    }
}
