//! Data that tests compare their results with, wherever it is kept.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{Globs, RelPath, Spec};

use crate::kinds::{self, KINDS};

const COMPARING_PROGRAMS: [&str; 4] = ["diff", "cmp", "fc", "Compare-Object"];

/// Whether the edited file is such data of the base, which the spec has not handed over.
pub fn is_changed(
    project: &Project,
    path: &RelPath,
    spec: &Spec,
    rules: &PathRules,
) -> Result<bool> {
    if !project.base.has(path) || kinds::is_source(path) {
        return Ok(false);
    }
    if kinds::is_named_as_expected(path) {
        return Ok(!is_writable_as_expected(path, spec));
    }
    let has_other_use = kinds::is_prose(path)
        || kinds::is_lock_file(path)
        || KINDS.settings.iter().any(|rule| rule.is_about(path))
        || KINDS.dependencies.iter().any(|rule| rule.is_about(path));
    if has_other_use || spec.goal.contains(path.file_name()) {
        return Ok(false);
    }
    is_known_only_to_tests(project, path, rules)
}

/// As by `golden/**` or `*.snap`.
fn is_writable_as_expected(path: &RelPath, spec: &Spec) -> bool {
    let patterns = spec.writable.iter().flat_map(|list| list.patterns());
    patterns.into_iter().any(|pattern| {
        let example = RelPath::resolve("", &pattern.replace('*', "x"));
        let example = example.and_then(|it| RelPath::resolve(it.as_str(), "x"));
        example.is_some_and(|example| kinds::is_named_as_expected(&example))
            && Globs::forbidding(std::slice::from_ref(pattern)).matches(path)
    })
}

/// A program's own data is named in its source, or else its folder is.
fn is_known_only_to_tests(project: &Project, path: &RelPath, rules: &PathRules) -> Result<bool> {
    let base = project.unedited();
    let invocations = rules.invocations();
    let is_judging = |file: &RelPath| is_test(file) || invocations.scripts.contains(file);
    let sources = project
        .base
        .manifest
        .files()
        .filter(|it| kinds::is_source(it));
    let (tests, program): (Vec<_>, Vec<_>) = sources.partition(|file| is_judging(file));

    let name = path.file_name();
    let words = &invocations.words;
    let compares = COMPARING_PROGRAMS.iter().any(|it| words.contains(*it));
    let is_compared = compares && words.iter().any(|word| word.ends_with(name));
    if program.is_empty() || !(is_compared || any_has(&base, &tests, &[name])?) {
        return Ok(false);
    }
    let mut names = vec![name.to_owned()];
    if let Some(folder) = path.folder().rsplit('/').next().filter(|it| !it.is_empty()) {
        names.extend(['"', '\'', '/'].map(|after| format!("{folder}{after}")));
    }
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    Ok(!any_has(&base, &program, &names)?)
}

fn any_has(base: &Project, files: &[&RelPath], names: &[&str]) -> Result<bool> {
    for file in files {
        if let Some(text) = base.text(file)?
            && names.iter().any(|name| text.contains(name))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
