//! What the goal, the output and the failing tests come to: words to look for, and names to follow.

use agentloop_spec::RelPath;

use super::cases::{self, Case};
use super::document::Document;
use super::failure::{Failure, Place};
use super::follow::Lead;
use super::query::Query;
use super::usual::Usual;
use super::words::{Word, code_names, exact, is_compound, names};
use crate::role::Role;

const PARTS_OF_A_CASE: usize = 4;
const MAX_LEADS: usize = 400;

#[derive(Default)]
pub struct Evidence<'a> {
    /// The words of all the clues.
    pub query: Query,
    /// Those of the goal alone.
    pub goal: Query,
    pub leads: Vec<Lead>,
    /// What the output and the goal mention.
    pub places: Vec<Place<'a>>,
    /// The files that the goal or the checks name.
    pub named: Vec<&'a RelPath>,
    /// What the failing tests' files are named after.
    subjects: Vec<String>,
}

impl<'a> Evidence<'a> {
    pub fn gather(
        goal: &str,
        failure: &Failure<'a>,
        documents: &[Document],
        cases: &[Case],
    ) -> Self {
        let mut evidence = Self {
            places: failure.places.clone(),
            ..Self::default()
        };
        let usual = Usual::among_neighbours(documents, cases);
        evidence.add_goal(goal);
        evidence.add_tests(documents, cases, &usual);
        evidence.add_messages(&cases::messages(failure, documents), &usual);
        evidence
    }

    /// Whether a failing test's file is named after this file.
    pub fn is_subject(&self, path: &RelPath) -> bool {
        self.subjects.contains(&subject(path))
    }

    fn add_goal(&mut self, goal: &str) {
        self.query.add(goal, 1.0, &Usual::default());
        self.goal.add(goal, 1.0, &Usual::default());
        for name in names(goal).take(MAX_LEADS / 2) {
            // A plain word may be a function's name only by chance.
            let weight = if is_compound(name) { 1.5 } else { 0.3 };
            self.add_lead(exact(name), weight);
        }
    }

    fn add_tests(&mut self, documents: &[Document], cases: &[Case], usual: &Usual) {
        let mut titles = String::new();
        let mut code = String::new();
        for case in cases {
            let lines = &documents[case.document].lines;
            titles += &format!("{}\n", case.name);
            code.extend(
                case.parts
                    .iter()
                    .take(PARTS_OF_A_CASE)
                    .map(|part| lines.slice(part)),
            );
        }
        let mut imports = String::new();
        for (index, document) in documents.iter().enumerate() {
            let has_case = cases.iter().any(|case| case.document == index);
            if has_case || (cases.is_empty() && document.role == Role::Test) {
                self.subjects.push(subject(document.path));
                imports.extend(
                    document
                        .outline
                        .imports
                        .iter()
                        .map(|it| document.lines.slice(it)),
                );
            }
            // With no case, as when an import fails or the check is a script, the frames stand in.
            if cases.is_empty() {
                let frames = self
                    .places
                    .iter()
                    .filter(|place| place.path == document.path);
                for line in frames.filter_map(|place| place.line) {
                    code += document
                        .lines
                        .slice(&(line.saturating_sub(2)..=line.saturating_add(2)));
                }
            }
        }
        for name in code_names(&code) {
            self.add_lead(name, 0.5 * usual.novelty(name));
        }
        self.query.add(&titles, 0.5, usual);
        self.query.add(&code, 0.7, usual);
        // They say where to look in a project that is too large to read.
        self.query.add(&imports, 0.1, &Usual::default());
    }

    fn add_messages(&mut self, messages: &[&str], usual: &Usual) {
        let (errors, rest): (Vec<&str>, Vec<&str>) =
            messages.iter().partition(|line| states_an_error(line));
        let errors = errors.join("\n");
        for name in names(&errors).filter(|name| is_compound(name)) {
            self.add_lead(exact(name), 0.4);
        }
        self.query.add(&errors, 0.5, usual);
        self.query.add(&rest.join("\n"), 0.1, usual);
    }

    fn add_lead(&mut self, name: Word, weight: f32) {
        if let Some(known) = self.leads.iter_mut().find(|lead| lead.name == name) {
            known.weight = known.weight.max(weight);
        } else if self.leads.len() < MAX_LEADS {
            self.leads.push(Lead { name, weight });
        }
    }
}

fn states_an_error(line: &str) -> bool {
    let lower = line.to_lowercase();
    let marks = ["error", "expected", "received", "left:", "right:"];
    line.starts_with("E ") || marks.iter().any(|mark| lower.contains(mark))
}

/// `cart` for `_cart.py`, `test_carts.py`, `cart.spec.ts`, `CartTests.cs` and `cart/index.ts`.
fn subject(path: &RelPath) -> String {
    let mut name = path.stem();
    if matches!(name, "index" | "mod" | "__init__") {
        name = path.folder().rsplit('/').next().unwrap_or(name);
    }
    let name = name.to_lowercase().replace(['_', '-'], "");
    let name = name.trim_start_matches("test");
    let name = name.trim_end_matches("tests").trim_end_matches("test");
    name.trim_end_matches('s').to_owned()
}
