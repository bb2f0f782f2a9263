//! Sending a job's log lines in the background.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::LeaseToken;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Event, LogEventsRequest};
use agentloop_secrets::Secrets;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

/// Lines are gathered for this long, so that a quick job needs few writes.
const GATHER_FOR: Duration = Duration::from_millis(80);
/// The coordinator takes no more from one request.
const MAX_BATCH: usize = 1000;
const MAX_BATCH_BYTES: usize = 8 << 20;

pub struct Events {
    sender: mpsc::UnboundedSender<Queued>,
    secrets: RefCell<Arc<Secrets>>,
}

enum Queued {
    Event(Event),
    /// Dropped once all before it has been sent.
    Flush(oneshot::Sender<()>),
}

impl Events {
    pub fn start(link: Link, token: LeaseToken) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(send_all(link, token, queue));
        Self {
            sender,
            secrets: RefCell::default(),
        }
    }

    /// Call it once the job's files have been read. Until then only the rules find secrets.
    pub fn hide(&self, secrets: Arc<Secrets>) {
        self.secrets.replace(secrets);
    }

    pub fn add(&self, mut event: Event) {
        let secrets = self.secrets.borrow();
        event.message = secrets.hide(&event.message);
        event.detail = secrets.hide(&event.detail);
        event.whole = secrets.hide(&event.whole);
        self.queue(Queued::Event(event));
    }

    /// Call it before the coordinator logs something that must come after the lines so far.
    pub async fn flush(&self) {
        let (signal, flushed) = oneshot::channel();
        self.queue(Queued::Flush(signal));
        if timeout(Link::BRIEFLY, flushed).await.is_err() {
            tracing::debug!("going on before the job's log has been sent");
        }
    }

    fn queue(&self, item: Queued) {
        if self.sender.send(item).is_err() {
            tracing::debug!("the job's log has closed, as the worker is stopping");
        }
    }
}

async fn send_all(link: Link, token: LeaseToken, mut queue: mpsc::UnboundedReceiver<Queued>) {
    let mut batch = 0;
    while let Some(first) = queue.recv().await {
        let (events, flush) = gather(first, &mut queue).await;
        if !events.is_empty() {
            batch += 1;
            let request = LogEventsRequest {
                lease_token: token.to_string(),
                events,
                batch,
            };
            let send = || async { link.work().log_events(request.clone()).await };
            // The log is for people; the job does not depend on it.
            if let Err(error) = link.persist(Duration::from_secs(30), send).await {
                tracing::warn!(%error, "some lines of a job's log are lost");
            }
        }
        drop(flush);
    }
}

async fn gather(
    first: Queued,
    queue: &mut mpsc::UnboundedReceiver<Queued>,
) -> (Vec<Event>, Option<oneshot::Sender<()>>) {
    let deadline = Instant::now() + GATHER_FOR;
    let mut events = Vec::new();
    let mut bytes = 0;
    let mut next = first;
    loop {
        match next {
            Queued::Event(event) => {
                bytes += event.whole.len();
                events.push(event);
            }
            Queued::Flush(signal) => return (events, Some(signal)),
        }
        if events.len() == MAX_BATCH || bytes > MAX_BATCH_BYTES {
            return (events, None);
        }
        match timeout_at(deadline, queue.recv()).await {
            Ok(Some(item)) => next = item,
            Ok(None) | Err(_) => return (events, None),
        }
    }
}
