//! `ctl compare`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListRunsRequest, TrialResult};
use agentloop_report::benchmark::{Comparison, CostUnit};
use clap::{Args, value_parser};
use serde_json::json;

use crate::render;

#[derive(Args)]
pub struct CompareArgs {
    #[arg(value_parser = value_parser!(u32).range(1..))]
    first: u32,
    #[arg(value_parser = value_parser!(u32).range(1..))]
    second: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(link: &Link, args: CompareArgs) -> Result<()> {
    let first = trials_of(link, args.first).await?;
    let second = trials_of(link, args.second).await?;
    let comparison = Comparison::of(&first, &second);
    if args.json {
        render::json(&json!(comparison));
        return Ok(());
    }
    let decimals = match comparison.cost_unit {
        CostUnit::Dollars => 4,
        CostUnit::Tokens => 0,
    };
    let mut rows = Vec::new();
    for (goal, [before, after]) in &comparison.goals {
        rows.push([
            goal.clone(),
            format!("{} of {}", before.right, before.jobs),
            format!("{} of {}", after.right, after.jobs),
            format!("{:.decimals$} -> {:.decimals$}", before.cost, after.cost),
        ]);
    }
    let header = [
        "GOAL",
        &format!("RUN {}", args.first),
        &format!("RUN {}", args.second),
        &format!("{} a job", comparison.cost_unit).to_uppercase(),
    ];
    render::table(Some(header), rows);
    render::line(comparison.to_string());
    Ok(())
}

async fn trials_of(link: &Link, run_id: u32) -> Result<Vec<TrialResult>> {
    let reply = link.lab().list_runs(ListRunsRequest { run_id }).await?;
    Ok(reply.into_inner().runs.pop().unwrap_or_default().trials)
}
