//! Finding the failing test cases, and in a long one the part that failed.

use std::cmp::Reverse;

use agentloop_syntax::{Definition, Span};
use rustc_hash::FxHashSet;

use super::document::Document;
use super::failure::Failure;
use super::pieces::Splitter;
use super::words::names;

const MAX_CASES: usize = 12;
const MAX_MESSAGE_BYTES: usize = 30_000;
/// A longer test is a list of cases, and only those that failed are wanted.
const WHOLE_CASE_BYTES: usize = 1600;
const STATEMENTS_AFTER: usize = 3;
const STATEMENT_BYTES: usize = 300;

pub struct Case {
    /// Its index among the documents.
    pub document: usize,
    pub name: String,
    /// The whole test, or the parts that failed, the surest first.
    pub parts: Vec<Span>,
}

/// The output without the code that the runner quoted, which says nothing about what went wrong.
pub fn messages<'a>(failure: &Failure<'a>, documents: &[Document]) -> Vec<&'a str> {
    let code = documents
        .iter()
        .flat_map(|document| document.lines.text().lines());
    let mut known: FxHashSet<&str> = code.map(str::trim).collect();
    let mut messages = Vec::new();
    for &line in &failure.lines {
        let is_margin = |it: char| it.is_ascii_digit() || matches!(it, '>' | '|' | ' ');
        if !known.contains(line.trim_start_matches(is_margin)) && known.insert(line) {
            messages.push(line);
        }
    }
    messages
}

/// A test case in one of the documents.
#[derive(PartialEq)]
struct Test<'a> {
    document: usize,
    definition: &'a Definition,
}

/// Those with a frame in the output come first, in its order.
pub fn find(failure: &Failure, documents: &[Document]) -> Vec<Case> {
    let mut tests = with_frames(failure, documents);
    let mut others = named_by_verdicts(failure, documents);
    // A frame tells which of the tests of one name is meant.
    others.retain(|other| {
        !tests
            .iter()
            .any(|test| test.definition.name == other.definition.name)
    });
    tests.extend(others);
    tests.truncate(MAX_CASES);

    let said = messages(failure, documents).join("\n");
    let said = &said[..said.floor_char_boundary(MAX_MESSAGE_BYTES)];
    let mut cases = Vec::new();
    for Test {
        document: index,
        definition: test,
    } in tests
    {
        let document = &documents[index];
        let frames = failure
            .places
            .iter()
            .filter(|place| place.path == document.path);
        let mut failed_at: Vec<usize> = frames.filter_map(|place| place.line).collect();
        failed_at.retain(|line| test.lines.contains(line));
        let parts = failing_parts(document, test, &failed_at, said);
        cases.push(Case {
            document: index,
            name: test.name.clone(),
            parts,
        });
    }
    cases
}

fn with_frames<'a>(failure: &Failure, documents: &'a [Document]) -> Vec<Test<'a>> {
    let mut tests = Vec::new();
    for place in &failure.places {
        let Some(line) = place.line else {
            continue;
        };
        let Some(index) = documents
            .iter()
            .position(|document| document.path == place.path)
        else {
            continue;
        };
        let document = &documents[index];
        let outermost = document
            .outline
            .around(line)
            .filter(|it| document.is_test_case(it))
            .last();
        if let Some(definition) = outermost {
            let test = Test {
                document: index,
                definition,
            };
            if !tests.contains(&test) {
                tests.push(test);
            }
        }
    }
    tests
}

fn named_by_verdicts<'a>(failure: &Failure, documents: &'a [Document]) -> Vec<Test<'a>> {
    let verdicts = failure.verdicts().collect::<Vec<_>>().join(" ") + " ";
    let verdict_names: FxHashSet<&str> = names(&verdicts).collect();
    let is_named = |name: &str| {
        let is_title = name.contains(' ');
        if is_title {
            verdicts.contains(&format!(" {name} "))
        } else {
            verdict_names.contains(name)
        }
    };
    let has_named_owner = |test: &Definition| test.owner.as_deref().is_some_and(is_named);

    let mut tests = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        let mut named: Vec<&Definition> = document.outline.definitions.iter().collect();
        named.retain(|it| document.is_test_case(it) && is_named(&it.name));
        for &definition in named.iter().take(100) {
            // Tests of one name are told apart by their class or group.
            let has_better_namesake = named
                .iter()
                .any(|it| it.name == definition.name && has_named_owner(it));
            if has_named_owner(definition) || !has_better_namesake {
                tests.push(Test {
                    document: index,
                    definition,
                });
            }
        }
    }
    tests
}

fn failing_parts(
    document: &Document,
    test: &Definition,
    failed_at: &[usize],
    said: &str,
) -> Vec<Span> {
    let lines = &document.lines;
    if lines.bytes(&test.lines) <= WHOLE_CASE_BYTES {
        return vec![test.lines.clone()];
    }
    let splitter = Splitter::new(lines, &document.outline.definitions, &document.prose);
    let statements = splitter.split(test.lines.clone(), STATEMENT_BYTES);
    let mut parts = Vec::new();
    // Below a long table of parameters there is often a short test.
    let body = *test.signature.start()..=*test.lines.end();
    if lines.bytes(&body) <= WHOLE_CASE_BYTES {
        parts.push(body);
    }
    let mut failed: Vec<usize> = Vec::new();
    for line in failed_at {
        failed.extend(
            statements
                .iter()
                .position(|statement| statement.contains(line)),
        );
    }
    // A failing subtest or row has no frame of its own, but the output quotes its values.
    let quoted: Vec<usize> = statements
        .iter()
        .take(2000)
        .map(|it| longest_quoted(lines.slice(it), said))
        .collect();
    let longest = quoted.iter().copied().max().unwrap_or(0);
    if longest > 0 && (failed.is_empty() || !parts.is_empty()) {
        let mut likely: Vec<usize> = (0..quoted.len())
            .filter(|at| quoted[*at] * 2 > longest)
            .collect();
        likely.sort_by_key(|at| Reverse(quoted[*at]));
        failed.extend(likely.into_iter().take(3));
    }
    if failed.is_empty() {
        failed.push(0);
    }
    parts.extend(failed.iter().filter_map(|at| statements.get(*at)).cloned());
    // What follows the failure has not run yet, and is often the rest of the specification.
    if let Some(at) = failed.first() {
        let rest = statements[*at].end() + 1..=*test.lines.end();
        let is_short = lines.bytes(&rest) <= WHOLE_CASE_BYTES;
        let most = if is_short {
            usize::MAX
        } else {
            STATEMENTS_AFTER
        };
        parts.extend(statements.iter().skip(at + 1).take(most).cloned());
        // Its last line shows that the test goes on, and how far.
        parts.push(*test.lines.end()..=*test.lines.end());
        if *at > 0 {
            parts.push(statements[at - 1].clone());
        }
    }
    parts
}

/// The length of the longest string in `code` that the output repeats.
fn longest_quoted(code: &str, said: &str) -> usize {
    let mut longest = 0;
    for quote in ['"', '\'', '`'] {
        for line in code.lines() {
            for string in line.split(quote).skip(1).step_by(2) {
                if string.len() > longest.max(2) && said.contains(string) {
                    longest = string.len();
                }
            }
        }
    }
    longest
}
