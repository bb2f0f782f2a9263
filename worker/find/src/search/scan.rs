//! Going through files for the lines that match.

use std::time::Instant;

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use rayon::prelude::*;

use super::pattern::{Pattern, Step};
use crate::role::{Role, has_binary_name};

pub const MAX_FILE_BYTES: usize = 32 << 20;
/// Beyond this, a file's matches are only counted.
pub const MAX_KEPT_HITS: usize = 50;
/// Work is shared out in batches, so that other users of the thread pool get their turns.
const BATCH_FILES: usize = 512;

#[derive(Clone, Copy)]
pub struct Hit {
    pub line: usize,
    /// In bytes from the start of the line.
    pub column: usize,
}

pub struct FileHits<'a> {
    pub path: &'a RelPath,
    pub role: Role,
    /// The number of matching lines.
    pub count: usize,
    pub first: Vec<Hit>,
}

#[derive(Default)]
pub struct Scan<'a> {
    /// Those with a match, source first.
    pub files: Vec<FileHits<'a>>,
    pub too_large: Vec<&'a RelPath>,
    /// How many files were not searched to their end, for lack of time.
    pub unfinished: usize,
}

pub fn scan<'a>(
    project: &Project,
    paths: &[&'a RelPath],
    pattern: &Pattern,
    deadline: Instant,
) -> Result<Scan<'a>> {
    let mut all = Scan::default();
    let mut kept_hits = 0;
    for batch in paths.chunks(BATCH_FILES) {
        let scans: Vec<Scan> = batch
            .par_iter()
            .map(|path| scan_file(project, path, pattern, deadline))
            .collect::<Result<_>>()?;
        for one in scans {
            all.too_large.extend(one.too_large);
            all.unfinished += one.unfinished;
            for mut file in one.files {
                // With this many, only counts will be shown.
                if kept_hits > 100_000 {
                    file.first = Vec::new();
                }
                kept_hits += file.first.len();
                all.files.push(file);
            }
        }
    }
    all.files.sort_by_key(|file| (file.role, file.path));
    Ok(all)
}

fn scan_file<'a>(
    project: &Project,
    path: &'a RelPath,
    pattern: &Pattern,
    deadline: Instant,
) -> Result<Scan<'a>> {
    let mut scan = Scan::default();
    if has_binary_name(path) {
        return Ok(scan);
    }
    if Instant::now() >= deadline {
        scan.unfinished = 1;
        return Ok(scan);
    }
    if project.size(path)? > MAX_FILE_BYTES {
        scan.too_large.push(path);
        return Ok(scan);
    }
    let text = project.text(path)?.unwrap_or_default();

    let mut count = 0;
    let mut first = Vec::new();
    let mut from = 0;
    // The line that starts at `counted_to`.
    let mut line = 1;
    let mut counted_to = 0;
    while from < text.len() {
        if Instant::now() >= deadline {
            scan.unfinished = 1;
            break;
        }
        match pattern.step(&text, from) {
            Step::GoOnFrom(next) => from = next,
            Step::Found(at) if at == text.len() => break,
            Step::Found(at) => {
                count += 1;
                if first.len() < MAX_KEPT_HITS {
                    let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                    line += text[counted_to..line_start].matches('\n').count();
                    counted_to = line_start;
                    first.push(Hit {
                        line,
                        column: at - line_start,
                    });
                }
                from = text[at..].find('\n').map_or(text.len(), |end| at + end + 1);
            }
        }
    }
    if count > 0 {
        scan.files.push(FileHits {
            path,
            role: Role::of_file(path, &text),
            count,
            first,
        });
    }
    Ok(scan)
}
