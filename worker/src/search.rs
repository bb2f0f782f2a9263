//! `<search>`, on ripgrep's crates, over the project's files as they stand.

use agentloop_rules::generated_folders;
use agentloop_spec::RelPath;
use agentloop_text as text;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks::Lossy};
use rayon::prelude::*;

use agentloop_project::Project;

const MAX_LINES: usize = 60;
const MAX_LINES_PER_FILE: usize = 12;

pub struct Hit<'a> {
    pub path: &'a RelPath,
    pub line_number: usize,
    pub line: String,
}

/// A pattern that is no regular expression is taken as plain text, as models often mean it.
pub fn matcher(pattern: &str) -> Option<RegexMatcher> {
    let build = |plain| {
        RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .line_terminator(None)
            .fixed_strings(plain)
            .build(pattern)
    };
    build(false).or_else(|_| build(true)).ok()
}

pub fn find<'a>(
    project: &Project,
    paths: &[&'a RelPath],
    matcher: &RegexMatcher,
    per_file: usize,
) -> Vec<Hit<'a>> {
    let searcher = || {
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .build()
    };
    let in_file = |searcher: &mut grep_searcher::Searcher, path: &&'a RelPath| {
        let mut hits = Vec::new();
        if let Ok(Some(content)) = project.file(path) {
            let keep = Lossy(|number, line: &str| {
                hits.push(Hit {
                    path,
                    line_number: number as usize,
                    line: text::shorten(line.trim(), 200).into(),
                });
                Ok(hits.len() < per_file)
            });
            // Searching memory cannot fail.
            let _ = searcher.search_slice(matcher, &content.bytes, keep);
        }
        hits
    };
    paths
        .par_iter()
        .map_init(searcher, in_file)
        .flatten_iter()
        .collect()
}

/// The matching lines, as the model is shown them.
pub fn report(project: &Project, pattern: &str) -> String {
    let Some(matcher) = matcher(pattern) else {
        return "The pattern is too large.\n".into();
    };
    let mut paths: Vec<_> = project.paths().collect();
    paths.sort_by_cached_key(|path| generated_folders(path).next().is_some());
    let (mut hits, mut batches) = (Vec::new(), paths.chunks(2000));
    while hits.len() <= MAX_LINES
        && let Some(batch) = batches.next()
    {
        hits.extend(find(project, batch, &matcher, MAX_LINES_PER_FILE));
    }
    let is_cut = hits.len() > MAX_LINES
        || hits
            .chunk_by(|a, b| a.path == b.path)
            .any(|file| file.len() == MAX_LINES_PER_FILE);
    let lines = hits
        .iter()
        .take(MAX_LINES)
        .map(|hit| format!("{}:{}: {}\n", hit.path, hit.line_number, hit.line));
    let end = [
        (hits.is_empty(), "No match.\n"),
        (is_cut, "There may be more; narrow the pattern.\n"),
    ];
    lines
        .chain(
            end.into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, note)| note.into()),
        )
        .collect()
}
