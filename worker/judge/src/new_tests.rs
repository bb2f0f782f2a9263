//! The tests that a change adds. One could swap out the code under test, so the base's tests must
//! pass without them. And one that passes without the change shows nothing about it.

use std::collections::BTreeSet;

use agentloop_observe::{Report, Status, TestName};
use agentloop_project::{Content, Project, differences};
use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CommandCheck, RelPath};

use crate::checks::{CheckRun, Checked, Occasion, Part, Planned};
use crate::comparison::{Comparison, mentions, own_name};
use crate::demand::Names;
use crate::runs::Runs;
use crate::test_lists;

const WORDS_OF_ANY_RUN: [&str; 6] = ["test", "tests", "run", "unittest", "pytest", "discover"];

/// The project less what the model added to the tests unasked.
pub fn without(project: &Project, rules: &PathRules) -> Result<Project> {
    let mut rest = project.clone();
    for (path, content) in &project.edits {
        if !is_test_code(path, project, rules)? || rules.is_named_on_purpose(path) {
            continue;
        }
        rest.edits.remove(path);
        // A `mod` line may name a Rust file, so a new one is emptied instead.
        if content.is_some() && path.extension() == "rs" && !project.base.has(path) {
            rest.set(path.clone(), Some(Content::file("")));
        }
    }
    if rest.edits != project.edits {
        for path in project.edits.keys().filter(|path| !is_test(path)) {
            if let Some(parts) = test_lists::split(project, path)? {
                rest.set(path.clone(), Some(Content::file(parts.without_tests)));
            }
        }
    }
    Ok(rest)
}

/// A file of the base may be only named like a test.
fn is_test_code(path: &RelPath, project: &Project, rules: &PathRules) -> Result<bool> {
    let is_open = project.base.has(path) && rules.guard(path, true)?.is_none();
    Ok(is_test(path) && (!is_open || rules.is_named_on_purpose(path)))
}

/// The base with nothing of the change but its tests.
fn only_tests(project: &Project, rules: &PathRules) -> Result<Project> {
    let base = project.unedited();
    let mut tests = base.clone();
    for (path, content) in &project.edits {
        if is_test_code(path, project, rules)? {
            tests.set(path.clone(), content.clone());
        } else if let Some(parts) = test_lists::split(project, path)? {
            tests.set(path.clone(), Some(Content::file(parts.with_only_tests)));
        } else if let (Some(before), Some(after)) = (base.text(path)?, project.text(path)?) {
            let grafted = agentloop_syntax::only_test_changes(path, &before, &after);
            if grafted != before {
                tests.set(path.clone(), Some(Content::file(grafted)));
            }
        }
    }
    Ok(tests)
}

/// The tests that the change itself has written.
pub struct Written {
    only_tests: Project,
    /// The lines of test code that the base does not have.
    new_text: String,
}

impl Written {
    pub fn by(project: &Project, rules: &PathRules) -> Result<Self> {
        let base = project.unedited();
        let only_tests = only_tests(project, rules)?;
        let mut new_text = String::new();
        for (path, content) in &only_tests.edits {
            let before = base.text(path)?.unwrap_or_default();
            let old_lines: BTreeSet<&str> = before.lines().collect();
            let after = content.as_ref().and_then(Content::text).unwrap_or_default();
            for line in after.lines().filter(|line| !old_lines.contains(line)) {
                new_text += line;
                new_text.push('\n');
            }
        }
        Ok(Self {
            only_tests,
            new_text,
        })
    }

    pub fn has(&self, test: &TestName) -> bool {
        mentions(&self.new_text, test)
    }
}

/// Runs the base's tests on `rest`, which lacks the new ones. `run` passed with them.
pub async fn run_without(
    runs: &mut Runs<'_, '_>,
    run: &CheckRun,
    rest: &Project,
) -> Result<Option<CheckRun>> {
    let mut plan = plan_without(runs, run, rest);
    // If tests are all that the change has, this run would be the one on the base.
    plan.retain(|it| !rest.edits.is_empty() || !runs.baseline.check(it.index).result.passed);
    if plan.is_empty() {
        return Ok(None);
    }
    let plan = runs.with_builds(plan, run);
    let occasion = Occasion::Other("without the new tests");
    Ok(Some(runs.clean(rest, &plan, occasion).await?))
}

fn plan_without<'a>(runs: &Runs<'a, '_>, run: &CheckRun, rest: &Project) -> Vec<Planned<'a>> {
    let project = runs.candidate;
    let mut added = differences(&project.edits, &rest.edits);
    if added.is_empty() {
        return Vec::new();
    }
    added.retain(|path| !project.base.has(path));
    let base_files = project.base.manifest.files();
    let base_tests: Vec<_> = base_files.filter(|path| is_test(path)).collect();
    let has_runner = run.checked.iter().any(|done| done.report().is_some());

    let mut plan = Vec::new();
    for mut planned in runs.plan() {
        let Some(command) = planned.check.command() else {
            continue;
        };
        let report = run.checked[planned.index].report();
        let base_report = runs.baseline.check(planned.index).report();
        let ran_on_base = base_report.map_or(0, Report::tests_run);
        let runs_base_tests = match (base_report, report) {
            _ if ran_on_base > 0 => true,
            (Some(base), Some(now)) if base.broken == 0 && picks_by_name(command, now) => false,
            // Beside a runner, it is a linter or a coverage limit unless it speaks of tests.
            (_, None) if has_runner && !command.argv.to_string().contains("test") => false,
            _ => has_tests_for(command, report, &base_tests),
        };
        if runs_base_tests && !names_only_new(command, &added, &base_tests) {
            let demand = &mut planned.demand;
            demand.report = report.is_some();
            demand.report_only = true;
            demand.excused.extend(runs.baseline.flaky(planned.index));
            demand.tests = ran_on_base.min(report.map_or(0, Report::tests_run));
            if may_lose_tests(runs) {
                demand.tests = 0;
            }
            plan.push(planned);
        }
    }
    plan
}

