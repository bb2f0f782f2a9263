//! Ranking the base's files, and places in them, by how likely the first call is to need them.
//!
//! It starts from what the goal and the failures name, and follows the names in that code to their definitions.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CheckKind, RelPath, Spec};

use super::definitions::{Definitions, block_at, names_in, words_of};
use super::references::{Index, is_source};
use crate::search;
use agentloop_project::Project;

const NAMED_BY_GOAL: f64 = 100.0;
const NAMED_BY_OUTPUT: f64 = 70.0;
const NAMED_BY_SPEC: f64 = 50.0;
const SHARES_A_WORD: f64 = 30.0;
/// What is used or imported by some code gets this share of that code's score.
const USED: f64 = 0.6;
const IMPORTED: f64 = 0.3;
const NEIGHBOUR: f64 = 2.0;
const STEPS_FOLLOWED: usize = 3;
/// Definitions are looked for in this many files, the nearest first, so that a larger repository takes no longer.
const SEARCHED_FILES: usize = 1000;

#[derive(Debug, Default, Clone)]
pub struct Relevance {
    pub score: f64,
    /// Line numbers with their own scores.
    places: BTreeMap<usize, f64>,
}

impl Relevance {
    /// The line numbers that matter, the most telling first.
    pub fn focus(&self) -> Vec<usize> {
        let mut lines: Vec<_> = self.places.keys().copied().collect();
        lines.sort_by(|a, b| self.places[b].total_cmp(&self.places[a]));
        lines
    }
}

struct Ranker<'a> {
    project: &'a Project,
    index: Index<'a>,
    files: BTreeMap<&'a RelPath, Relevance>,
    followed: BTreeSet<(&'a RelPath, usize)>,
}

/// A second reason counts for a little, so that many weak ones do not outweigh a strong one.
fn raise(known: &mut f64, score: f64) {
    *known = known.max(score) + known.min(score) / 20.0;
}

/// The titles of failing tests, as JavaScript's runners print them.
fn titles_in(output: &str) -> impl Iterator<Item = &str> {
    let marked = output.lines().filter_map(|line| {
        ["not ok ", "✖ ", "× ", "● "]
            .iter()
            .find_map(|mark| line.trim().strip_prefix(mark))
    });
    marked
        .filter_map(|title| {
            title
                .trim_start_matches(|c: char| c.is_numeric() || " -".contains(c))
                .rsplit(['>', '›'])
                .next()?
                .split(" (")
                .next()
        })
        .map(str::trim)
}

/// The most relevant first. `output` is that of the failing checks.
pub fn rank<'a>(
    project: &'a Project,
    spec: &Spec,
    rules: &PathRules,
    output: &str,
) -> Vec<(&'a RelPath, Relevance)> {
    let mut ranker = Ranker {
        project,
        index: Index::new(&project.base.manifest),
        files: BTreeMap::new(),
        followed: BTreeSet::new(),
    };
    let task = format!("{}\n{}", spec.goal, spec.constraints.join("\n"));
    let checked = spec.checks.iter().map(|check| match &check.kind {
        CheckKind::FileExists(path) | CheckKind::FileContains(path, _) => format!("\"./{path}\"\n"),
        CheckKind::Command(command) => format!("{}\n", command.argv),
    });
    let scripts = rules
        .invocations()
        .scripts
        .iter()
        .map(|path| format!("\"./{path}\"\n"));
    let writable = spec
        .writable
        .iter()
        .flat_map(|list| list.patterns())
        .filter(|glob| !glob.contains('*'))
        .map(|path| format!("\"{path}\"\n"));
    ranker.add_mentions(&task, NAMED_BY_GOAL);
    ranker.add_mentions(output, NAMED_BY_OUTPUT);
    ranker.add_mentions(
        &checked.chain(scripts).chain(writable).collect::<String>(),
        NAMED_BY_SPEC,
    );
    ranker.add_titled_tests(output);
    ranker.add_subjects_of_tests();
    ranker.add_imports();
    let definitions = Definitions::in_files(project, &ranker.nearest_sources());
    ranker.add_named(&definitions, &task, output);
    for _ in 0..STEPS_FOLLOWED {
        ranker.follow_uses(&definitions);
    }
    ranker.add_imports();
    ranker.add_neighbours();
    ranker.best(usize::MAX)
}

