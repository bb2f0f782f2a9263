//! The task of each channel: it follows the log, and moves its stored place only past what the
//! channel has taken or will never take.

use std::time::Duration;

use agentloop_proto::{Backoff, EventKind, Result};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::exposure::WebUrl;
use crate::notify::channel::Channel;
use crate::notify::notice::Notice;
use crate::notify::undelivered::{Retry, Undelivered};
use crate::problems::Problems;
use crate::queue::publishing::Publishing;
use crate::store::database::Database;
use crate::store::events::EVENTS_PER_PAGE;
use crate::store::facts::Fact;

const BACKOFF: Backoff = Backoff::seconds(1, 300);
/// Under load, one look at the log covers many commits.
const GAP_BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Feeds {
    tasks: JoinSet<()>,
    closing: CancellationToken,
}

impl Feeds {
    pub async fn add(
        &mut self,
        channel: Channel,
        page: WebUrl,
        database: Database,
        publishing: Publishing,
        problems: Problems,
    ) -> Result<()> {
        let place = starting_place(&database, &channel).await?;
        let feed = Feed {
            channel,
            page,
            database,
            publishing,
            problems,
            place,
        };
        self.tasks.spawn(feed.run(self.closing.clone()));
        Ok(())
    }

    /// Gives what is pending a moment to go out. The rest goes at the next start.
    pub async fn finish(self) {
        self.closing.cancel();
        if timeout(TIME_TO_FINISH, self.tasks.join_all())
            .await
            .is_err()
        {
            tracing::warn!("some notifications wait for the next start");
        }
    }
}

/// A new channel starts now, and not with all of history.
async fn starting_place(database: &Database, channel: &Channel) -> Result<i64> {
    let fact = Fact::Notified(&channel.fingerprint());
    let mut db = database.write().await?;
    if let Some(place) = db.fact(fact).await? {
        return Ok(place);
    }
    let place = db.last_event_sequence().await?;
    db.set_fact(fact, &place).await?;
    db.commit().await?;
    Ok(place)
}

struct Feed {
    channel: Channel,
    page: WebUrl,
    database: Database,
    publishing: Publishing,
    problems: Problems,
    /// The last event that has been dealt with.
    place: i64,
}

enum Step {
    /// There may be more to send after this pause.
    Advanced(Duration),
    CaughtUp,
    Failed(Retry),
}

impl Feed {
    async fn run(mut self, closing: CancellationToken) {
        let mut commits = self.database.commits();
        let mut failures = 0;
        loop {
            commits.mark_unchanged();
            // Read before the log, so that a last look follows the last event.
            let is_closing = closing.is_cancelled();
            let step = self.send_next().await.unwrap_or_else(|error| {
                self.problems.report(&error);
                Step::Failed(Retry::Later)
            });
            match step {
                Step::Advanced(pause) => {
                    failures = 0;
                    sleep(pause).await;
                }
                _ if is_closing => return,
                Step::CaughtUp => {
                    closing.run_until_cancelled(next_commit(&mut commits)).await;
                }
                Step::Failed(retry) => {
                    failures += 1;
                    let wait = match retry {
                        Retry::After(asked) => asked,
                        _ => BACKOFF.after(failures),
                    };
                    if closing.run_until_cancelled(sleep(wait)).await.is_none() {
                        return;
                    }
                }
            }
        }
    }

    async fn send_next(&mut self) -> Result<Step> {
        let events = self
            .database
            .read()
            .await?
            .notable_events_after(self.place)
            .await?;
        let is_full_page = events.len() == EVENTS_PER_PAGE;
        let end_of_page = events.last().map_or(self.place, |event| event.sequence);
        let notices: Vec<_> = events
            .into_iter()
            .filter_map(|event| Notice::of(event, &self.page))
            .filter(|notice| self.channel.wants(notice.topic))
            .take(self.channel.batch_size())
            .collect();
        let Some(newest) = notices.last() else {
            self.place = end_of_page;
            if is_full_page {
                return Ok(Step::Advanced(Duration::ZERO));
            }
            return Ok(Step::CaughtUp);
        };
        // Whoever hears that a job is done may look for its branch at once.
        if notices.iter().any(Notice::tells_of_an_end) {
            self.publishing.wait_for_pass().await?;
        }

        let failure = self.channel.send(&notices).await.err();
        let step = match &failure {
            Some(failure) if failure.retry != Retry::Never => Step::Failed(failure.retry),
            _ => {
                self.place = newest.event.sequence;
                Step::Advanced(self.channel.gap())
            }
        };
        // The place in memory has moved all the same, so that a full disk repeats no message.
        if let Err(error) = self.record(failure).await {
            self.problems.report(&error);
        }
        Ok(step)
    }

    async fn record(&self, failure: Option<Undelivered>) -> Result<()> {
        let name = self.channel.name();
        let mut db = self.database.write().await?;
        if let Some(Undelivered { why, retry, .. }) = failure {
            tracing::warn!(channel = name, why, ?retry, "a notification did not go");
            db.log_once(None, EventKind::NotifyFailed, &format!("{name}: {why}"))
                .await?;
        } else {
            tracing::debug!(channel = name, up_to = self.place, "sent a notification");
        }
        db.set_fact(Fact::Notified(&self.channel.fingerprint()), &self.place)
            .await?;
        db.commit().await
    }
}

async fn next_commit(commits: &mut watch::Receiver<()>) {
    sleep(GAP_BETWEEN_LOOKS).await;
    commits
        .changed()
        .await
        .expect("the feed's own database keeps the sender alive");
}
