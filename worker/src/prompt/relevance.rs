//! Ranking the base's files by how likely the first call is to need them.

use std::collections::BTreeMap;

use agentloop_proto::{
    RelPath,
    rules::{PathRules, is_test},
    spec::{CheckKind, Spec},
};

use super::references::{Index, is_source, symbols};
use crate::{
    project::{Content, Project},
    search,
};

const NAMED_BY_GOAL: f64 = 100.0;
const NAMED_BY_OUTPUT: f64 = 70.0;
const DEFINES_SYMBOL: f64 = 60.0;
const SUBJECT_OF_TEST: f64 = 50.0;
const NAMED_BY_WORD: f64 = 30.0;
/// An import gets this share of its importer's score.
const IMPORTED: f64 = 0.4;
const NEIGHBOUR: f64 = 2.0;
/// Definitions are looked for in this many files, the nearest first, so that a larger repository takes no longer.
const SEARCHED_FILES: usize = 1000;

#[derive(Debug, Default, Clone)]
pub struct Relevance {
    pub score: f64,
    /// Line numbers that matter, the most telling first.
    pub focus: Vec<usize>,
}

struct Ranker<'a> {
    project: &'a Project,
    index: Index<'a>,
    files: BTreeMap<&'a RelPath, Relevance>,
}

/// The most relevant first. `output` is that of the failing checks.
pub fn rank<'a>(project: &'a Project, spec: &Spec, rules: &PathRules, output: &str) -> Vec<(&'a RelPath, Relevance)> {
    let mut ranker = Ranker { project, index: Index::new(&project.base.manifest), files: BTreeMap::new() };
    let task = format!("{}\n{}", spec.goal, spec.constraints.join("\n"));
    let checked = spec.checks.iter().map(|check| match &check.kind {
        CheckKind::FileExists(path) | CheckKind::FileContains(path, _) => format!("\"./{path}\"\n"),
        CheckKind::Command(command) => format!("{}\n", command.argv),
    });
    let scripts = rules.invocations().scripts.iter().map(|path| format!("\"./{path}\"\n"));
    let writable = spec
        .writable
        .iter()
        .flat_map(|list| list.patterns())
        .filter(|glob| !glob.contains('*'))
        .map(|path| format!("\"{path}\"\n"));
    ranker.add_mentions(&task, NAMED_BY_GOAL);
    ranker.add_mentions(output, NAMED_BY_OUTPUT);
    ranker.add_mentions(&checked.chain(scripts).chain(writable).collect::<String>(), SUBJECT_OF_TEST);
    ranker.add_names(&task);
    let failing_code = ranker.focused_code();
    ranker.add_imports();
    ranker.add_definitions(&symbols(&task), DEFINES_SYMBOL);
    ranker.add_definitions(&symbols(&failing_code), DEFINES_SYMBOL * 0.7);
    ranker.add_imports();
    ranker.add_neighbours();
    ranker.best(usize::MAX)
}

impl<'a> Ranker<'a> {
    fn add(&mut self, path: &'a RelPath, score: f64, line: Option<usize>) {
        let known = self.files.entry(path).or_default();
        // A second reason counts for a little, so that many weak ones do not outweigh a strong one.
        known.score = known.score.max(score) + known.score.min(score) / 20.0;
        if let Some(line) = line.filter(|line| !known.focus.contains(line)) {
            known.focus.push(line);
        }
    }

    fn best(&self, most: usize) -> Vec<(&'a RelPath, Relevance)> {
        let mut files: Vec<_> = self.files.iter().map(|(path, relevance)| (*path, relevance.clone())).collect();
        files.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        files.truncate(most);
        files
    }

    fn text(&self, path: &RelPath) -> String {
        Content::text_of(self.project.file(path).ok().flatten().filter(|content| content.bytes.len() < 1 << 20))
    }

    fn add_mentions(&mut self, text: &str, score: f64) {
        for (path, line) in self.index.mentions(text) {
            // After the first few, more failing files say little that is new.
            self.add(
                path,
                if self.files.len() < 6 || self.files.contains_key(path) { score } else { score / 3.0 },
                line,
            );
        }
    }

