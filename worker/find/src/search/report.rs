//! Telling the model what a search found: code for a few matches, lines for more, else counts.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_syntax::{Kind, Lines, Outline, Span};
use agentloop_text::{count, list, shorten};

use super::scan::{FileHits, Hit, MAX_FILE_BYTES, MAX_KEPT_HITS, Scan};
use crate::excerpt::Excerpt;
use crate::role::Role;

/// Up to this many matches come with the code around them.
const FEW_HITS: usize = 8;
const CODE_BYTES: usize = 6000;
const SHORT_DEFINITION_BYTES: usize = 2500;
const NEARBY_LINES: usize = 6;
const NEARBY_BYTES: usize = 1500;
const LINE_BYTES: usize = 160;
const MAX_COUNTED_FILES: usize = 30;
/// After this, no more files are parsed, and their matches come as lines.
const PARSING_TIME: Duration = Duration::from_secs(1);

pub fn report(project: &Project, scan: &Scan) -> Result<String> {
    let mut text = match scan.files.len() {
        0 if scan.unfinished > 0 => "No match so far.\n".to_owned(),
        0 => "No match.\n".to_owned(),
        files => format!(
            "{} in {}.\n",
            count(total(&scan.files), "matching line"),
            count(files, "file")
        ),
    };
    // Generated files are only counted, unless nothing else matches.
    let mut written = scan
        .files
        .partition_point(|file| file.role != Role::Generated);
    if written == 0 {
        written = scan.files.len();
    }
    let (files, generated) = scan.files.split_at(written);
    if total(files) <= MAX_KEPT_HITS {
        text += &code_and_lines(project, files)?;
    } else {
        text += &counts(project, files)?;
    }
    if !generated.is_empty() {
        let counted = generated
            .iter()
            .map(|file| format!("{} ({})", file.path, file.count));
        text += &format!("Not shown, in generated files: {}.\n", list(counted, 5));
    }
    if !scan.too_large.is_empty() {
        let megabytes = MAX_FILE_BYTES >> 20;
        text += &format!(
            "Not searched, being over {megabytes} MB: {}.\n",
            list(&scan.too_large, 5)
        );
    }
    if scan.unfinished > 0 {
        let left = count(scan.unfinished, "file");
        text += &format!("Time ran out with {left} left. Give a path, or a simpler pattern.\n");
    }
    Ok(text)
}

fn total(files: &[FileHits]) -> usize {
    files.iter().map(|file| file.count).sum()
}

/// Code goes to as many of the roles as have few matches between them. So a function that many
/// tests call is still shown. The other matches come as lines.
fn code_and_lines(project: &Project, files: &[FileHits]) -> Result<String> {
    let mut text = String::new();
    let mut room = CODE_BYTES;
    let mut hits_so_far = 0;
    let started = Instant::now();
    for same_role in files.chunk_by(|a, b| a.role == b.role) {
        hits_so_far += total(same_role);
        for file in same_role {
            let lines = Lines::new(project.text(file.path)?.unwrap_or_default());
            let spans = if started.elapsed() > PARSING_TIME {
                Vec::new()
            } else if hits_so_far <= FEW_HITS {
                code_around(file, &lines)
            } else {
                definitions_hit(file, &lines)
            };
            let mut shown: Vec<Span> = Vec::new();
            let mut code = String::new();
            for span in spans {
                shown.push(span);
                let longer = Excerpt::of_spans(file.path, &lines, &shown).text;
                if longer.len() <= room {
                    code = longer;
                } else {
                    shown.pop();
                }
            }
            room -= code.len();
            text += &code;
            let mut others = file.first.clone();
            others.retain(|hit| !shown.iter().any(|span| span.contains(&hit.line)));
            text += &as_lines(file, &lines, &others);
        }
    }
    Ok(text)
}

