//! The coordinator under load, through gRPC.

use std::time::{Duration, Instant};

use agentloop_proto::v1::ListJobsRequest;
use agentloop_tests::scaled;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::measure::{mib, ms_since, open_files, percentile};
use crate::service::{Service, Worker, submit};

const IN_FLIGHT: usize = 50;

/// Returns the jobs a second.
pub async fn run_jobs(service: &Service, worker: &Worker, count: usize) -> f64 {
    let start = Instant::now();
    let mut slots = JoinSet::new();
    for _ in 0..IN_FLIGHT {
        let owner = service.owner.clone();
        let worker = worker.clone();
        slots.spawn(async move {
            for _ in 0..count / IN_FLIGHT {
                submit(&owner).await;
                let token = worker.acquire().await;
                worker.finish(&token).await;
            }
        });
    }
    slots.join_all().await;
    // A list waits until its jobs have their result files, which is a part of the work.
    let listing = ListJobsRequest::default();
    service.owner.jobs().list_jobs(listing).await.unwrap();
    (count as f64 / start.elapsed().as_secs_f64()).round()
}

#[tokio::main(flavor = "current_thread")]
pub async fn queue() -> Value {
    let service = Service::start("coordinator");
    let worker = service.join(0).await;
    let mut starts = Vec::new();
    for _ in 0..200 {
        let after_a_rest = async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let start = Instant::now();
            submit(&service.owner).await;
            start
        };
        let (token, start) = tokio::join!(worker.acquire(), after_a_rest);
        starts.push(ms_since(start));
        worker.finish(&token).await;
    }
    json!({
        "jobs_per_second": run_jobs(&service, &worker, 2000).await,
        "start_p50_ms": percentile(&mut starts, 50),
        "start_p99_ms": percentile(&mut starts, 99),
    })
}

#[tokio::main(flavor = "current_thread")]
pub async fn soak() -> Value {
    let service = Service::start("coordinator");
    let worker = service.join(0).await;
    let mut steps = Vec::new();
    for _ in 0..5 {
        let rate = run_jobs(&service, &worker, 4000).await;
        let mib = mib(&service.process, "VmRSS");
        let open_files = open_files(&service.process);
        steps.push(json!({"jobs_per_second": rate, "mib": mib, "open_files": open_files}));
    }
    steps.into()
}

/// How one worker's heartbeats went.
struct Heartbeats {
    waits: Vec<f64>,
    is_lost: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn fleet() -> Value {
    let service = Service::start("coordinator");
    let mut workers = JoinSet::new();
    let seconds = scaled(30, 600);
    let end = std::sync::Arc::new(std::sync::OnceLock::new());
    for number in 0..1000 {
        submit(&service.owner).await;
        let worker = service.join(number).await;
        let end = end.clone();
        let token = worker.acquire().await;
        workers.spawn(async move {
            let mut waits = Vec::new();
            let mut is_lost = false;
            while end.get().is_none_or(|end| Instant::now() < *end) {
                let start = Instant::now();
                let reply = worker.heartbeat(&token).await;
                waits.push(ms_since(start));
                is_lost |= !reply.lost_lease_tokens.is_empty();
                tokio::time::sleep(Duration::from_secs_f64(reply.interval_seconds)).await;
            }
            Heartbeats { waits, is_lost }
        });
    }
    end.set(Instant::now() + Duration::from_secs(seconds as u64))
        .unwrap();
    let mut waits = Vec::new();
    let mut leases_lost = 0;
    for heartbeats in workers.join_all().await {
        waits.extend(heartbeats.waits);
        leases_lost += usize::from(heartbeats.is_lost);
    }
    json!({
        "seconds": seconds,
        "leases_lost": leases_lost,
        "heartbeat_p99_ms": percentile(&mut waits, 99),
        "peak_mib": mib(&service.process, "VmHWM"),
    })
}
