//! A worker's wait for a job.

use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::v1::{AcquireLeaseRequest, AcquireLeaseResponse, Lease};
use agentloop_proto::{LeaseToken, Result};
use tokio::time::{Instant, sleep_until};

use crate::inbox::taker::Inbox;
use crate::needs::Offer;
use crate::parts::Parts;
use crate::queue::access::Caller;
use crate::queue::leases::{Applicant, Search};

/// Also how late a job may start after the daily caps reset.
const LONG_POLL: Duration = Duration::from_secs(10);
/// How often the inbox is looked at for a worker that stops once there is nothing to do.
const IDLE_POLL: Duration = Duration::from_millis(100);

pub async fn acquire_lease(
    parts: &Arc<Parts>,
    caller: &Caller,
    request: AcquireLeaseRequest,
) -> Result<AcquireLeaseResponse> {
    let token = LeaseToken::try_from(request.lease_token)?;
    let id = caller.worker_id();
    let info = parts.workers.admit(&id, request.worker).await?;
    let room = parts.leases.waiting_room(&Offer::of(&info));
    let only_run = match request.only_run {
        0 => None,
        run_id => Some(run_id),
    };
    let applicant = Arc::new(Applicant {
        id,
        info,
        token,
        only_run,
    });
    let deadline = Instant::now() + LONG_POLL;
    loop {
        parts.access.confirm(caller)?;
        // Read first: a file that leaves the inbox after this is in the queue by the time it does.
        let expects_no_file = request.report_idle
            && (only_run.is_some() || parts.inbox.as_ref().is_none_or(Inbox::is_empty));
        if request.report_idle {
            // A job that has just passed may have others waiting for it.
            parts.views.publishing.wait_for_pass().await?;
        }
        // Spawned, so that a caller who leaves cannot stop it between a commit and what follows.
        let attempt = tokio::spawn(try_lease(parts.clone(), applicant.clone())).await?;
        let mut next_look = deadline;
        let mut is_out_of_work = expects_no_file;
        match attempt? {
            Search::Found(lease) => {
                // There may be another job for the next worker of this kind.
                room.notify_one();
                return Ok(AcquireLeaseResponse {
                    lease: Some(lease),
                    idle: false,
                });
            }
            Search::Later(wait) => {
                next_look = next_look.min(Instant::now() + wait);
                is_out_of_work = false;
            }
            Search::Nothing => {}
        }
        let idle = request.report_idle && (is_out_of_work || parts.leases.is_draining());
        if idle || Instant::now() >= deadline {
            return Ok(AcquireLeaseResponse { lease: None, idle });
        }
        if request.report_idle {
            next_look = Instant::now() + IDLE_POLL;
        }
        tokio::select! {
            () = room.notified() => {}
            () = sleep_until(next_look) => {}
        }
    }
}

async fn try_lease(parts: Arc<Parts>, applicant: Arc<Applicant>) -> Result<Search<Lease>> {
    loop {
        let found = match parts.leases.find(&applicant).await? {
            Search::Found(found) => found,
            Search::Later(wait) => return Ok(Search::Later(wait)),
            Search::Nothing => return Ok(Search::Nothing),
        };
        let lessons = parts.lessons.choose_for(&found).await?;
        if let Some(lease) = parts.leases.grant(&applicant, found, lessons).await? {
            return Ok(Search::Found(lease));
        }
    }
}
