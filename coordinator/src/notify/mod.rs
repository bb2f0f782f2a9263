//! Notifications. The event log is the outbox: each channel has a task and a stored place in it, so nothing is lost
//! at a crash and no channel can hold up the queue or another channel.

mod channel;
mod email;
mod http;

use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::v1::{Event, Outcome, Status};
use agentloop_proto::{Result, machine_name};
pub use channel::Channel;
use serde::Deserialize;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::Core;
use crate::store::EVENTS_PER_PAGE;

const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Topic {
    Done,
    Failed,
    NeedsHuman,
    Question,
    Cap,
    Worker,
}

#[derive(Debug, Clone)]
pub struct Notice {
    pub topic: Topic,
    pub event: Event,
}

impl Notice {
    fn of(event: Event) -> Option<Self> {
        let topic = match &*event.kind {
            "ENDED" => match Outcome::from_name(event.message.split(':').next()?)?.status()? {
                Status::Done => Topic::Done,
                Status::Failed => Topic::Failed,
                _ => Topic::NeedsHuman,
            },
            "SPEC_REJECTED" => Topic::Failed,
            "DELIVERY_FAILED" => Topic::NeedsHuman,
            "SENSITIVE_QUESTION" => Topic::Question,
            "CAP_REACHED" => Topic::Cap,
            "WORKER_SILENT" | "WORKER_PAUSED" => Topic::Worker,
            _ => return None,
        };
        Some(Self { topic, event })
    }

    pub fn text(&self) -> String {
        let Event {
            job_id,
            kind,
            message,
            ..
        } = &self.event;
        match &**kind {
            "ENDED" => format!("{job_id} {message}"),
            "SENSITIVE_QUESTION" => format!("{job_id} asks {message}"),
            "DELIVERY_FAILED" => format!("{job_id}: {message}"),
            "SPEC_REJECTED" => format!("The inbox refused {message}"),
            "WORKER_SILENT" => format!("The worker {message} is lost"),
            "WORKER_PAUSED" => format!("A worker has stepped aside. {message}"),
            _ => message.clone(),
        }
    }
}

/// Why a message did not go. The text holds no token.
#[derive(Debug)]
pub enum Undelivered {
    /// Perhaps with the time that the service asks us to wait.
    ForNow(String, Option<Duration>),
    /// The service will never take this message.
    ForGood(String),
}

/// Sends a test message, and returns what went wrong if anything did.
pub async fn send_test(channel: &Channel) -> Option<String> {
    let message = format!("This is a test from AgentLoop on {}.", machine_name());
    let event = Event {
        kind: "TEST".into(),
        message,
        at: crate::store::time_text(jiff::Timestamp::now()),
        ..Event::default()
    };
    let (Undelivered::ForNow(why, _) | Undelivered::ForGood(why)) = channel
        .send(&[Notice {
            topic: Topic::Done,
            event,
        }])
        .await
        .err()?;
    Some(why)
}

pub struct Senders {
    tasks: JoinSet<()>,
    closing: CancellationToken,
}

impl Senders {
    pub async fn start(core: &Arc<Core>, channels: &[Channel]) -> Result<Self> {
        let mut senders = Self {
            tasks: JoinSet::new(),
            closing: CancellationToken::new(),
        };
        for channel in channels {
            let mut db = core.store.write().await?;
            // A new channel starts now, not with all of history.
            let place = db
                .fact(&channel.place_key())
                .await?
                .unwrap_or(db.last_event().await?);
            db.set_fact(&channel.place_key(), &place).await?;
            db.commit().await?;
            senders.tasks.spawn(
                core.clone()
                    .feed(channel.clone(), place, senders.closing.clone()),
            );
        }
        Ok(senders)
    }

    /// Gives what is pending a moment to go out. The rest goes at the next start.
    pub async fn finish(self) {
        self.closing.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(5), self.tasks.join_all()).await;
    }
}

impl Core {
    async fn feed(self: Arc<Self>, channel: Channel, mut place: i64, closing: CancellationToken) {
        let (mut commits, mut failures) = (self.store.commits(), 0);
        loop {
            commits.mark_unchanged();
            let is_closing = closing.is_cancelled();
            let wait = match self.send_next(&channel, &mut place).await {
                Ok(Some(gap)) => {
                    failures = 0;
                    sleep(gap).await;
                    continue;
                }
                _ if is_closing => return,
                Ok(None) => None,
                Err(asked) => {
                    failures += 1;
                    Some(asked.unwrap_or(
                        (Duration::from_millis(500) * (1 << failures.min(10))).min(LONGEST_WAIT),
                    ))
                }
            };
            tokio::select! {
                () = closing.cancelled() => if wait.is_some() { return },
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
                _ = async { tokio::join!(commits.changed(), sleep(Duration::from_millis(50))) }, if wait.is_none() => {}
            }
        }
    }

    /// Returns how long to pause before the next message, or `None` when there was nothing to send.
    async fn send_next(
        &self,
        channel: &Channel,
        place: &mut i64,
    ) -> Result<Option<Duration>, Option<Duration>> {
        let on_error = |error| {
            self.report(Err(error));
            None
        };
        let events = async { self.store.read().await?.notable_events_after(*place).await }
            .await
            .map_err(on_error)?;
        let (has_more, last) = (
            events.len() == EVENTS_PER_PAGE,
            events.last().map_or(*place, |event| event.sequence),
        );
        let notices: Vec<_> = events
            .into_iter()
            .filter_map(Notice::of)
            .filter(|notice| channel.wants(notice.topic))
            .take(channel.batch_size())
            .collect();
        let Some(newest) = notices.last() else {
            *place = last;
            return Ok(has_more.then_some(Duration::ZERO));
        };
        let sent = channel.send(&notices).await;
        let record = async {
            let mut db = self.store.write().await?;
            if let Err(Undelivered::ForNow(why, _) | Undelivered::ForGood(why)) = &sent {
                db.log_once(None, "NOTIFY_FAILED", &format!("{}: {why}", channel.name()))
                    .await?;
            }
            if !matches!(sent, Err(Undelivered::ForNow(..))) {
                *place = newest.event.sequence;
                db.set_fact(&channel.place_key(), place).await?;
            }
            db.commit().await
        };
        self.report(record.await);
        if let Err(Undelivered::ForNow(_, wait)) = sent {
            Err(wait)
        } else {
            Ok(Some(channel.gap()))
        }
    }
}
