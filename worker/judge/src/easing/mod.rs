//! Changes that may make a check easier. None is wrong in itself, so none is refused. They are
//! taken out and the checks run again, which shows whether the pass rests on them.

mod expected;
mod switches;
#[cfg(test)]
mod tests;

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use crate::kinds::{self, KINDS};

pub struct Easings {
    /// The project without them.
    pub rest: Project,
    /// Each as `path: what it does`.
    pub found: Vec<String>,
}

pub fn take_out(project: &Project, spec: &Spec, rules: &PathRules) -> Result<Easings> {
    let mut easings = Easings {
        rest: project.clone(),
        found: Vec::new(),
    };
    let mut moved = switches::Moved::in_change(project)?;
    for path in project.edits.keys() {
        if rules.is_named_on_purpose(path) {
            continue;
        }
        if let Some(what) = changed_setting(project, path)? {
            easings.rest.edits.remove(path);
            easings.found.push(format!("{path}: {what}"));
        } else if expected::is_changed(project, path, spec, rules)? {
            easings.rest.edits.remove(path);
            easings
                .found
                .push(format!("{path}: changes what a test expects"));
        } else if let Some(defused) = switches::defuse(project, path, &mut moved)? {
            easings.rest.set(path.clone(), Some(defused.content));
            easings.found.extend(defused.found);
        }
    }
    Ok(easings)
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
