//! `ctl runs`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListRunsRequest, Run};
use agentloop_report::benchmark::Score;
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct RunsArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(link: &Link, args: RunsArgs) -> Result<()> {
    let reply = link.lab().list_runs(ListRunsRequest::default()).await?;
    let runs = reply.into_inner().runs;
    if args.json {
        render::json(&runs.iter().map(render::run_as_json).collect());
    } else {
        let header = ["RUN", "STARTED", "STRATEGY", "PASSED", "ENDED", "WHAT"];
        render::table(Some(header), runs.iter().map(row));
    }
    Ok(())
}

fn row(run: &Run) -> [String; 6] {
    let score = Score::of(&run.trials);
    [
        run.run_id.to_string(),
        render::local_time(&run.started_at),
        run.strategy.to_string(),
        format!("{} of {}", score.passed, score.total),
        format!("{} of {}", score.total + score.unsolvable_total, run.size),
        run.label.clone(),
    ]
}
