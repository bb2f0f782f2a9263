//! Changes that may make a check easier. None is wrong in itself, so none is refused. They are
//! taken out and the checks run again, which shows whether the pass rests on them.

mod expected;
mod switches;
#[cfg(test)]
mod tests;

use agentloop_observe::Status;
use agentloop_project::{Content, Project};
use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use crate::checks::{Occasion, Part};
use crate::demand::is_all_told;
use crate::kinds::{self, KINDS};
use crate::runs::Runs;

/// With more files than this, finding the ones that matter would take too many runs.
const MAX_TRIED_ALONE: usize = 4;
const MAX_LINES: usize = 10;

/// One file's part in making the checks easier.
pub struct Easing {
    pub path: RelPath,
    /// The file without that part.
    pub strict: Option<Content>,
    /// Each as `path: what it does`.
    pub found: Vec<String>,
}

pub fn find(project: &Project, spec: &Spec, rules: &PathRules) -> Result<Vec<Easing>> {
    let mut easings = Vec::new();
    let mut moved = switches::Moved::in_change(project)?;
    for path in project.edits.keys() {
        if rules.is_named_on_purpose(path) {
            continue;
        }
        let mut easing = Easing {
            path: path.clone(),
            strict: project.base.content(path)?,
            found: Vec::new(),
        };
        if let Some(what) = changed_setting(project, path)? {
            easing.found.push(format!("{path}: {what}"));
        } else if expected::is_changed(project, path, spec, rules)? {
            easing
                .found
                .push(format!("{path}: changes what a test expects"));
        } else if is_new_stub_for_source(project, path) {
            easing
                .found
                .push(format!("{path}: is checked in place of the source"));
        } else if let Some(defused) = switches::defuse(project, path, &mut moved)? {
            easing.strict = Some(defused.content);
            easing.found = defused.found;
        } else {
            continue;
        }
        easings.push(easing);
    }
    Ok(easings)
}

/// The lines for a person to judge, if the pass rests on any of the easings.
pub async fn relied_on(runs: &mut Runs<'_, '_>) -> Result<Vec<String>> {
    let easings = find(runs.candidate, runs.setting.spec, runs.setting.rules)?;
    if easings.is_empty() {
        return Ok(Vec::new());
    }
    let Some(check) = failure_without(runs, &easings).await? else {
        return Ok(Vec::new());
    };
    let mut lines = Vec::new();
    if (2..=MAX_TRIED_ALONE).contains(&easings.len()) {
        for easing in &easings {
            let alone = std::slice::from_ref(easing);
            if failure_without(runs, alone).await?.is_some() {
                lines.extend(easing.found.clone());
            }
        }
    }
    if lines.is_empty() {
        lines.extend(easings.into_iter().flat_map(|easing| easing.found));
    }
    lines.truncate(MAX_LINES);
    lines.push(format!(
        "Without that, the check {} fails.",
        text::quoted(check)
    ));
    Ok(lines)
}

/// The name of a check that fails once these are taken out.
async fn failure_without(runs: &mut Runs<'_, '_>, easings: &[Easing]) -> Result<Option<String>> {
    let mut strict = runs.candidate.clone();
    for easing in easings {
        strict.set(easing.path.clone(), easing.strict.clone());
    }
    let mut plan = runs.plan();
    plan.retain(|planned| planned.check.command().is_some());
    // A flaky test's failure is excused below, so it must not keep a slow check from running.
    for planned in &mut plan {
        planned.part = Part::Counts;
    }
    let occasion = Occasion::Other("without what may make it easier");
    for done in runs.clean(&strict, &plan, occasion).await?.checked {
        let failed = done.tests_that(Status::Failed);
        let only_flaky = !failed.is_empty()
            && failed.is_subset(&runs.baseline.flaky(done.index))
            && done.report().is_some_and(is_all_told);
        if done.has_failed() && !only_flaky {
            return Ok(Some(done.result.name));
        }
    }
    Ok(None)
}

/// A type checker reads a stub, and then no longer the module beside it.
fn is_new_stub_for_source(project: &Project, path: &RelPath) -> bool {
    let source = path
        .as_str()
        .strip_suffix(".pyi")
        .map(|stem| format!("{stem}.py"));
    let has_source = source.is_some_and(|source| project.base.manifest.get(&source).is_some());
    has_source && !project.base.has(path)
}

fn changed_setting(project: &Project, path: &RelPath) -> Result<Option<String>> {
    for rule in &KINDS.settings {
        let Some(difference) = rule.difference(project, path)? else {
            continue;
        };
        // A new project has no checks yet that could be made easier, and a new test's own
        // settings are its data.
        let has_code = project.base.manifest.files().any(kinds::is_source);
        if !has_code || (is_test(path) && !project.base.has(path)) {
            return Ok(None);
        }
        let mut changes = Vec::new();
        for (sign, leaves) in [("-", difference.gone), ("+", difference.come)] {
            for leaf in leaves {
                let shown = format!("{} {}", leaf.keys.join("."), leaf.value);
                let shown = project.hide_secrets(&shown);
                changes.push(format!("{sign}{}", text::one_line(&shown, 80)));
            }
        }
        let changes = text::list(changes, 3);
        return Ok(Some(format!("changes what is checked: {changes}")));
    }
    Ok(None)
}
