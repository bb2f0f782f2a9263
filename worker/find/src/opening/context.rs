//! Showing the files that the spec's `context` names. The person has chosen to pay for them.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_syntax::Lines;
use rustc_hash::FxHashSet;

use super::clues::Clues;
use super::fill::add_imports;
use super::investigate::{Findings, investigate};
use super::selection::Selection;
use crate::excerpt::{Excerpt, start_that_fits};
use crate::role::has_binary_name;

const MAX_FILES: usize = 3000;
const MAX_PIECES_OF_A_FILE: usize = 20;

/// Whole files, the most relevant first. Of one that does not fit, its best pieces or its start.
pub fn add_context<'a>(
    selection: &mut Selection,
    project: &'a Project,
    paths: &[&'a RelPath],
    clues: &Clues<'a>,
) -> Result<()> {
    let findings = investigate(project, paths, clues)?;
    let mut left_out = Vec::new();
    for path in by_relevance(paths, &findings).into_iter().take(MAX_FILES) {
        let Some(text) = project.text(path)? else {
            continue;
        };
        if text.len() > selection.room || !selection.add_excerpt(Excerpt::whole(path, &text)) {
            add_best_parts(selection, &findings, path);
        }
        if !selection.has(path) {
            left_out.push(path);
        }
    }
    if let Some(path) = left_out.first() {
        let lines = Lines::new(project.text(path)?.unwrap_or_default());
        let start = start_that_fits(path, &lines, &lines.all(), selection.room);
        if !start.is_empty() {
            selection.add_excerpt(Excerpt::of_spans(path, &lines, &[start]));
        }
    }
    Ok(())
}

fn by_relevance<'a>(paths: &[&'a RelPath], findings: &Findings<'a>) -> Vec<&'a RelPath> {
    let mut order: Vec<&RelPath> = Vec::new();
    order.extend(
        findings
            .ranked
            .first()
            .map(|piece| findings.document_of(piece).path),
    );
    order.extend(
        findings
            .cases
            .iter()
            .map(|case| findings.documents[case.document].path),
    );
    order.extend(
        findings
            .ranked
            .iter()
            .map(|piece| findings.document_of(piece).path),
    );
    order.extend(findings.survey.files.iter().map(|file| file.path));
    order.extend(paths);
    // Each file keeps its first place, and those outside the context have none.
    let mut waiting: FxHashSet<&RelPath> = paths.iter().copied().collect();
    order.retain(|path| waiting.remove(path) && !has_binary_name(path));
    order
}

fn add_best_parts(selection: &mut Selection, findings: &Findings, path: &RelPath) {
    let Some(index) = findings
        .documents
        .iter()
        .position(|document| document.path == path)
    else {
        return;
    };
    let document = &findings.documents[index];
    let kept_for_others = selection.room / 2;
    let cases = findings.cases.iter().filter(|case| case.document == index);
    let mut spans: Vec<_> = cases.flat_map(|case| &case.parts).collect();
    let pieces = findings
        .ranked
        .iter()
        .filter(|piece| piece.spot.document == index);
    spans.extend(
        pieces
            .take(MAX_PIECES_OF_A_FILE)
            .map(|piece| findings.lines_of(piece)),
    );
    for span in spans {
        let most = selection.room.saturating_sub(kept_for_others);
        selection.add(document, &document.in_full(span), most);
    }
    if selection.has(path) {
        add_imports(selection, document);
    }
}
