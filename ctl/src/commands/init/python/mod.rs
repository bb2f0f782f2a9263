//! Python: uv, Poetry or pip. Each installs into `.venv`, with the workspace's own code editable.

mod formatter;
mod installer;
mod manifest;
mod runner;

use agentloop_spec::RelPath;

use self::installer::Installer;
use self::manifest::Manifest;
use crate::commands::init::project::Project;
use crate::commands::init::stack::{Stack, Words};

pub fn detect(project: &Project) -> Option<Stack> {
    let manifest = Manifest::of(project);
    let runner = runner::choose(project, &manifest);
    let is_near_top = |path: &&RelPath| path.names().count() <= 2;
    let mut near_top = project.files().filter(is_near_top);
    if !manifest.exists && !near_top.any(|path| path.extension() == "py") {
        return None;
    }
    let mut stack = Stack {
        name: "Python",
        has_tests: runner.has_tests,
        ..Stack::default()
    };
    stack.checks.extend(runner::static_files(project));
    stack.checks.push(runner.check);
    let mut tools = Words::new();
    if runner.needs_pytest {
        tools.push("pytest".into());
    }
    tools.extend(formatter::add(project, &manifest, &mut stack));
    Installer::of(project, &manifest).add(&manifest, &tools, &mut stack);
    Some(stack)
}
