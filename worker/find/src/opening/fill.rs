//! Spending the budget: first on the failing cases, then on the code.

use super::document::Document;
use super::investigate::Findings;
use super::selection::Selection;
use super::variety::varied;
use crate::role::Role;

/// A file is shown whole if that takes only this much more than its chosen parts.
const COMPLETION_BYTES: usize = 1500;
const IMPORT_BYTES: usize = 600;
/// A change is seldom spread over more files than this, so the others' imports are left out.
const FILES_WITH_IMPORTS: usize = 2;

pub fn add_cases(selection: &mut Selection, findings: &Findings) {
    let kept_for_code = selection.room / 10 * 7;
    // Every case gets its surest part before any gets a second.
    let most_parts = findings
        .cases
        .iter()
        .map(|case| case.parts.len())
        .max()
        .unwrap_or(0);
    for turn in 0..most_parts {
        for (index, case) in findings.cases.iter().enumerate() {
            let Some(part) = case.parts.get(turn) else {
                continue;
            };
            let most = if turn == 0 && index == 0 {
                selection.room / 2
            } else {
                selection.room.saturating_sub(kept_for_code)
            };
            let document = &findings.documents[case.document];
            selection.add(document, &document.in_full(part), most);
        }
    }
    if findings.cases.is_empty() {
        add_stand_ins(selection, findings, kept_for_code);
    }
}

/// No case ran, as when a test imports what does not exist yet, or the check is a script.
fn add_stand_ins(selection: &mut Selection, findings: &Findings, kept_for_code: usize) {
    let evidence = &findings.evidence;
    let is_wanted = |document: &Document| {
        let has_frame = evidence
            .places
            .iter()
            .any(|place| place.path == document.path);
        evidence.named.contains(&document.path) || (has_frame && document.role == Role::Test)
    };
    for document in findings
        .documents
        .iter()
        .filter(|document| is_wanted(document))
    {
        selection.complete(document, selection.room.saturating_sub(kept_for_code));
    }
    let pieces = findings
        .ranked
        .iter()
        .filter(|piece| is_wanted(findings.document_of(piece)));
    for piece in pieces.take(3) {
        let document = findings.document_of(piece);
        let spans = document.in_full(findings.lines_of(piece));
        selection.add(
            document,
            &spans,
            selection.room.saturating_sub(kept_for_code),
        );
    }
}

pub fn add_code(selection: &mut Selection, findings: &Findings) {
    // The goal or a check may name a file that shares no word with them.
    for document in &findings.documents {
        if findings.evidence.named.contains(&document.path) && document.role != Role::Test {
            selection.complete(document, COMPLETION_BYTES.min(selection.room / 4));
        }
    }

    let likeliest_file = findings
        .ranked
        .first()
        .map(|piece| findings.document_of(piece).path);
    let mut files: Vec<&Document> = Vec::new();
    for piece in varied(&findings.documents, &findings.ranked) {
        let document = findings.document_of(&piece);
        if !selection.add(
            document,
            &document.in_brief(findings.lines_of(&piece)),
            usize::MAX,
        ) {
            continue;
        }
        if files.iter().any(|file| file.path == document.path) {
            continue;
        }
        files.push(document);
        // The likeliest file's imports come before weaker pieces. The others' come after.
        if Some(document.path) == likeliest_file && !selection.complete(document, COMPLETION_BYTES)
        {
            add_imports(selection, document);
        }
    }

    // What is left only rounds off what has been chosen. It need not be spent.
    for document in files.iter().take(FILES_WITH_IMPORTS) {
        add_imports(selection, document);
    }
    // The best piece's documentation may say what it must do.
    if let Some(best) = findings.ranked.first() {
        let document = findings.document_of(best);
        let spans = document.in_full(findings.lines_of(best));
        selection.add(document, &spans, usize::MAX);
    }
    let tests = findings.cases.iter();
    files.extend(tests.map(|case| &findings.documents[case.document]));
    for document in files {
        if selection.has(document.path) {
            selection.complete(document, IMPORT_BYTES);
        }
    }
}

/// As many as fit, from the first.
pub fn add_imports(selection: &mut Selection, document: &Document) {
    let imports = &document.outline.imports;
    for count in (1..=imports.len().min(40)).rev() {
        if selection.add(document, &imports[..count], IMPORT_BYTES) {
            return;
        }
    }
}
