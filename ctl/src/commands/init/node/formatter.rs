//! Prettier or Biome, on the files that the project's own scripts give them.

use serde_json::Value;

use crate::commands::init::node::manager::Manager;
use crate::commands::init::project::{Project, calls_of};
use crate::commands::init::stack::{Stack, Words, words, words_and};

const PRETTIER_CHECKS: [&str; 4] = ["--check", "-c", "--list-different", "-l"];
const PRETTIER_OTHERS: [&str; 4] = ["--write", "-w", "--cache", "--debug-check"];

struct Formatter {
    check: Words,
    write: Words,
    /// Whether one of the project's scripts runs it on just these files.
    is_in_use: bool,
}

pub fn add(project: &Project, package: &Value, manager: &Manager, stack: &mut Stack) {
    let Some(formatter) = prettier(package).or_else(|| biome(project, package)) else {
        return;
    };
    let name = formatter.check[0].clone();
    let is_formatted = project
        .is_formatted(&formatter.check)
        .unwrap_or(formatter.is_in_use);
    if is_formatted {
        stack.fix = Some(manager.exec(formatter.write));
    } else {
        stack.leave_out_formatter(&name);
    }
}

fn depends_on(package: &Value, name: &str) -> bool {
    ["devDependencies", "dependencies"]
        .iter()
        .any(|list| package[list].get(name).is_some())
}

fn prettier(package: &Value) -> Option<Formatter> {
    if !depends_on(package, "prettier") {
        return None;
    }
    let calls = calls_in_scripts(package, "prettier");
    let is_check = |word: &String| PRETTIER_CHECKS.contains(&word.as_str());
    let checking = calls.iter().find(|call| call.iter().any(is_check));
    let mut files = checking.or(calls.first()).cloned().unwrap_or_default();
    files.retain(|word| !is_check(word) && !PRETTIER_OTHERS.contains(&word.as_str()));
    let is_in_use = !files.is_empty();
    if files.is_empty() {
        files = words(".");
    }
    Some(Formatter {
        check: words_and("prettier --check", &files),
        write: words_and("prettier --write", &files),
        is_in_use,
    })
}

fn biome(project: &Project, package: &Value) -> Option<Formatter> {
    if !depends_on(package, "@biomejs/biome") || !project.has_any("biome.json biome.jsonc") {
        return None;
    }
    let checks_all = |call: &Words| {
        ["ci", "ci .", "check", "check .", "format", "format ."].contains(&call.join(" ").as_str())
    };
    Some(Formatter {
        check: words("biome format ."),
        write: words("biome format --write ."),
        is_in_use: calls_in_scripts(package, "biome").iter().any(checks_all),
    })
}

fn calls_in_scripts(package: &Value, program: &str) -> Vec<Words> {
    let scripts = package["scripts"].as_object().into_iter().flatten();
    calls_of(scripts.filter_map(|(_, script)| script.as_str()), program)
}
