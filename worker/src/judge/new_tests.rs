//! A new test file could swap out the code under test, so the base's tests must also pass without any.

use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CommandCheck, RelPath};

use super::checks::Demand;
use super::reports::Report;
use super::{Bench, Run};
use agentloop_project::{Content, Project, differences};

/// The project less the test files that the model added unasked.
pub fn without(project: &Project, rules: &PathRules) -> Project {
    let mut rest = project.clone();
    let is_added = |path: &RelPath| {
        is_test(path) && !project.base.has(path) && !rules.is_named_on_purpose(path)
    };
    for (path, content) in project.edits.iter().filter(|(path, _)| is_added(path)) {
        // A `mod` line may name a Rust file, so that one is emptied instead.
        let emptied = content
            .as_ref()
            .filter(|_| path.extension() == "rs")
            .map(|content| Content {
                bytes: [].into(),
                mode: content.mode,
            });
        rest.set(path.clone(), emptied);
    }
    rest
}

impl Bench<'_> {
    /// The failures, if there are any. `run` is the passing one that had the new tests.
    pub(super) async fn fail_without_new_tests(
        &mut self,
        project: &Project,
        rest: &Project,
        run: &Run,
    ) -> Result<Option<Vec<(String, String)>>> {
        let added: Vec<_> = differences(&project.edits, &rest.edits)
            .into_iter()
            .collect();
        if added.is_empty() {
            return Ok(None);
        }
        let base_tests: Vec<_> = project
            .base
            .manifest
            .files()
            .filter(|path| is_test(path))
            .collect();
        let tests_may_change = self.job.spec.allow_test_changes == Some(true)
            || project.edits.keys().any(|path| base_tests.contains(&path));
        let mut checks = Vec::new();
        for ((check, done), demand) in self
            .job
            .spec
            .checks
            .iter()
            .zip(&run.checked)
            .zip(&self.demands)
        {
            let is_about_base = |command: &CommandCheck| {
                !names_only_new(command, &added, &base_tests)
                    && (demand.tests > 0
                        || has_tests_for(command, done.report.as_ref(), &base_tests))
            };
            if check.command().is_some_and(is_about_base) {
                let tests = if tests_may_change { 0 } else { demand.tests };
                checks.push((
                    check,
                    Demand {
                        report: done.report.is_some(),
                        tests,
                        report_only: true,
                        ..*demand
                    },
                ));
            }
        }
        if checks.is_empty() {
            return Ok(None);
        }
        self.clean(project).await?;
        let again = self
            .run(&checks, rest, Some(" (without the new tests)"))
            .await?;
        self.workspace.show(&project.edits)?;
        Ok(Some(self.verdict_on(&again)?.failures).filter(|failures| !failures.is_empty()))
    }
}

/// Whether the command names a file, module or folder that has only new tests.
fn names_only_new(command: &CommandCheck, added: &[&RelPath], base_tests: &[&RelPath]) -> bool {
    let words = command
        .argv
        .words()
        .iter()
        .skip(1)
        .flat_map(|word| word.split_whitespace())
        .filter_map(|word| word.split("::").next());
    let spellings = words.flat_map(|word| {
        [
            word.to_owned(),
            format!("{}.py", word.replace('.', "/")),
            format!("tests/{word}.rs"),
        ]
    });
    let mut named = spellings.filter_map(|word| RelPath::resolve(command.folder(), &word));
    named.any(|named| {
        added.iter().any(|path| path.is_within(named.as_str()))
            && !base_tests.iter().any(|path| path.is_within(named.as_str()))
    })
}

/// Whether the base has test files that this command could be expected to run.
fn has_tests_for(command: &CommandCheck, report: Option<&Report>, base_tests: &[&RelPath]) -> bool {
    let is_its_language = |path: &RelPath| {
        report.is_none_or(|report| {
            report
                .runners
                .iter()
                .flat_map(|runner| &runner.extensions)
                .any(|ending| ending == path.extension())
        })
    };
    let is_support =
        |path: &RelPath| matches!(path.file_name(), "__init__.py" | "conftest.py" | ".gitkeep");
    base_tests
        .iter()
        .any(|path| path.is_within(command.folder()) && is_its_language(path) && !is_support(path))
}
