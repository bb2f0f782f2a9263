//! The spec, as the model is told it.

use agentloop_project::Project;
use agentloop_proto::v1::Strategy;
use agentloop_spec::{GlobList, Spec};
use agentloop_text as text;

use super::sections::{bullets, titled};

/// The goal and constraints are the owner's words to the model, so they are not masked.
pub fn task(spec: &Spec, strategy: &Strategy, project: &Project) -> String {
    let mut rules = spec.constraints.clone();
    rules.push(project.hide_secrets(&standing_rules(spec, project).join(" ")));
    let mut checks = Vec::new();
    for check in &spec.checks {
        let check = project.hide_secrets(&check.kind.to_string());
        checks.push(text::shorten(&check, 2000).into_owned());
    }
    let mut text = titled("Goal", spec.goal.trim());
    text += &titled("Rules", &bullets(&rules));
    text += &titled("Checks", &bullets(&checks));
    text += &titled("Advice", strategy.guidance.trim());
    text += &titled("Lessons from earlier jobs", &bullets(&strategy.lessons));
    text
}

/// Only what the person asked for.
pub fn goal(spec: &Spec) -> String {
    titled("Goal", spec.goal.trim()) + &titled("Rules", &bullets(&spec.constraints))
}

fn standing_rules(spec: &Spec, project: &Project) -> Vec<String> {
    let mut rules = Vec::new();
    rules.push(match &spec.writable {
        Some(globs) => format!(
            "Write only: {}. Existing tests and their settings are locked unless named there, \
             but test files may be added to.",
            list(globs)
        ),
        None => "Existing tests and their settings are locked, but you may add tests.".into(),
    });
    if let Some(globs) = &spec.protected
        && !globs.patterns().is_empty()
    {
        rules.push(format!("Never change: {}.", list(globs)));
    }
    if let Some(most) = spec.max_files_changed {
        rules.push(format!(
            "Change at most {}.",
            text::count(most.get(), "file")
        ));
    }
    rules.push(match &spec.refresh {
        Some(refresh) => format!(
            "To add a dependency, edit {}; it is then installed.",
            list(&refresh.when)
        ),
        None => "You cannot install anything.".into(),
    });
    for step in spec.fix() {
        let command = project.hide_secrets(&step.argv.to_string());
        rules.push(format!(
            "`{}` is run for you before the checks.",
            text::shorten(&command, 200)
        ));
    }
    for service in spec.services() {
        let (name, port) = (text::one_line(&service.name, 100), service.port);
        rules.push(format!(
            "The service {name} is started for you on localhost:{port}."
        ));
    }
    if spec.require_new_test {
        rules.push("Add a test that fails without your change.".into());
    }
    if spec.holdout.is_some() {
        rules.push("Hidden checks follow the listed ones.".into());
    }
    rules
}

fn list(globs: &GlobList) -> String {
    globs.patterns().join(", ")
}
