use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListWorkersRequest, Worker};
use agentloop_text as text;

use crate::render;

pub async fn run(link: &Link, json: bool) -> Result<()> {
    let workers = link
        .admin()
        .list_workers(ListWorkersRequest {})
        .await?
        .into_inner()
        .workers;
    let row = |worker: Worker| {
        let doing = if worker.state == "paused" {
            render::cell(&worker.reason, 100)
        } else {
            text::list(&worker.jobs, 3)
        };
        let Worker {
            worker_id,
            name,
            state,
            os,
            labels,
            isolation,
            slots,
            last_seen,
            ..
        } = worker;
        [
            worker_id,
            render::cell(&name, 40),
            state,
            os,
            isolation,
            slots.to_string(),
            labels.join(","),
            render::local_time(&last_seen),
            doing,
        ]
    };
    match workers.is_empty() {
        _ if json => render::json(&serde_json::json!(workers)),
        true => render::note("no worker has connected yet"),
        false => render::table(
            Some([
                "ID",
                "NAME",
                "STATE",
                "OS",
                "ISOLATION",
                "SLOTS",
                "LABELS",
                "SEEN",
                "JOBS OR REASON",
            ]),
            workers.into_iter().map(row),
        ),
    }
    Ok(())
}
