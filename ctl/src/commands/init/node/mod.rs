//! Node: npm, pnpm and Yarn, with or without workspaces.

mod formatter;
mod manager;

use agentloop_spec::RelPath;
use serde_json::Value;

use self::manager::Manager;
use crate::commands::init::project::{Project, has_phrase};
use crate::commands::init::stack::{Check, Stack, Words, words};

const TEST_SCRIPTS: [&str; 4] = ["test", "test:unit", "test:ci", "tests"];
/// For a project that has a runner and no script for it.
const RUNNERS: [&str; 3] = ["vitest run", "jest", "mocha"];

pub fn detect(project: &Project) -> Option<Stack> {
    if !project.has("package.json") {
        return None;
    }
    let package = project.json("package.json");
    let manager = Manager::of(project, &package);
    let members = members(project, &package);
    let test = test_command(project, &package, &members, &manager);
    let mut stack = Stack {
        name: "Node",
        has_tests: test.is_some(),
        setup: vec![manager.install()],
        refresh: Some(manager.refresh()),
        ..Stack::default()
    };
    if let Some(build) = build_command(project, &package, &members, &manager) {
        stack.checks.push(Check::new("Node build", build));
    }
    let test = test.unwrap_or_else(|| words("node --test"));
    stack.checks.push(Check::new("Node tests", test));
    formatter::add(project, &package, &manager, &mut stack);
    Some(stack)
}

struct Member {
    folder: String,
    package: Value,
}

/// The packages of a workspace, but for the one at the top.
fn members(project: &Project, package: &Value) -> Vec<Member> {
    if package.get("workspaces").is_none() && !project.has("pnpm-workspace.yaml") {
        return Vec::new();
    }
    let mut members = Vec::new();
    for path in project.files() {
        if path.file_name() == "package.json" && !path.folder().is_empty() {
            members.push(Member {
                folder: path.folder().into(),
                package: project.json(path.as_str()),
            });
        }
    }
    members
}

/// Not the one that `npm init` writes, which only fails.
fn script<'a>(package: &'a Value, name: &str) -> Option<&'a str> {
    let script = package["scripts"][name].as_str()?;
    (!script.contains("no test specified")).then_some(script)
}

fn test_command(
    project: &Project,
    package: &Value,
    members: &[Member],
    manager: &Manager,
) -> Option<Words> {
    for name in TEST_SCRIPTS {
        // Most runners see from CI=true that nobody is watching, but not when told to watch.
        if script(package, name).is_some_and(|script| !asks_to_watch(script)) {
            return Some(manager.run(name));
        }
    }
    if members
        .iter()
        .any(|member| script(&member.package, "test").is_some())
    {
        return Some(manager.run_in_members("test"));
    }
    for command in RUNNERS.map(words) {
        if package["devDependencies"].get(&command[0]).is_some() {
            return Some(manager.exec(command));
        }
    }
    project
        .files()
        .any(is_test_file)
        .then(|| words("node --test"))
}

fn asks_to_watch(script: &str) -> bool {
    script
        .split(' ')
        .any(|word| word == "--watch" || word == "--watchAll")
}

fn is_test_file(path: &RelPath) -> bool {
    let is_code = ["js", "cjs", "mjs", "ts", "tsx"].contains(&path.extension());
    let is_named_so = has_phrase(path.file_name(), "test") || path.file_name().contains(".spec.");
    is_code && (is_named_so || path.is_within("test") || path.is_within("tests"))
}

/// Tests that import build output would otherwise find none, or that of the code before the edits.
fn build_command(
    project: &Project,
    package: &Value,
    members: &[Member],
    manager: &Manager,
) -> Option<Words> {
    let builds_first = |name| script(package, name).is_some_and(|line| has_phrase(line, "build"));
    if builds_first("test") || builds_first("pretest") {
        return None;
    }
    let mut all = members.iter();
    if all.any(|member| output_folder(project, &member.folder, &member.package).is_some()) {
        return Some(match script(package, "build") {
            Some(_) => manager.run("build"),
            None => manager.run_in_members("build"),
        });
    }
    let output = output_folder(project, "", package)?;
    let imports = [
        format!("/{output}"),
        "\"..\"".into(),
        "'..'".into(),
        "\"../\"".into(),
        "'../'".into(),
    ];
    let imports_output = |test: &RelPath| {
        let source = project.text(test.as_str());
        imports.iter().any(|import| source.contains(import))
    };
    let runs_output = script(package, "test").is_some_and(|test| has_phrase(test, &output));
    let mut tests = project.files().filter(|path| is_test_file(path));
    (runs_output || tests.any(imports_output)).then(|| manager.run("build"))
}

/// The folder of a package's entry point, if its `build` script makes that.
fn output_folder(project: &Project, folder: &str, package: &Value) -> Option<String> {
    script(package, "build")?;
    let entry = first_string(&package["exports"]).or(package["main"].as_str())?;
    let (output, _) = entry.trim_start_matches("./").split_once('/')?;
    let is_committed = project.has(RelPath::resolve(folder, output)?.as_str());
    (!is_committed).then(|| output.into())
}

fn first_string(exports: &Value) -> Option<&str> {
    match exports {
        Value::Object(choices) => first_string(choices.get(".").or(choices.values().next())?),
        other => other.as_str(),
    }
}
