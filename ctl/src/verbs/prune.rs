//! `ctl prune`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::PruneRequest;
use agentloop_text as text;
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct PruneArgs {
    /// Only jobs that ended at least this many days ago
    #[arg(long, value_name = "DAYS", default_value_t = 7.0)]
    older_than: f64,
    /// Only print which
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(link: &Link, args: PruneArgs) -> Result<()> {
    let request = PruneRequest {
        older_than_days: args.older_than,
        dry_run: args.dry_run,
    };
    let job_ids = link.admin().prune(request).await?.into_inner().job_ids;
    for job_id in &job_ids {
        render::line(job_id);
    }
    let done = if args.dry_run { "would free" } else { "freed" };
    let jobs = text::count(job_ids.len(), "job");
    let age = text::count(args.older_than, "day");
    render::note(format!(
        "{done} the workspaces of {jobs} that ended at least {age} ago"
    ));
    Ok(())
}
