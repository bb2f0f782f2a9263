//! From what a lease brings to the work that an agent goes on with.

use agentloop_agent::{Earlier, Memory, Work, read_memory};
use agentloop_models::{Entry, Transcript};
use agentloop_project::{Base, Project, edit_from_wire};
use agentloop_proto::v1::{Checkpoint, Inheritance};
use agentloop_proto::{Context, Result};

/// A job that has not started has a checkpoint of format 0, with at most some edits in it.
pub fn work(base: &Base, checkpoint: Checkpoint) -> Result<Work> {
    let mut project = Project::new(base.clone());
    for edit in checkpoint.edits.iter().cloned() {
        let (path, content) = edit_from_wire(edit)?;
        project.edits.insert(path, content);
    }
    Ok(Work {
        memory: memory(&checkpoint, &project)?,
        transcript: Transcript::new(entries(&checkpoint)?),
        project,
    })
}

pub fn earlier(inheritance: &Inheritance, project: &Project) -> Result<Earlier> {
    let checkpoint = inheritance.earlier.clone().unwrap_or_default();
    Ok(Earlier {
        relation: inheritance.relation(),
        outcome: inheritance.outcome(),
        memory: memory(&checkpoint, project)?,
        entries: entries(&checkpoint)?,
        message: checkpoint.progress.unwrap_or_default().message,
    })
}

fn memory(checkpoint: &Checkpoint, project: &Project) -> Result<Memory> {
    match checkpoint.format {
        0 => Ok(Memory::default()),
        format => read_memory(format, &checkpoint.state, project),
    }
}

fn entries(checkpoint: &Checkpoint) -> Result<Vec<Entry>> {
    let entries = checkpoint.transcript.iter();
    entries
        .map(|entry| serde_json::from_str(entry).context("the job's conversation is damaged"))
        .collect()
}
