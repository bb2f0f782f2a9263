//! Making changes to a copy of the project.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use agentloop_admit::Loss;
use agentloop_files::snapshot::Mode;
use agentloop_project::{Content, Project};
use agentloop_rules::PathRules;
use agentloop_spec::RelPath;

use super::change::{Change, Edit, Move};
use super::{indentation, rewrite};
use crate::tools::desk::{ToolError, project_path};

pub struct Editor {
    pub project: Project,
    at_start: Project,
    /// Only these may be replaced whole. Of any other, the model would lose what it has not seen.
    pub known_whole: BTreeSet<RelPath>,
    knows_all: bool,
    written: BTreeSet<RelPath>,
}

/// Ends the sentence, unless it ends in lines of the file.
fn about(path: &RelPath, why: impl std::fmt::Display) -> ToolError {
    let sentence = format!("{path}: {why}");
    ToolError::ForModel(if sentence.ends_with('\n') {
        sentence
    } else {
        sentence + "."
    })
}

impl Editor {
    pub fn new(project: Project, known_whole: BTreeSet<RelPath>, knows_all: bool) -> Self {
        Self {
            at_start: project.clone(),
            project,
            known_whole,
            knows_all,
            written: BTreeSet::new(),
        }
    }

    /// `rules` only serve to say why a file seems to be missing.
    pub fn apply(&mut self, change: &Change, rules: &PathRules) -> Result<(), ToolError> {
        let path = project_path(change.path())?;
        let current = self.project.file(&path)?;
        match (change, current) {
            (Change::Move(moved), _) => self.relocate(&path, moved, rules),
            (Change::Write(write), None) => self.create(path, &write.content),
            (Change::Write(write), Some(current)) => self.overwrite(path, &current, &write.content),
            (Change::Unmarked(write), Some(current)) => {
                self.overwrite_unmarked(path, &current, &write.content)
            }
            (Change::Edit(edit), Some(current)) => self.edit(path, &current, edit),
            (Change::Delete(_), Some(current)) => self.delete(path, current),
            (_, None) => match rules.check_path(&path)? {
                Some(forbidden) => Err(about(&path, forbidden)),
                None if matches!(change, Change::Delete(_)) => Ok(()),
                None => Err(about(&path, "there is no such file")),
            },
        }
    }

    fn put(&mut self, path: RelPath, bytes: &[u8], mode: Mode) {
        self.written.insert(path.clone());
        self.project.set(
            path,
            Some(Content {
                bytes: bytes.into(),
                mode,
            }),
        );
    }

    fn revise(&mut self, path: RelPath, current: &Content, bytes: Vec<u8>) {
        let bytes = indentation::keep(&path, &current.bytes, bytes);
        self.put(path, &bytes, current.mode);
    }

    fn edit(&mut self, path: RelPath, current: &Content, edit: &Edit) -> Result<(), ToolError> {
        match rewrite::replace_part(&current.bytes, edit) {
            Ok(bytes) => self.revise(path, current, bytes),
            Err(_) if self.is_made_already(&path, current, edit)? => {}
            Err(why) => return Err(about(&path, why)),
        }
        Ok(())
    }

    /// A small model may give one change twice: as the whole file, and as an edit.
    fn is_made_already(
        &self,
        path: &RelPath,
        current: &Content,
        edit: &Edit,
    ) -> Result<bool, ToolError> {
        let Some(at_start) = self.at_start.file(path)? else {
            return Ok(false);
        };
        let edited = rewrite::replace_part(&at_start.bytes, edit);
        Ok(edited.is_ok_and(|bytes| bytes == *current.bytes))
    }

    fn create(&mut self, path: RelPath, body: &str) -> Result<(), ToolError> {
        refuse_diff(&path, body)?;
        self.known_whole.insert(path.clone());
        if let Some(moved) = self.deleted_file_that_reads(body)? {
            self.put(path, &moved.bytes, moved.mode);
            return Ok(());
        }
        let mode = match self.project.base.manifest.get(path.as_str()) {
            Some(entry) if entry.mode.is_file() => entry.mode,
            _ => Mode::of_file(body.starts_with("#!/")),
        };
        self.put(path, body.as_bytes(), mode);
        Ok(())
    }

