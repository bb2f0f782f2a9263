//! What the coordinator is known to have of a job's work, so that a checkpoint sends only the rest.
//!
//! A request that was dropped or failed may have been stored all the same. So a file counts as
//! unknown from the moment that a new content for it is sent until that is confirmed. Otherwise a
//! file that went back to its earlier content would never be sent again.

use agentloop_agent::{CHECKPOINT_FORMAT, Work};
use agentloop_models::Entry;
use agentloop_project::{Edits, edit_to_wire};
use agentloop_proto::v1::{Checkpoint, Progress};
use agentloop_proto::{Context, Result};

#[derive(Default)]
pub struct Saved {
    edits: Edits,
    entries: usize,
}

impl Saved {
    pub fn all_of(work: &Work) -> Self {
        Self {
            edits: work.project.edits.clone(),
            entries: work.transcript.entries().len(),
        }
    }

    pub fn lacks_a_reply_of(&self, work: &Work) -> bool {
        let unsaved = &work.transcript.entries()[self.entries..];
        unsaved.iter().any(|entry| matches!(entry, Entry::Reply(_)))
    }

    /// Once it is stored, replace `self` with [`Self::all_of`].
    pub fn next_checkpoint(&mut self, work: &Work, progress: Progress) -> Result<Checkpoint> {
        let edits = &work.project.edits;
        self.edits
            .retain(|path, content| edits.get(path) == Some(content));
        let unsaved = edits
            .iter()
            .filter(|(path, _)| !self.edits.contains_key(*path));

        let mut transcript = Vec::new();
        for entry in &work.transcript.entries()[self.entries..] {
            transcript.push(serde_json::to_string(entry).context("cannot save the conversation")?);
        }
        Ok(Checkpoint {
            format: CHECKPOINT_FORMAT,
            state: serde_json::to_vec(&work.memory).context("cannot save the agent's memory")?,
            progress: Some(progress),
            edits: unsaved
                .map(|(path, content)| edit_to_wire(path, content.as_ref()))
                .collect(),
            transcript,
            transcript_start: self.entries as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use agentloop_project::{Content, Project};
    use agentloop_spec::RelPath;

    use super::*;

    fn write(work: &mut Work, path: &str, text: &str) {
        work.project
            .set(RelPath::portable(path).unwrap(), Some(Content::file(text)));
        work.transcript.push(Entry::Note(text.into()));
    }

    fn sent(saved: &mut Saved, work: &Work) -> String {
        let checkpoint = saved.next_checkpoint(work, Progress::default()).unwrap();
        let paths: Vec<_> = checkpoint.edits.into_iter().map(|edit| edit.path).collect();
        format!(
            "{paths:?}, {} from {}",
            checkpoint.transcript.len(),
            checkpoint.transcript_start
        )
    }

    #[test]
    fn only_what_is_new_or_in_doubt_is_sent() {
        let mut work = Work {
            project: Project::in_memory([]).unwrap(),
            memory: Default::default(),
            transcript: Default::default(),
        };
        write(&mut work, "a", "one");
        write(&mut work, "b", "one");
        let mut saved = Saved::all_of(&work);
        assert_eq!(sent(&mut saved, &work), "[], 0 from 2");

        write(&mut work, "a", "two");
        assert_eq!(sent(&mut saved, &work), "[\"a\"], 1 from 2");
        // That one was never confirmed.
        write(&mut work, "a", "one");
        assert_eq!(sent(&mut saved, &work), "[\"a\"], 2 from 2");
    }
}
