//! `ctl workers`.

use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListWorkersRequest, Worker};
use agentloop_proto::{Result, WorkerState};
use agentloop_text as text;
use clap::Args;
use serde_json::json;

use crate::render;

#[derive(Args)]
pub struct WorkersArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const HEADER: [&str; 9] = [
    "ID",
    "NAME",
    "STATE",
    "OS",
    "ISOLATION",
    "SLOTS",
    "LABELS",
    "SEEN",
    "JOBS OR REASON",
];

pub async fn run(link: &Link, args: WorkersArgs) -> Result<()> {
    let reply = link.admin().list_workers(ListWorkersRequest {}).await?;
    let workers = reply.into_inner().workers;
    if args.json {
        render::json(&json!(workers));
    } else if workers.is_empty() {
        render::note("no worker has connected yet");
    } else {
        render::table(Some(HEADER), workers.into_iter().map(row));
    }
    Ok(())
}

fn row(worker: Worker) -> [String; 9] {
    let doing = if worker.known_state() == Some(WorkerState::Paused) {
        render::cell(&worker.reason, 100)
    } else {
        text::list(&worker.jobs, 3)
    };
    [
        worker.worker_id,
        render::cell(&worker.name, 40),
        worker.state,
        worker.os,
        worker.isolation,
        worker.slots.to_string(),
        worker.labels.join(","),
        render::local_time(&worker.last_seen),
        doing,
    ]
}