/// For each match, the definition around it if that is short, else the lines nearby.
fn code_around(file: &FileHits, lines: &Lines) -> Vec<Span> {
    let outline = Outline::of(file.path, lines);
    let mut spans = Vec::new();
    for hit in &file.first {
        if lines.line(hit.line).len() > NEARBY_BYTES {
            continue;
        }
        let nearby = hit.line.saturating_sub(NEARBY_LINES)..=hit.line + NEARBY_LINES;
        let mut span = lines.trim(&lines.clamp(&nearby));
        if lines.bytes(&span) > NEARBY_BYTES {
            span = hit.line..=hit.line;
        }
        if let Some(definition) = outline.around(hit.line).find(|it| it.kind != Kind::Value) {
            let name_line = *definition.signature.start();
            if lines.bytes(&definition.lines) <= SHORT_DEFINITION_BYTES {
                span = definition.lines.clone();
            } else if definition.signature.contains(span.start()) {
                span = name_line..=*span.end();
            } else {
                spans.push(name_line..=name_line);
            }
        }
        spans.push(span);
    }
    spans
}

/// The short definition whose own name matched, which is what most searches for a name are after.
fn definitions_hit(file: &FileHits, lines: &Lines) -> Vec<Span> {
    if file.role != Role::Source {
        return Vec::new();
    }
    let mut spans = Vec::new();
    let declaring: Vec<&Hit> = file
        .first
        .iter()
        .filter(|hit| may_declare(lines, hit))
        .collect();
    // Many such matches mean that a list was asked for.
    if let [hit] = declaring[..]
        && let Some(definition) = Outline::of(file.path, lines).around(hit.line).next()
        && *definition.signature.start() == hit.line
        && lines.bytes(&definition.lines) <= SHORT_DEFINITION_BYTES
    {
        spans.push(definition.lines.clone());
    }
    spans
}

/// A cheap test that saves parsing most files: only keywords can stand before a declared name.
fn may_declare(lines: &Lines, hit: &Hit) -> bool {
    let before = lines.line(hit.line).get(..hit.column).unwrap_or_default();
    let last_word = before.split_whitespace().next_back().unwrap_or_default();
    let keywords = "def class fn struct enum trait function const interface type func";
    keywords.split(' ').any(|keyword| keyword == last_word)
}

fn as_lines(file: &FileHits, lines: &Lines, hits: &[Hit]) -> String {
    let mut text = String::new();
    if !hits.is_empty() {
        text += &format!("{}\n", file.path);
    }
    for hit in hits {
        let line = lines.line(hit.line);
        let shown = if line.len() > LINE_BYTES && hit.column > LINE_BYTES / 2 {
            let start = line.floor_char_boundary(hit.column - LINE_BYTES / 2);
            format!("…{}", shorten(&line[start..], LINE_BYTES))
        } else {
            shorten(line.trim(), LINE_BYTES).into_owned()
        };
        text += &format!(" {}: {shown}\n", hit.line);
    }
    text
}

/// The first matches as lines if they are all there is of their role, then counts by file.
fn counts(project: &Project, files: &[FileHits]) -> Result<String> {
    let leading = files.partition_point(|file| file.role == files[0].role);
    let mut text = String::new();
    let mut rest = files;
    if total(&files[..leading]) <= MAX_KEPT_HITS {
        text += &code_and_lines(project, &files[..leading])?;
        rest = &files[leading..];
    } else if let [only] = files {
        let lines = Lines::new(project.text(only.path)?.unwrap_or_default());
        text += &as_lines(only, &lines, &only.first);
        let left_out = only.count - only.first.len();
        return Ok(format!(
            "{text}Left out: {left_out} more. Narrow the pattern.\n"
        ));
    }
    let mut ranked: Vec<&FileHits> = rest.iter().collect();
    ranked.sort_by_key(|file| (file.role, Reverse(file.count)));
    text += "Too many to show. Give a path, or narrow the pattern. Matching lines by file:\n";
    for file in ranked.iter().take(MAX_COUNTED_FILES) {
        text += &format!("{}: {}\n", file.path, file.count);
    }
    if let Some(unlisted) = ranked.get(MAX_COUNTED_FILES..)
        && !unlisted.is_empty()
    {
        let lines: usize = unlisted.iter().map(|file| file.count).sum();
        text += &format!(
            "Left out: {lines} more in {}.\n",
            count(unlisted.len(), "file")
        );
    }
    Ok(text)
}
