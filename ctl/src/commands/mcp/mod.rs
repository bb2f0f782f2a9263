//! `agentloop mcp`: the queue as tools for another agent.

mod queue;
mod tools;

use std::path::PathBuf;

use agentloop_proto::{Context, Result};
use clap::Args;
use rmcp::ServiceExt;

use self::queue::Queue;
use self::tools::Tools;
use crate::place::Place;
use crate::settings::Settings;

#[derive(Args)]
pub struct McpArgs {
    #[command(flatten)]
    pub place: Place,
    /// The spec that gives each job all but its goal [default: the repository's agentloop.json]
    spec: Option<PathBuf>,
}

pub async fn run(args: McpArgs, settings: &Settings) -> Result<()> {
    // A bad option is told now. All else is the error of a call, which the agent can pass on.
    args.place.target(settings, true)?;
    let tools = Tools(Queue {
        place: args.place,
        settings: settings.clone(),
        spec: args.spec,
    });
    let serving = tools.serve(rmcp::transport::stdio()).await;
    serving
        .context("no MCP client spoke on stdin")?
        .waiting()
        .await?;
    Ok(())
}