    fn overwrite(&mut self, path: RelPath, current: &Content, body: &str) -> Result<(), ToolError> {
        let is_known = self.knows_all || self.known_whole.contains(&path);
        // Nothing is lost if the new text holds all of the old.
        let keeps_all = current
            .text()
            .is_none_or(|old| body.contains(old.trim_end()));
        if !is_known && !keeps_all {
            return Err(about(&path, Loss::Unseen));
        }
        if !current.text().is_some_and(|old| rewrite::is_diff(&old)) {
            refuse_diff(&path, body)?;
        }
        let bytes =
            rewrite::replace_whole(&current.bytes, body).map_err(|why| about(&path, why))?;
        self.known_whole.insert(path.clone());
        self.revise(path, current, bytes);
        Ok(())
    }

    fn overwrite_unmarked(
        &mut self,
        path: RelPath,
        current: &Content,
        body: &str,
    ) -> Result<(), ToolError> {
        if !current
            .text()
            .is_some_and(|file| rewrite::is_whole_file(body, &file))
        {
            let why = "an <edit> needs <old> ... </old> and then <new> ... </new>. For a whole \
                       file, use <file>";
            return Err(about(&path, why));
        }
        self.overwrite(path, current, body)
    }

    fn delete(&mut self, path: RelPath, current: Content) -> Result<(), ToolError> {
        if self.written.contains(&path) {
            return Err(about(
                &path,
                "the reply both changes it and deletes it. Do one of them",
            ));
        }
        self.project.set(path, None);
        if let Some(copy) = self.new_file_that_reads_like(&current) {
            self.project.set(copy, Some(current));
        }
        Ok(())
    }

    /// Deleting a file and writing its text elsewhere is a move, which keeps its bytes and mode.
    /// This finds the deleted half.
    fn deleted_file_that_reads(&self, body: &str) -> Result<Option<Content>, ToolError> {
        // It may be large, and most replies delete nothing.
        let text = LazyCell::new(|| Content::file(body).text().filter(|text| !text.is_empty()));
        let deleted = self
            .project
            .edits
            .iter()
            .filter(|(_, content)| content.is_none());
        for (path, _) in deleted {
            if let Some(original) = self.project.base.content(path)?
                && text.is_some()
                && original.text() == *text
            {
                return Ok(Some(original));
            }
        }
        Ok(None)
    }

    /// This finds the written half.
    fn new_file_that_reads_like(&self, deleted: &Content) -> Option<RelPath> {
        let text = deleted.text().filter(|text| !text.is_empty())?;
        for (path, content) in &self.project.edits {
            if let Some(content) = content
                && !self.project.base.has(path)
                && content.text().as_ref() == Some(&text)
            {
                return Some(path.clone());
            }
        }
        None
    }

    fn relocate(
        &mut self,
        from: &RelPath,
        moved: &Move,
        rules: &PathRules,
    ) -> Result<(), ToolError> {
        let to = project_path(&moved.to)?;
        let inside = self
            .project
            .paths()
            .filter(|path| path.is_within(from.as_str()));
        let sources: Vec<RelPath> = inside.cloned().collect();
        if sources.is_empty() {
            return Err(match rules.check_path(from)? {
                Some(forbidden) => about(from, forbidden),
                None => about(from, "there is no such file"),
            });
        }
        // All leave before any arrives, since one may take another's place.
        let mut arrivals = Vec::new();
        for source in sources {
            let target = project_path(&format!("{to}{}", &source.as_str()[from.as_str().len()..]))?;
            let was_known = self.known_whole.remove(&source);
            arrivals.push((target, self.project.file(&source)?, was_known));
            self.project.set(source, None);
        }
        for (target, content, was_known) in arrivals {
            if self.project.file(&target)?.is_some() {
                return Err(about(&target, "it exists. Delete it first"));
            }
            if was_known {
                self.known_whole.insert(target.clone());
            } else {
                self.known_whole.remove(&target);
            }
            self.project.set(target, content);
        }
        Ok(())
    }
}

fn refuse_diff(path: &RelPath, body: &str) -> Result<(), ToolError> {
    if rewrite::is_diff(body) && !matches!(path.extension(), "diff" | "patch") {
        let why = "that is a diff. Give the file's content, or edit it with the old and new text";
        return Err(about(path, why));
    }
    Ok(())
}
