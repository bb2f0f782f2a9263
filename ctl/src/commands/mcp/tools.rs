//! The tools as an agent sees them. The doc comments are what it reads.
//!
//! The agent chooses goals, and never checks or limits. It cannot answer a question, publish or
//! discard, because those are for people.

use agentloop_proto::Result;
use agentloop_secrets::masked;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::commands::mcp::queue::Queue;

pub struct Tools(pub Queue);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewJob {
    /// What must be true afterwards. The job sees the repository but not this conversation, so
    /// say all that it needs.
    goal: String,
    /// Start from the checkout as it stands, in place of the last commit.
    #[serde(default)]
    uncommitted: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneJob {
    /// The job's id, or any unique start of it.
    job: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Revision {
    /// The id of a job that has ended.
    job: String,
    /// What is to be different, or a hint for a job that did not pass.
    text: String,
}

/// The text of a result, or of an error that the agent is shown.
type Answer = Result<String, String>;

#[tool_router]
impl Tools {
    /// Queue a coding job on this repository, and get its id at once. Later, a model edits a
    /// private copy until the project's checks pass, and the result is a git branch. Each call
    /// makes a job, which costs money. Do not wait for it.
    #[tool(annotations(destructive_hint = false))]
    async fn submit(&self, Parameters(new): Parameters<NewJob>) -> Answer {
        answer(self.0.submit(&new.goal, new.uncommitted).await)
    }

    /// Queue a job that goes on from an ended one's edits, and get its id at once. It adds a commit
    /// to the same branch, and costs money.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn revise(&self, Parameters(revision): Parameters<Revision>) -> Answer {
        answer(self.0.revise(revision.job, revision.text).await)
    }

    /// List the latest 50 jobs, newest first, with their status and goal.
    #[tool(annotations(read_only_hint = true))]
    async fn list(&self) -> Answer {
        answer(self.0.list().await)
    }

    /// Show where a job stands: its outcome, checks, branch, cost and questions. Only a person can
    /// answer a question, with `agentloop ctl answer`.
    #[tool(annotations(read_only_hint = true))]
    async fn show(&self, Parameters(one): Parameters<OneJob>) -> Answer {
        answer(self.0.show(&one.job).await)
    }

    /// Read what a job has changed so far, as a patch with secrets masked.
    #[tool(annotations(read_only_hint = true))]
    async fn diff(&self, Parameters(one): Parameters<OneJob>) -> Answer {
        answer(self.0.diff(&one.job).await.map(Value::String))
    }
}

#[tool_handler(
    name = "agentloop",
    instructions = "AgentLoop's queue runs coding jobs unattended, against the project's own \
                    checks. Hand it work that can wait, such as for the night."
)]
impl ServerHandler for Tools {}

fn answer(result: Result<Value>) -> Answer {
    let mut value = result.map_err(|error| masked(&error.message))?;
    mask(&mut value);
    Ok(match value {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

/// Whatever is returned reaches a model.
fn mask(value: &mut Value) {
    match value {
        Value::String(text) => *text = masked(text),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => {}
    }
}
