//! Reading the memory in a checkpoint, of this release or an earlier one.

use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::{Context, Error, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::memory::Memory;

pub const CHECKPOINT_FORMAT: u32 = 2;
const DAMAGED: &str = "the job's checkpoint is damaged";

/// Format 1 had no transcript, and kept these in its place. Its other fields are as they are now.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FormatOne {
    /// A line for each round.
    attempts: Vec<String>,
    /// Remarks on the latest reply.
    notes: Vec<String>,
    /// Each as a heading and its output.
    failures: Vec<[String; 2]>,
    probe: Vec<[String; 2]>,
    /// Each as a pattern and what it found.
    searches: Vec<[String; 2]>,
    reads: Vec<(RelPath, IgnoredAny)>,
    #[serde(flatten)]
    rest: Memory,
}

/// `project` has the checkpoint's edits.
pub fn read_memory(format: u32, state: &[u8], project: &Project) -> Result<Memory> {
    match format {
        CHECKPOINT_FORMAT => serde_json::from_slice(state).context(DAMAGED),
        1 => Ok(from_format_one(
            serde_json::from_slice(state).context(DAMAGED)?,
            project,
        )),
        _ => Err(Error::failed(
            "the job's checkpoint is from a newer release. Upgrade this worker",
        )),
    }
}

fn from_format_one(old: FormatOne, project: &Project) -> Memory {
    let mut memory = old.rest;
    // It saved edits only with their verdict.
    memory.judged = project.fingerprint();
    for [heading, output] in old.failures {
        memory.failures.push(Printout { heading, output });
    }
    memory.prehistory = old.attempts;
    if !old.reads.is_empty() {
        let paths = old.reads.iter().map(|(path, _)| path);
        memory
            .prehistory
            .push(format!("You read {}.", text::list(paths, 40)));
    }
    for [pattern, found] in old.searches {
        memory
            .prehistory
            .push(format!("You searched for {pattern}:\n{found}"));
    }
    for [heading, output] in old.probe {
        memory
            .prehistory
            .push(format!("You probed {heading}\n{output}"));
    }
    memory.prehistory.extend(old.notes);
    memory
}
