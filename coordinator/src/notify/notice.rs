//! Which events a person is told of, and in what words.

use agentloop_proto::EventKind;
use agentloop_proto::v1::{Event, Status};
use serde::Deserialize;

use crate::exposure::WebUrl;
use crate::store::events::EventRow;

/// The variants' names are part of a channel's fingerprint, so they are never renamed.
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
    /// The page of its job, if it is about one.
    pub link: Option<String>,
}

impl Notice {
    /// `None` for an event that is not worth a message.
    pub fn of(row: EventRow, page: &WebUrl) -> Option<Self> {
        let outcome = row.outcome();
        let event = Event::from(row);
        let topic = match event.known_kind()? {
            EventKind::Ended => match outcome?.status()? {
                Status::Done => Topic::Done,
                Status::Failed => Topic::Failed,
                _ => Topic::NeedsHuman,
            },
            EventKind::SpecRejected => Topic::Failed,
            EventKind::DeliveryFailed => Topic::NeedsHuman,
            EventKind::SensitiveQuestion => Topic::Question,
            EventKind::CapReached => Topic::Cap,
            EventKind::WorkerSilent | EventKind::WorkerPaused => Topic::Worker,
            _ => return None,
        };
        let link = (!event.job_id.is_empty()).then(|| page.of_job(&event.job_id));
        Some(Self { topic, event, link })
    }

    pub fn tells_of_an_end(&self) -> bool {
        self.event.known_kind() == Some(EventKind::Ended)
    }

    pub fn text(&self) -> String {
        let job_id = &self.event.job_id;
        let message = &self.event.message;
        match self.event.known_kind() {
            Some(EventKind::Ended) => format!("{job_id} {message}"),
            Some(EventKind::SensitiveQuestion) => format!("{job_id} asks {message}"),
            Some(EventKind::DeliveryFailed) => format!("{job_id}: {message}"),
            Some(EventKind::SpecRejected) => format!("The inbox refused {message}"),
            Some(EventKind::WorkerSilent) => format!("The worker {message} is lost"),
            Some(EventKind::WorkerPaused) => format!("A worker has stepped aside. {message}"),
            _ => message.clone(),
        }
    }
}
