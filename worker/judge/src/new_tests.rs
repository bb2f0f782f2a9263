//! A new test file could swap out the code under test, so the base's tests must also pass without
//! any.

use agentloop_project::{Content, Project, differences};
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CommandCheck, RelPath, Spec};

use crate::baseline::{Baseline, tests_may_change};
use crate::checks::{CheckRun, Planned};
use crate::demand::Demand;
use agentloop_observe::Report;

/// The project less the test files that the model added unasked.
pub fn without(project: &Project, rules: &PathRules) -> Project {
    let mut rest = project.clone();
    for (path, content) in &project.edits {
        if !is_test(path) || project.base.has(path) || rules.is_named_on_purpose(path) {
            continue;
        }
        // A `mod` line may name a Rust file, so that one is emptied instead.
        let emptied = match content {
            Some(content) if path.extension() == "rs" => Some(Content {
                bytes: [].into(),
                mode: content.mode,
            }),
            _ => None,
        };
        rest.set(path.clone(), emptied);
    }
    rest
}

/// The checks to run again on `rest`, which lacks the new tests. `run` passed with them.
pub fn plan<'a>(
    spec: &'a Spec,
    baseline: &Baseline,
    run: &CheckRun,
    project: &Project,
    rest: &Project,
) -> Vec<Planned<'a>> {
    let added = differences(&project.edits, &rest.edits);
    if added.is_empty() {
        return Vec::new();
    }
    let base_tests: Vec<_> = project
        .base
        .manifest
        .files()
        .filter(|path| is_test(path))
        .collect();
    let mut plan = Vec::new();
    for (index, check) in spec.checks.iter().enumerate() {
        let Some(command) = check.command() else {
            continue;
        };
        let on_base = baseline.demands[index];
        let report = run.checked[index].report.as_ref();
        let runs_base_tests = on_base.tests > 0 || has_tests_for(command, report, &base_tests);
        if runs_base_tests && !names_only_new(command, &added, &base_tests) {
            let demand = Demand {
                report: report.is_some(),
                tests: if tests_may_change(spec, project) {
                    0
                } else {
                    on_base.tests
                },
                report_only: true,
                ..on_base
            };
            plan.push(Planned { check, demand });
        }
    }
    plan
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
            && report.is_none_or(|report| is_in_its_language(path, report))
    })
}

fn is_in_its_language(path: &RelPath, report: &Report) -> bool {
    let mut extensions = report.runners.iter().flat_map(|runner| &runner.extensions);
    extensions.any(|extension| extension == path.extension())
}
