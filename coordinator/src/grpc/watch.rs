//! Streaming a job's log until the job has ended.

use std::sync::Arc;

use agentloop_proto::Result;
use agentloop_proto::v1::watch_job_response::Update;
use agentloop_proto::v1::{Event, WatchJobResponse};
use tokio::sync::mpsc;

use crate::parts::Parts;
use crate::queue::access::Caller;
use crate::store::events::EVENTS_PER_PAGE;
use crate::store::job_row::{JobRow, JobSeq};

pub type WatchItem = Result<WatchJobResponse, tonic::Status>;

pub struct Watch {
    pub parts: Arc<Parts>,
    pub caller: Caller,
    pub job: JobSeq,
    /// The last event that the caller has.
    pub after_sequence: i64,
    /// End after the events so far, even if the job goes on.
    pub past_only: bool,
    pub updates: mpsc::Sender<WatchItem>,
}

impl Watch {
    pub async fn run(mut self) {
        if let Err(error) = self.follow().await {
            self.send(Err(error.into())).await;
        }
    }

    async fn follow(&mut self) -> Result<()> {
        let mut changes = self.parts.views.changes();
        loop {
            changes.mark_unchanged();
            self.parts.access.confirm(&self.caller)?;
            // The events are read before the job. If it has not ended then, none of them tells of
            // an end whose delivery is still to come.
            let events = self.next_events().await?;
            let job = self.parts.views.row(self.job).await?;
            if job.status().has_ended() || self.past_only {
                return self.finish(job).await;
            }
            let has_more = events.len() == EVENTS_PER_PAGE;
            self.send_events(events).await;
            if has_more {
                continue;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.updates.closed() => return Ok(()),
            }
        }
    }

    /// Sends the rest of the log, with the lines of the delivery, and then the job.
    async fn finish(&mut self, job: JobRow) -> Result<()> {
        let view = self.parts.jobs.show(job).await?.view;
        if !view.questions.is_empty() {
            // So that the log has what was just found in the questions file.
            self.parts.questions.wait_for_chores().await;
        }
        loop {
            let events = self.next_events().await?;
            let has_more = events.len() == EVENTS_PER_PAGE;
            self.send_events(events).await;
            if !has_more {
                break;
            }
        }
        self.send_update(Update::Job(view)).await;
        Ok(())
    }

    async fn next_events(&self) -> Result<Vec<Event>> {
        self.parts
            .views
            .events_after(self.job, self.after_sequence)
            .await
    }

    async fn send_events(&mut self, events: Vec<Event>) {
        for event in events {
            self.after_sequence = event.sequence;
            self.send_update(Update::Event(event)).await;
        }
    }

    async fn send_update(&self, update: Update) {
        let update = Some(update);
        self.send(Ok(WatchJobResponse { update })).await;
    }

    async fn send(&self, item: WatchItem) {
        // This fails only when the caller has left, which the next wait notices.
        let _ = self.updates.send(item).await;
    }
}