    /// Modules that a word of the goal names, and the subjects of the tests so far.
    fn add_names(&mut self, task: &str) {
        for (test, _) in self.best(8).into_iter().filter(|(path, _)| is_test(path)) {
            let subject = test
                .stem()
                .trim_start_matches("test_")
                .trim_end_matches("_test")
                .trim_end_matches("Tests")
                .trim_end_matches("Test");
            let modules = [subject.to_owned(), format!("_{subject}")].map(|name| self.index.modules(&name)).concat();
            modules.into_iter().filter(|path| !is_test(path)).for_each(|path| self.add(path, SUBJECT_OF_TEST, None));
        }
        for word in task
            .split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'))
            .filter(|word| word.len() > 3)
            .take(500)
        {
            self.index.modules(word).into_iter().for_each(|path| self.add(path, NAMED_BY_WORD, None));
        }
    }

    /// The lines that failures point at, and those just before them.
    fn focused_code(&self) -> String {
        let mut code = String::new();
        for (path, relevance) in self.best(6).into_iter().filter(|(_, relevance)| !relevance.focus.is_empty()) {
            let text = self.text(path);
            let lines: Vec<_> = text.lines().collect();
            for end in relevance.focus.iter().take(4).map(|line| lines.len().min(*line)) {
                code.extend(lines[end.saturating_sub(8)..end].iter().rev().flat_map(|line| [line, "\n"]));
            }
        }
        code
    }

    fn add_imports(&mut self) {
        for (path, relevance) in self.best(10) {
            let imports = self.index.imports(path, &self.text(path));
            let share = relevance.score * IMPORTED * (4.0 / imports.len() as f64).min(1.0);
            imports.into_iter().for_each(|import| self.add(import, share, None));
        }
    }

    fn add_definitions(&mut self, symbols: &[&str], score: f64) {
        const KEYWORDS: &str =
            "def|class|fn|func|function|struct|enum|trait|type|interface|impl|macro_rules!|public [^=(]*";
        let names = symbols.join("|");
        let pattern = format!(
            r"(?-u)\b(?:{KEYWORDS}) +(?:\([^)]*\) *)?(?:{names})\b|^(?:export )?(?:const|var|let) +(?:{names}) *=|^(?:{names}) *=|\.(?:{names}) *= *(?:async )?(?:function|\()|^ +(?:static |async )*(?:{names}) *\([^;]*\{{$"
        );
        let Some(matcher) = search::matcher(&pattern).filter(|_| !symbols.is_empty()) else { return };
        let hits = search::find(self.project, &self.nearest_sources(), &matcher, 20);
        for symbol in symbols {
            let words = |hit: &&search::Hit| {
                hit.line.split(|c: char| !(c.is_alphanumeric() || c == '_')).take(8).any(|word| word == *symbol)
            };
            let places: Vec<_> = hits.iter().filter(words).collect();
            // A name that is defined all over, such as `new`, points nowhere.
            let files = places.chunk_by(|a, b| a.path == b.path).count();
            if files <= 4 {
                places.iter().for_each(|hit| self.add(hit.path, score / files as f64, Some(hit.line_number)));
            }
        }
    }

    fn nearest_sources(&self) -> Vec<&'a RelPath> {
        let known: Vec<_> = self.best(6).into_iter().map(|(path, _)| path).collect();
        let mut sources: Vec<_> = self.project.base.manifest.files().collect();
        let mut most = SEARCHED_FILES;
        if sources.len() > SEARCHED_FILES * 5 && known.iter().any(|path| !is_test(path)) {
            most /= 5;
        }
        if sources.len() > most {
            let nearness = |path: &RelPath| {
                known.iter().map(|other| path.names().zip(other.names()).take_while(|(a, b)| a == b).count()).max()
            };
            sources.sort_by_cached_key(|path| std::cmp::Reverse(nearness(path)));
        }
        sources.into_iter().filter(|path| is_source(path) && !is_test(path)).take(most).collect()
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
                beside.into_iter().for_each(|other| self.add(other, NEIGHBOUR, None));
            }
        }
    }
}