impl<'a> Ranker<'a> {
    fn add(&mut self, path: &'a RelPath, score: f64, line: Option<usize>) {
        let known = self.files.entry(path).or_default();
        raise(&mut known.score, score);
        line.inspect(|line| raise(known.places.entry(*line).or_default(), score));
    }

    fn add_definitions(&mut self, definitions: &Definitions<'a>, name: &str, score: f64) {
        let places = definitions.of(name);
        places.iter().for_each(|(path, line)| {
            self.add(path, score / (places.len() as f64).sqrt(), Some(*line))
        });
    }

    fn best(&self, most: usize) -> Vec<(&'a RelPath, Relevance)> {
        let mut files: Vec<_> = self
            .files
            .iter()
            .map(|(path, relevance)| (*path, relevance.clone()))
            .collect();
        files.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        files.truncate(most);
        files
    }

    fn text(&self, path: &RelPath) -> String {
        self.project
            .file(path)
            .ok()
            .flatten()
            .filter(|content| content.bytes.len() < 1 << 20)
            .and_then(|content| content.text())
            .unwrap_or_default()
    }

    fn add_mentions(&mut self, text: &str, score: f64) {
        for (path, line) in self.index.mentions(text) {
            // After the first few, more failing files say little that is new.
            self.add(
                path,
                if self.files.len() < 6 || self.files.contains_key(path) {
                    score
                } else {
                    score / 3.0
                },
                line,
            );
        }
    }

    /// Finds failing tests by their titles, for runners whose traces name no line.
    fn add_titled_tests(&mut self, output: &str) {
        let titles: Vec<_> = titles_in(output)
            .filter(|title| title.len() > 8)
            .take(4)
            .map(regex::escape)
            .collect();
        let Some(matcher) = Some(titles.join("|"))
            .filter(|any| !any.is_empty())
            .and_then(|any| search::matcher(&any))
        else {
            return;
        };
        let tests: Vec<_> = self
            .project
            .base
            .manifest
            .files()
            .filter(|path| is_test(path) && is_source(path))
            .take(SEARCHED_FILES)
            .collect();
        for hit in search::find(self.project, &tests, &matcher, 4)
            .into_iter()
            .take(8)
        {
            self.add(hit.path, NAMED_BY_OUTPUT, Some(hit.line_number));
        }
    }

    fn add_subjects_of_tests(&mut self) {
        for (test, _) in self.best(8).into_iter().filter(|(path, _)| is_test(path)) {
            let subject = test
                .stem()
                .trim_start_matches("test_")
                .trim_end_matches("_test")
                .trim_end_matches("Tests")
                .trim_end_matches("Test");
            let modules = [subject.to_owned(), format!("_{subject}")]
                .map(|name| self.index.modules(&name))
                .concat();
            modules
                .into_iter()
                .filter(|path| !is_test(path))
                .for_each(|path| self.add(path, NAMED_BY_SPEC, None));
        }
    }

    /// What the goal's words and the failing tests' names point to.
    fn add_named(&mut self, definitions: &Definitions<'a>, task: &str, output: &str) {
        let tested = names_in(output)
            .into_iter()
            .filter_map(|name| name.strip_prefix("test_").or(name.strip_prefix("Test")))
            .take(10);
        let tested = tested.chain(titles_in(output).take(4).flat_map(names_in));
        for (name, is_tested) in tested.map(|name| (name, true)).chain(
            names_in(task)
                .into_iter()
                .take(200)
                .map(|name| (name, false)),
        ) {
            let words = words_of(name);
            let is_code = is_tested
                || name.contains('_')
                || words.len() > 1
                || task.contains(&format!("{name}("));
            let score = if is_code {
                NAMED_BY_OUTPUT
            } else {
                SHARES_A_WORD / 2.0
            };
            self.add_definitions(definitions, name, score);
            self.index
                .modules(name)
                .into_iter()
                .filter(|path| !is_test(path))
                .for_each(|path| self.add(path, score * USED, None));
            for similar in words.iter().map(|word| definitions.names_with(word)) {
                let share = SHARES_A_WORD * if is_tested { 2.0 } else { 0.7 }
                    / (similar.len() as f64).sqrt();
                similar
                    .into_iter()
                    .for_each(|name| self.add_definitions(definitions, name, share));
            }
        }
    }

