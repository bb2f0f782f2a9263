//! Each call is one fresh request. What stays the same from call to call comes first, so that providers' caches hit.

mod definitions;
mod excerpt;
pub mod output;
mod references;
mod relevance;
mod sections;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

use agentloop_proto::Result;
use agentloop_proto::v1::{Question, Strategy};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use excerpt::Excerpt;
#[cfg(test)]
pub use excerpt::file_block;
pub use sections::describe_change;
use selection::Selection;

use crate::edits::Document;
use crate::engine::Memory;
use agentloop_project::{Content, Project};

/// Each step halves the budgets.
pub const MAX_SHRINK: u32 = 6;
/// Above this size, the opening files stay as they first were, because their place in the cache is worth more than
/// the repetition costs.
const WORTH_CACHING_BYTES: usize = 16_000;
const CHANGED_BYTES: usize = 80_000;
const READ_BYTES: usize = 80_000;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    /// Each part ends a prefix worth caching.
    pub stable: Vec<String>,
    pub latest: String,
    pub seen_in_part: BTreeSet<RelPath>,
}

impl Prompt {
    pub fn system(&self) -> String {
        self.stable.concat()
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}", self.system(), self.latest)
    }
}

/// What all prompts of a job share.
pub struct Prompter<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
    strategy: &'a Strategy,
    /// The failing output before any edit.
    base_output: String,
    selection: Option<(u32, Selection)>,
}

/// A file that the model asked for, with its content as it is now.
pub type Read = (RelPath, Content);

impl<'a> Prompter<'a> {
    pub fn new(
        spec: &'a Spec,
        rules: &'a PathRules,
        strategy: &'a Strategy,
        base_output: &str,
    ) -> Self {
        Self {
            spec,
            rules,
            strategy,
            base_output: output::condense(base_output, 30_000),
            selection: None,
        }
    }

    fn selection(&mut self, project: &Project, shrink: u32) -> Result<&Selection> {
        let known = self.selection.take().filter(|(level, _)| *level == shrink);
        let choose = || {
            selection::select(
                &Project::new(project.base.clone()),
                self.spec,
                self.rules,
                &self.base_output,
                self.strategy.context_bytes,
                shrink,
            )
        };
        let selection = known.map_or_else(choose, |(_, selection)| Ok(selection))?;
        Ok(&self.selection.insert((shrink, selection)).1)
    }

    pub fn for_worker(
        &mut self,
        project: &Project,
        reads: &[Read],
        memory: &Memory,
        questions: &[Question],
    ) -> Result<Prompt> {
        let task = sections::task(self.spec, self.strategy);
        let shrink = memory.shrink;
        let selection = self.selection(project, shrink)?;
        let keeps_originals = selection
            .excerpts
            .iter()
            .map(|excerpt| excerpt.text.len())
            .sum::<usize>()
            > WORTH_CACHING_BYTES;
        let opening: Vec<_> = selection
            .excerpts
            .iter()
            .filter(|it| keeps_originals || !project.edits.contains_key(&it.path))
            .cloned()
            .collect();
        let changed = changed_files(project, &opening, CHANGED_BYTES >> shrink)?;
        let is_shown_whole = |path: &RelPath| {
            opening
                .iter()
                .chain(&changed)
                .any(|excerpt| excerpt.is_whole && excerpt.path == *path)
        };
        let read = read_files(
            reads.iter().filter(|(path, _)| !is_shown_whole(path)),
            memory,
            READ_BYTES >> shrink,
        );
        let all = || opening.iter().chain(&changed).chain(&read);
        let is_partial =
            |path: &&RelPath| !all().any(|excerpt| excerpt.is_whole && excerpt.path == **path);
        let join = |excerpts: &[Excerpt]| {
            excerpts
                .iter()
                .map(|excerpt| &*excerpt.text)
                .collect::<String>()
        };
        let first = [
            include_str!("../../prompts/instructions.txt").into(),
            task,
            sections::titled(
                if keeps_originals {
                    "Files, before your changes"
                } else {
                    "Files"
                },
                &join(&opening),
            ),
            sections::titled("Other files", &selection.map),
        ];
        let stable = [
            first.concat(),
            sections::titled("Files you read", &join(&read)),
        ];
        Ok(Prompt {
            stable: stable.into_iter().filter(|part| !part.is_empty()).collect(),
            latest: sections::latest(memory, questions, &join(&changed))
                .trim_start()
                .into(),
            seen_in_part: all()
                .map(|excerpt| &excerpt.path)
                .filter(is_partial)
                .cloned()
                .collect(),
        })
    }

