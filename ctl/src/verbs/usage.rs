use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{GetUsageRequest, Usage, UsageRow};
use agentloop_report::summary::round_dollars;
use serde_json::json;

use crate::render;

pub async fn run(link: &Link, job: Option<String>, days: u32, as_json: bool) -> Result<()> {
    let mut rows = link
        .admin()
        .get_usage(GetUsageRequest {
            days,
            job_id: job.unwrap_or_default(),
        })
        .await?
        .into_inner()
        .rows;
    if as_json {
        let row = |UsageRow {
                       day,
                       model,
                       calls,
                       usage,
                   }: UsageRow| {
            let Usage {
                tokens,
                cost_usd,
                cost_is_estimate,
            } = usage.unwrap_or_default();
            json!({"day": day, "model": model, "calls": calls, "tokens": tokens, "cost_usd": cost_usd.map(round_dollars), "cost_is_estimate": cost_is_estimate})
        };
        render::json(&rows.into_iter().map(row).collect());
        return Ok(());
    }
    let usage = rows
        .iter()
        .filter_map(|row| row.usage)
        .fold(Usage::FREE, |sum, usage| sum + usage);
    rows.push(UsageRow {
        day: "total".into(),
        model: String::new(),
        calls: rows.iter().map(|row| row.calls).sum(),
        usage: Some(usage),
    });
    let row = |row: UsageRow| {
        let usage = row.usage.unwrap_or_default();
        let tokens = usage.tokens.unwrap_or_default();
        let [input, read, written, output] = [
            tokens.input,
            tokens.cache_read,
            tokens.cache_write,
            tokens.output,
        ]
        .map(|count| count.to_string());
        [
            row.day,
            row.model,
            row.calls.to_string(),
            input,
            read,
            written,
            output,
            usage.to_string(),
        ]
    };
    render::table(
        Some([
            "DAY",
            "MODEL",
            "CALLS",
            "INPUT",
            "CACHE READ",
            "CACHE WRITE",
            "OUTPUT",
            "COST",
        ]),
        rows.into_iter().map(row),
    );
    if usage.cost_is_estimate {
        render::note("~ marks an estimate: a subscription paid, or a reply was lost");
    }
    Ok(())
}