    /// One step from the best places so far to the definitions of the names that their code uses.
    fn follow_uses(&mut self, definitions: &Definitions<'a>) {
        let places = self.files.iter().flat_map(|(path, known)| {
            known
                .places
                .iter()
                .map(|(line, score)| (*path, *line, *score))
        });
        let mut places: Vec<_> = places
            .filter(|(path, line, _)| !self.followed.contains(&(*path, *line)))
            .collect();
        places.sort_by(|a, b| b.2.total_cmp(&a.2));
        for (path, line, score) in places.into_iter().take(6) {
            self.followed.insert((path, line));
            let text = self.text(path);
            let lines: Vec<_> = text.lines().collect();
            let block = block_at(&lines, line);
            let code = lines
                .iter()
                .take(*block.end())
                .skip(block.start().saturating_sub(1))
                .take(150)
                .map(|line| line.trim());
            let code: Vec<_> = code
                .filter(|line| !line.starts_with(['#', '/', '*']))
                .collect();
            let code = code.join("\n");
            // Prose in a docstring is full of words that are also names.
            let is_used = |name: &&str| {
                ["(", "::"]
                    .iter()
                    .any(|after| code.contains(&format!("{name}{after}")))
                    || code.contains(&format!(".{name}"))
                    || name.contains('_')
            };
            let is_elsewhere = |name: &&str| {
                definitions
                    .of(name)
                    .iter()
                    .any(|place| *place != (path, *block.start()))
            };
            let used: Vec<_> = names_in(&code)
                .into_iter()
                .filter(is_elsewhere)
                .filter(is_used)
                .collect();
            let share = score * USED * (4.0 / used.len() as f64).sqrt().min(1.0);
            used.into_iter()
                .for_each(|name| self.add_definitions(definitions, name, share));
        }
    }

    fn add_imports(&mut self) {
        for (path, relevance) in self.best(10) {
            let mut imports = self.index.imports(path, &self.text(path));
            imports.sort();
            imports.dedup();
            let share = relevance.score * IMPORTED * (3.0 / imports.len() as f64).min(1.0);
            imports
                .into_iter()
                .for_each(|import| self.add(import, share, None));
        }
    }

    fn nearest_sources(&self) -> Vec<&'a RelPath> {
        let known: Vec<_> = self.best(6).into_iter().map(|(path, _)| path).collect();
        let mut sources: Vec<_> = self.project.base.manifest.files().collect();
        let has_lead =
            sources.len() > SEARCHED_FILES * 5 && known.iter().any(|path| !is_test(path));
        let most = if has_lead {
            SEARCHED_FILES / 10
        } else {
            SEARCHED_FILES
        };
        if sources.len() > most {
            let nearness = |path: &RelPath| {
                known
                    .iter()
                    .map(|other| {
                        path.names()
                            .zip(other.names())
                            .take_while(|(a, b)| a == b)
                            .count()
                    })
                    .max()
            };
            let mut nearest_first: Vec<_> =
                sources.chunk_by(|a, b| a.folder() == b.folder()).collect();
            nearest_first.sort_by_cached_key(|siblings| std::cmp::Reverse(nearness(siblings[0])));
            sources = nearest_first.concat();
        }
        let others = sources.into_iter().filter(|path| !known.contains(path));
        known
            .iter()
            .copied()
            .chain(others)
            .filter(|path| is_source(path) && !is_test(path))
            .take(most)
            .collect()
    }

    fn add_neighbours(&mut self) {
        for (path, _) in self.best(3).into_iter().filter(|(path, _)| !is_test(path)) {
            let beside: Vec<_> = self
                .project
                .base
                .manifest
                .files()
                .filter(|other| other.folder() == path.folder() && is_source(other))
                .collect();
            if beside.len() <= 12 {
                beside
                    .into_iter()
                    .for_each(|other| self.add(other, NEIGHBOUR, None));
            }
        }
    }
}