    pub fn for_advisor(
        &mut self,
        project: &Project,
        question: &str,
        shrink: u32,
    ) -> Result<Prompt> {
        let task = sections::task(self.spec, self.strategy);
        let mut room = WORTH_CACHING_BYTES >> shrink;
        let excerpts = self.selection(project, shrink)?.excerpts.iter();
        let files: String = excerpts
            .filter(|it| {
                room.checked_sub(it.text.len())
                    .map(|left| room = left)
                    .is_some()
            })
            .map(|it| &*it.text)
            .collect();
        let stable = [
            include_str!("../../prompts/advisor.txt"),
            &task,
            &sections::titled("Files", &files),
        ]
        .concat();
        Ok(Prompt {
            stable: vec![stable],
            latest: format!("The question: {question}"),
            seen_in_part: BTreeSet::new(),
        })
    }
}

/// Each edited file as it is now; or, where that is much shorter, how it differs from the whole file shown earlier.
fn changed_files(project: &Project, opening: &[Excerpt], budget: usize) -> Result<Vec<Excerpt>> {
    let room = (budget / project.edits.len().max(1)).clamp(budget / 40, budget / 3);
    let mut excerpts = Vec::new();
    for (path, content) in &project.edits {
        let note = |text: String, is_whole| Excerpt {
            path: path.clone(),
            text,
            is_whole,
        };
        let now = content
            .as_ref()
            .and_then(|content| Document::read(&content.bytes));
        let Some(now) = now.filter(|_| excerpts.len() < 40 && !path.file_name().contains("lock"))
        else {
            excerpts.push(note(
                format!(
                    "{path}: {}\n",
                    if content.is_some() {
                        "changed"
                    } else {
                        "deleted"
                    }
                ),
                content.is_none(),
            ));
            continue;
        };
        let before = project
            .base
            .content(path)?
            .and_then(|content| content.text())
            .unwrap_or_default();
        let after = now.text();
        let diff = sections::diff(&before, &after);
        let patch = diff.unified_diff().to_string();
        let was_shown_whole = opening
            .iter()
            .any(|excerpt| excerpt.is_whole && excerpt.path == *path);
        excerpts.push(
            if was_shown_whole && after.len() > 2000 && patch.len() < (after.len() / 2).min(room) {
                note(
                    format!("{path} is now as shown earlier, with this diff applied:\n{patch}"),
                    true,
                )
            } else {
                let focus: Vec<_> = diff
                    .grouped_ops(0)
                    .iter()
                    .map(|group| group[0].new_range().start + 1)
                    .collect();
                Excerpt::around(path, &now, &focus, room, room)
            },
        );
    }
    Ok(excerpts)
}

/// In the order of asking, so that the text only grows. The oldest are dropped when there is no room.
fn read_files<'a>(
    reads: impl DoubleEndedIterator<Item = &'a Read>,
    memory: &Memory,
    mut room: usize,
) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    for (path, content) in reads.rev() {
        let Some(document) = Document::read(&content.bytes).filter(|_| room > 200) else {
            continue;
        };
        let excerpt = Excerpt::ranges(
            path,
            &document,
            memory.lines_read(path),
            room.min(READ_BYTES * 3 / 4),
        );
        room = room.saturating_sub(excerpt.text.len());
        excerpts.insert(0, excerpt);
    }
    excerpts
}