/// Whether an argument is part of the name of each test that ran, as after `-k`.
fn picks_by_name(command: &CommandCheck, report: &Report) -> bool {
    let arguments = &command.argv.words()[1..];
    let mut parts: Vec<&str> = arguments
        .iter()
        .flat_map(|argument| argument.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();
    parts.retain(|part| part.len() > 2 && !WORDS_OF_ANY_RUN.contains(part));
    let is_picked = |test| parts.iter().any(|part| own_name(test).contains(part));
    !report.tests.is_empty() && report.tests.keys().all(is_picked)
}

/// Then new tests may stand in for old ones, and only names can tell.
fn may_lose_tests(runs: &Runs) -> bool {
    let mut edited = runs.candidate.edits.keys();
    let rules = runs.setting.rules;
    runs.setting.spec.allow_test_changes == Some(true)
        || edited.any(|path| is_test(path) && rules.is_named_on_purpose(path))
}

/// Fills in which of the added tests fail without the rest of the change.
pub async fn prove(
    runs: &mut Runs<'_, '_>,
    run: &CheckRun,
    written: &Written,
    comparisons: &mut [Comparison],
) -> Result<()> {
    let mut plan = runs.plan();
    plan.retain(|planned| {
        let passing = run.checked[planned.index].tests_that(Status::Passed);
        !comparisons[planned.index].added.is_disjoint(&passing)
    });
    let tests = &written.only_tests;
    if plan.is_empty() || tests.edits.is_empty() || tests.edits == runs.candidate.edits {
        return Ok(());
    }
    for planned in &mut plan {
        let added = &comparisons[planned.index].added;
        planned.only = Some(with_their_families(added, &run.checked[planned.index]));
        planned.part = Part::Counts;
    }
    let plan = runs.with_builds(plan, run);
    let occasion = Occasion::Other("new tests, without the change");
    for done in runs.clean(tests, &plan, occasion).await?.checked {
        let comparison = &mut comparisons[done.index];
        let mut tried = with_their_families(&comparison.added, &run.checked[done.index]);
        let base = runs.baseline.check(done.index);
        let was_loaded = |test: &TestName| done.status(test).is_some();
        // Of the old names, only one that has passed until now can belong to a new case.
        tried.retain(|test| {
            let may_be_new = base.status(test) == Some(Status::Passed) && was_loaded(test);
            comparison.added.contains(test) || may_be_new
        });
        let had_failures = !base.tests_that(Status::Failed).is_empty();
        let failing = not_passed(&done, tried);
        comparison.proven = &failing & &comparison.added;
        // An old failure may have been pushed on to such a name too.
        if !had_failures {
            for test in &failing - &comparison.added {
                comparison.take_as_proven(test);
            }
        }
    }
    Ok(())
}

/// The passing cases of the same tests. Where cases are known by their number, a new one in the
/// middle takes an old one's name.
fn with_their_families(tests: &Names, done: &Checked) -> Names {
    let families: BTreeSet<&str> = tests.iter().map(TestName::family).collect();
    let mut passing = done.tests_that(Status::Passed);
    passing.retain(|test| families.contains(test.family()));
    passing
}

/// A test that cannot even load without the change fails without it.
fn not_passed(done: &Checked, mut tests: Names) -> Names {
    let could_not_load = done.has_failed() && done.report().is_none_or(|it| it.broken > 0);
    tests.retain(|test| match done.status(test) {
        Some(status) => status == Status::Failed,
        None => could_not_load,
    });
    tests
}

/// Whether the command names a file, module or folder that has only new tests.
fn names_only_new(command: &CommandCheck, added: &[&RelPath], base_tests: &[&RelPath]) -> bool {
    let arguments = &command.argv.words()[1..];
    for word in arguments
        .iter()
        .flat_map(|argument| argument.split_whitespace())
    {
        let name = word.split("::").next().unwrap_or_default();
        let as_module = format!("{}.py", name.replace('.', "/"));
        let as_cargo_target = format!("tests/{name}.rs");
        for spelling in [name, &as_module, &as_cargo_target] {
            let Some(named) = RelPath::resolve(command.folder(), spelling) else {
                continue;
            };
            let holds_any =
                |tests: &[&RelPath]| tests.iter().any(|test| test.is_within(named.as_str()));
            if holds_any(added) && !holds_any(base_tests) {
                return true;
            }
        }
    }
    false
}

/// Whether the base has test files that this command could be expected to run.
fn has_tests_for(command: &CommandCheck, report: Option<&Report>, base_tests: &[&RelPath]) -> bool {
    base_tests.iter().any(|path| {
        let is_support = matches!(path.file_name(), "__init__.py" | "conftest.py" | ".gitkeep");
        !is_support
            && path.is_within(command.folder())
            && report.is_none_or(|report| report.is_of_language(path.extension()))
    })
}
