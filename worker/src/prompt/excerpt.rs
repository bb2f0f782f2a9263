//! Showing a file, or the parts of it that matter, in the form that replies use.

use agentloop_spec::RelPath;
use agentloop_text as text;

use super::definitions::block_at;
use crate::edits::Document;
use crate::reply::Lines;

const MAX_LINE_BYTES: usize = 2000;

/// A suffix is added when the content would otherwise read as markup.
pub fn file_block(path: &str, lines: Option<(&Lines, usize)>, content: &str) -> String {
    let suffixes = (1..).map(|number| format!(":f{number}"));
    let mut candidates = [String::new()]
        .into_iter()
        .filter(|_| !content.contains("<file"))
        .chain(suffixes);
    let suffix = candidates
        .find(|suffix| !content.contains(&format!("</file{suffix}>")))
        .unwrap_or_default();
    let part = lines
        .map(|(lines, total)| {
            format!(
                " lines=\"{}-{}\" of=\"{total}\"",
                lines.start(),
                lines.end()
            )
        })
        .unwrap_or_default();
    format!("<file{suffix} path=\"{path}\"{part}>\n{content}</file{suffix}>\n")
}

#[derive(Debug, Clone)]
pub struct Excerpt {
    pub path: RelPath,
    pub text: String,
    pub is_whole: bool,
}

impl Excerpt {
    /// The whole file if it has at most `whole_up_to` bytes. Else the functions at `focus`, as many as fit; else its start.
    pub fn around(
        path: &RelPath,
        document: &Document,
        focus: &[usize],
        whole_up_to: usize,
        budget: usize,
    ) -> Self {
        let whole = document.text();
        if whole.len() <= whole_up_to.min(budget) {
            return Self {
                path: path.clone(),
                text: file_block(path.as_str(), None, &whole),
                is_whole: true,
            };
        }
        let lines = document.lines();
        let bytes = |range: &Lines| {
            lines
                .iter()
                .take(*range.end())
                .skip(range.start() - 1)
                .map(|line| line.len() + 1)
                .sum::<usize>()
        };
        let (mut ranges, mut left) = (Vec::<Lines>::new(), budget);
        for &line in focus
            .iter()
            .filter(|line| (1..=lines.len()).contains(line))
            .take(12)
        {
            let (block, nearby) = (
                block_at(&lines, line),
                line.saturating_sub(12).max(1)..=line + 20,
            );
            let padded = block.start().saturating_sub(2).max(1)..=*block.end();
            let is_new = !ranges.iter().any(|range| range.contains(&line));
            if let Some(range) = [padded, nearby]
                .into_iter()
                .find(|range| is_new && bytes(range) <= left.min(budget * 2 / 3))
            {
                left -= bytes(&range);
                ranges.push(range);
            }
        }
        ranges.sort_by_key(|range| *range.start());
        let start = focus
            .first()
            .map_or(1, |line| line.saturating_sub(3).max(1));
        Self::ranges(
            path,
            document,
            if ranges.is_empty() {
                vec![start..=usize::MAX]
            } else {
                ranges
            },
            budget,
        )
    }

    /// These lines, given in order, as far as they fit.
    pub fn ranges(
        path: &RelPath,
        document: &Document,
        mut ranges: Vec<Lines>,
        mut budget: usize,
    ) -> Self {
        ranges.dedup_by(|next, last| {
            let touch = *next.start() <= last.end().saturating_add(3);
            if touch {
                *last = *last.start()..=*next.end().max(last.end());
            }
            touch
        });
        let lines = document.lines();
        let mut excerpt = Self {
            path: path.clone(),
            text: String::new(),
            is_whole: false,
        };
        for range in ranges {
            let wanted = lines
                .iter()
                .take(*range.end())
                .skip(range.start() - 1)
                .map(|line| text::shorten(line, MAX_LINE_BYTES));
            let shown: Vec<_> = wanted
                .take_while(|line| {
                    budget
                        .checked_sub(line.len() + 1)
                        .map(|left| budget = left)
                        .is_some()
                })
                .collect();
            let content: String = shown.iter().flat_map(|line| [line, "\n"]).collect();
            excerpt.is_whole = shown == lines;
            let part = *range.start()..=range.start() + shown.len() - 1;
            if excerpt.is_whole || !shown.is_empty() {
                excerpt.text += &file_block(
                    path.as_str(),
                    (!excerpt.is_whole).then_some((&part, lines.len())),
                    &content,
                );
            }
        }
        if excerpt.text.is_empty() {
            excerpt.text = format!("{path} has {}.\n", text::count(lines.len(), "line"));
        }
        excerpt
    }
}
