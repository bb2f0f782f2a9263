//! Deciding what the first request shows.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_syntax::Lines;

use super::clues::Clues;
use super::context::add_context;
use super::document::modest_text;
use super::fill::{add_cases, add_code};
use super::investigate::investigate;
use super::map::map;
use super::selection::Selection;
use crate::excerpt::{Excerpt, start_that_fits};
use crate::role::Role;

/// A project with less text than this is shown whole.
const TINY_PROJECT_BYTES: usize = 8192;
const TINY_PROJECT_FILES: usize = 1000;
const GUIDE_BYTES: usize = 1500;
const MAP_BYTES: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    /// One for each file: the guide, the failing tests, and then the code, the likeliest first.
    pub excerpts: Vec<Excerpt>,
    /// What else there is. Empty if every file is shown.
    pub map: String,
}

/// The same project and clues give the same opening.
pub fn opening(project: &Project, clues: &Clues) -> Result<Opening> {
    let all: Vec<&RelPath> = project.paths().collect();
    let map_bytes = MAP_BYTES.min(clues.budget / 8);
    let mut selection = Selection::new(clues.budget - map_bytes);

    if let Some(context) = clues.context {
        let mut paths = all.clone();
        paths.retain(|path| context.matches(path));
        // A guide that the context names is shown like any of its files.
        if let Some(guide) = guide(project, &all, clues.budget)?
            && !context.matches(&guide.path)
        {
            selection.add_excerpt(guide);
        }
        add_context(&mut selection, project, &paths, clues)?;
    } else if let Some(whole) = tiny_project(project, &all, selection.room)? {
        selection = whole;
    } else {
        if let Some(guide) = guide(project, &all, clues.budget)? {
            selection.add_excerpt(guide);
        }
        let findings = investigate(project, &all, clues)?;
        add_cases(&mut selection, &findings);
        add_code(&mut selection, &findings);
    }

    let excerpts = selection.into_excerpts();
    let mut shown: Vec<&RelPath> = excerpts.iter().map(|excerpt| &excerpt.path).collect();
    shown.sort_by_key(|path| Role::of_path(path));
    let map = map(&all, &shown, map_bytes);
    Ok(Opening { excerpts, map })
}

/// All of the text files, if there is little in them and they fit in `room`.
fn tiny_project(project: &Project, paths: &[&RelPath], room: usize) -> Result<Option<Selection>> {
    if paths.len() > TINY_PROJECT_FILES {
        return Ok(None);
    }
    let mut selection = Selection::new(room);
    let mut bytes = 0;
    for path in paths {
        if let Some(text) = modest_text(project, path)? {
            bytes += text.len();
            if bytes >= TINY_PROJECT_BYTES || !selection.add_excerpt(Excerpt::whole(path, &text)) {
                return Ok(None);
            }
        }
    }
    Ok(Some(selection))
}

/// The project's instructions for agents, or their start.
fn guide(project: &Project, paths: &[&RelPath], budget: usize) -> Result<Option<Excerpt>> {
    for name in ["AGENTS.md", "CLAUDE.md"] {
        if let Some(path) = paths.iter().find(|path| path.as_str() == name)
            && let Some(text) = modest_text(project, path)?
        {
            let lines = Lines::new(text);
            let mut start =
                start_that_fits(path, &lines, &lines.all(), GUIDE_BYTES.min(budget / 6));
            if start != lines.all() {
                // The start of a long guide is mostly a preface, so it gets less.
                start = start_that_fits(path, &lines, &start, GUIDE_BYTES / 2);
            }
            if !start.is_empty() {
                return Ok(Some(Excerpt::of_spans(path, &lines, &[start])));
            }
        }
    }
    Ok(None)
}
