//! Holding a model's changes to "nothing is lost". They are judged by their result, so one change
//! may be made in several steps. If anything is lost they are all taken back, since code may have
//! moved between the files.

use std::collections::BTreeSet;

use agentloop_admit::{Author, Loss, Objection, losses};
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_workspace::Draft;

use crate::editing::change::Change;
use crate::tools::desk::Desk;

/// How things stood before some changes.
pub struct Start {
    draft: Draft,
    known_whole: BTreeSet<RelPath>,
}

impl Start {
    pub fn of(desk: &Desk) -> Self {
        Self {
            draft: desk.work.draft(),
            known_whole: desk.work.memory.known_whole.clone(),
        }
    }

    /// What these changes, which led to `after`, have lost.
    pub fn lost_by_changes(
        &self,
        desk: &Desk,
        changes: &[&Change],
        after: &Project,
    ) -> Result<Vec<Objection>> {
        let mut replaced = BTreeSet::new();
        for change in changes {
            let target = match change {
                Change::Write(write) | Change::Unmarked(write) => &write.path,
                Change::Move(moved) => &moved.to,
                Change::Edit(_) | Change::Delete(_) => continue,
            };
            // A bad path has been refused already.
            replaced.extend(RelPath::portable(target).ok());
        }
        let author = Author {
            has_seen: &|path| !replaced.contains(path) || self.has_seen(desk, path),
            writes_whole_files: true,
            vouches_for_syntax: desk.vouches_for_syntax,
        };
        losses(&self.draft.project, after, &author)
    }

    pub fn lost_by_command(&self, desk: &Desk, after: &Project) -> Result<Vec<Objection>> {
        let author = Author {
            has_seen: &|path| self.has_seen(desk, path),
            writes_whole_files: false,
            vouches_for_syntax: desk.vouches_for_syntax,
        };
        losses(&self.draft.project, after, &author)
    }

    fn has_seen(&self, desk: &Desk, path: &RelPath) -> bool {
        desk.is_from_elsewhere || self.known_whole.contains(path) && !desk.just_read.contains(path)
    }

    /// An unseen file that was deleted earlier, to be written anew, comes back too.
    pub fn go_back(&self, desk: &mut Desk, lost: &[Objection]) {
        desk.work.adopt(self.draft.clone());
        desk.work.memory.known_whole = self.known_whole.clone();
        let edits = &mut desk.work.project.edits;
        for objection in lost {
            if let Objection::Loses(path, Loss::Unseen) = objection
                && matches!(edits.get(path), Some(None))
            {
                edits.remove(path);
            }
        }
    }
}

pub fn reasons(lost: &[Objection]) -> String {
    let sentences: Vec<String> = lost.iter().take(8).map(|why| format!("{why}.")).collect();
    sentences.join("\n")
}
