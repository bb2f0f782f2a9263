//! `ctl usage`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{GetUsageRequest, Usage, UsageRow};
use agentloop_report::summary::round_dollars;
use clap::{Args, value_parser};
use serde_json::{Value, json};

use crate::render;

#[derive(Args)]
pub struct UsageArgs {
    /// Only this job's
    job: Option<String>,
    /// How many days, today included
    #[arg(long, value_name = "N", default_value_t = 30)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    days: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const HEADER: [&str; 8] = [
    "DAY",
    "MODEL",
    "CALLS",
    "INPUT",
    "CACHE READ",
    "CACHE WRITE",
    "OUTPUT",
    "COST",
];

pub async fn run(link: &Link, args: UsageArgs) -> Result<()> {
    let request = GetUsageRequest {
        days: args.days,
        job_id: args.job.unwrap_or_default(),
    };
    let rows = link.admin().get_usage(request).await?.into_inner().rows;
    if args.json {
        render::json(&rows.iter().map(as_json).collect());
        return Ok(());
    }
    let mut usage = Usage::FREE;
    for row in &rows {
        usage = usage + row.usage.unwrap_or(Usage::FREE);
    }
    let total = UsageRow {
        day: "total".into(),
        model: String::new(),
        calls: rows.iter().map(|row| row.calls).sum(),
        usage: Some(usage),
    };
    render::table(Some(HEADER), rows.into_iter().chain([total]).map(cells));
    if usage.cost_is_estimate {
        render::note("~ marks an estimate: a subscription paid, or a reply was lost");
    }
    Ok(())
}

fn as_json(row: &UsageRow) -> Value {
    let usage = row.usage.unwrap_or_default();
    json!({
        "day": row.day,
        "model": row.model,
        "calls": row.calls,
        "tokens": usage.tokens,
        "cost_usd": usage.cost_usd.map(round_dollars),
        "cost_is_estimate": usage.cost_is_estimate,
    })
}

fn cells(row: UsageRow) -> [String; 8] {
    let usage = row.usage.unwrap_or_default();
    let tokens = usage.tokens.unwrap_or_default();
    [
        row.day,
        row.model,
        row.calls.to_string(),
        tokens.input.to_string(),
        tokens.cache_read.to_string(),
        tokens.cache_write.to_string(),
        tokens.output.to_string(),
        usage.to_string(),
    ]
}
