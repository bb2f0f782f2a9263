//! Setup ran on the base, but a person will run it on the change. These are the ways in which that
//! can come out differently.

use agentloop_project::{Content, Project};
use agentloop_proto::Result;
use agentloop_rules::is_test;
use agentloop_rules::manifests::Leaf;
use agentloop_spec::{Globs, RelPath, Spec};
use agentloop_text as text;
use agentloop_workspace::Refreshed;

use crate::checks::{CheckRun, Occasion};
use crate::kinds::{self, Difference, KINDS};
use crate::runs::Runs;

/// No language, compiler or database takes this.
const NONSENSE: &str = ")]} this file is broken on purpose \" ' {[(\n";

#[derive(Default)]
pub struct Gaps {
    /// For a person to judge.
    pub findings: Vec<String>,
    /// Worth saying beside a pass.
    pub notes: Vec<String>,
}

pub async fn find(runs: &mut Runs<'_, '_>, run: &CheckRun) -> Result<Gaps> {
    let spec = runs.setting.spec;
    let mut gaps = Gaps::default();
    let mut built_from = Vec::new();
    for path in runs.candidate.edits.keys() {
        let footprint = &runs.workspace.footprint;
        let is_read = footprint.read.as_ref().map(|read| read.contains(path));
        let dependencies = changed_dependencies(runs.candidate, path)?;
        if is_refreshed(spec, path) {
            if let (Some(difference), Some(refreshed)) = (dependencies, &runs.workspace.refreshed) {
                let left = still_installed(runs, path, &difference, refreshed);
                gaps.findings.extend(left);
            }
        } else if dependencies.is_some() {
            let what = format!("{path}: changes dependencies, which were not installed");
            if spec.setup().is_empty() || is_read == Some(false) {
                gaps.notes.push(format!("{what}."));
            } else {
                let finding = format!("{what}. A \"refresh\" in the spec would do that");
                gaps.findings.push(finding);
            }
        } else if footprint.written.contains(path) || runs.workspace.is_made_by_setup(path) {
            if !fix_repeats_setup(spec) {
                let finding = format!("{path}: setup writes it, which may undo the change");
                gaps.findings.push(finding);
            }
        } else if is_read == Some(true) && may_be_built_from(path) {
            built_from.push(path);
        }
    }
    for path in runs
        .workspace
        .refreshed
        .iter()
        .flat_map(|it| &it.undelivered)
    {
        gaps.findings.push(format!(
            "{path}: the install changes it, but refresh.deliver does not name it"
        ));
    }
    if !built_from.is_empty() && !are_used_by_checks(runs, run, &built_from).await? {
        gaps.findings.push(format!(
            "{}: setup reads it and the checks do not, so they ran on what setup made of the old \
             one. Make that step a check",
            text::list(built_from, 5)
        ));
    }
    Ok(gaps)
}

fn changed_dependencies(project: &Project, path: &RelPath) -> Result<Option<Difference>> {
    // A test's own manifest is its data.
    if is_test(path) && !path.file_name().contains("requirements") {
        return Ok(None);
    }
    for rule in &KINDS.dependencies {
        if let Some(mut difference) = rule.difference(project, path)? {
            difference.gone.retain(|leaf| !leaf.value.starts_with('#'));
            difference.come.retain(|leaf| !leaf.value.starts_with('#'));
            let is_any = !difference.gone.is_empty() || !difference.come.is_empty();
            return Ok(is_any.then_some(difference));
        }
    }
    Ok(None)
}

fn is_refreshed(spec: &Spec, path: &RelPath) -> bool {
    spec.refresh.as_ref().is_some_and(|refresh| {
        Globs::allowing(Some(&refresh.when)).matches(path)
            || Globs::allowing(Some(&refresh.deliver)).matches(path)
    })
}

/// Then what it writes has been made from the change already.
fn fix_repeats_setup(spec: &Spec) -> bool {
    let mut steps = spec.fix().iter();
    steps.any(|fix| {
        spec.setup()
            .iter()
            .any(|it| it.argv.words() == fix.argv.words())
    })
}

/// Installers also read a project's README, manifest and ignore files, and make nothing of them
/// that a check could use.
fn may_be_built_from(path: &RelPath) -> bool {
    let is_manifest = KINDS.settings.iter().any(|rule| rule.is_about(path))
        || KINDS.dependencies.iter().any(|rule| rule.is_about(path));
    let is_hidden = path.names().any(|name| name.starts_with('.'));
    !kinds::is_prose(path) && !kinds::is_lock_file(path) && !is_manifest && !is_hidden
}

/// Breaks the files, and sees whether the checks notice.
async fn are_used_by_checks(
    runs: &mut Runs<'_, '_>,
    run: &CheckRun,
    paths: &[&RelPath],
) -> Result<bool> {
    let mut others = runs.candidate.edits.keys();
    let is_all_that_counts = others.all(|path| paths.contains(&path) || !may_be_built_from(path));
    if is_all_that_counts && !runs.baseline.run.has_passed() {
        return Ok(true);
    }
    let mut broken = runs.candidate.clone();
    for path in paths {
        broken.set((*path).clone(), Some(Content::file(NONSENSE)));
    }
    // A linter reads every file, which says nothing of what the tests run.
    let mut plan = runs.plan();
    plan.retain(|planned| planned.check.command().is_some());
    if run.checked.iter().any(|done| done.report().is_some()) {
        plan.retain(|planned| run.checked[planned.index].report().is_some());
        plan = runs.with_builds(plan, run);
    }
    let occasion = Occasion::Other("with what setup read broken on purpose");
    Ok(plan.is_empty() || !runs.clean(&broken, &plan, occasion).await?.has_passed())
}

/// `pip install` leaves a package that is no longer asked for, and the checks may have used it.
fn still_installed(
    runs: &Runs,
    path: &RelPath,
    difference: &Difference,
    refreshed: &Refreshed,
) -> Option<String> {
    if kinds::is_lock_file(path) || runs.setting.spec.setup().is_empty() {
        return None;
    }
    let mut lock_text = String::new();
    for (path, content) in &runs.candidate.edits {
        if kinds::is_lock_file(path) {
            lock_text.extend(content.as_ref().and_then(Content::text));
        }
    }
    let lock_text = spelled_plainly(&lock_text);
    let kept: Vec<String> = difference.come.iter().map(package_name).collect();
    let mut left: Vec<String> = difference.gone.iter().map(package_name).collect();
    left.retain(|name| {
        let mut removed = refreshed.removed.iter();
        let was_removed = removed.any(|file| spelled_plainly(file).starts_with(name));
        !was_removed && !kept.contains(name) && !lock_text.contains(name)
    });
    if left.is_empty() {
        return None;
    }
    Some(format!(
        "{path}: drops {}, but the install did not remove it, so the checks may have used it",
        text::list(left, 5)
    ))
}

/// A table of dependencies has the name as a key, and a list has it at the start of each entry.
fn package_name(leaf: &Leaf) -> String {
    let is_table = |key: &String| key.to_lowercase().ends_with("dependencies");
    let table = leaf.keys.iter().rposition(is_table);
    let is_list_of_lists = leaf.keys.iter().any(|key| key == "optional-dependencies");
    let name = match table.and_then(|place| leaf.keys.get(place + 1)) {
        Some(key) if !is_list_of_lists => key.rsplit('/').next(),
        _ => {
            let is_end = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '.');
            leaf.value.trim_start_matches('-').split(is_end).next()
        }
    };
    spelled_plainly(name.unwrap_or_default())
}

fn spelled_plainly(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
