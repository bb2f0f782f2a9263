//! Ruff's formatter or Black, in the version that the project uses.

use crate::commands::init::project::{Project, calls_of, has_phrase};
use crate::commands::init::python::manifest::Manifest;
use crate::commands::init::stack::{Stack, Words, words, words_and};

struct Formatter {
    package: &'static str,
    command: &'static str,
    /// Its table in `pyproject.toml`. That of Ruff's linter says nothing about format.
    settings: &'static str,
    hook: &'static str,
    /// So that a trial leaves nothing in the checkout.
    check_options: &'static str,
}

const FORMATTERS: [Formatter; 2] = [
    Formatter {
        package: "ruff",
        command: "ruff format",
        settings: "tool.ruff.format",
        hook: "id: ruff-format",
        check_options: "--check --no-cache",
    },
    Formatter {
        package: "black",
        command: "black",
        settings: "tool.black",
        hook: "id: black",
        check_options: "--check",
    },
];

/// Returns the requirement that installs it.
pub fn add(project: &Project, manifest: &Manifest, stack: &mut Stack) -> Option<String> {
    let hooks = project.text(".pre-commit-config.yaml");
    let formatter = FORMATTERS.iter().find(|formatter| {
        manifest.has(formatter.settings)
            || has_phrase(&hooks, formatter.hook)
            || project.runs(formatter.command)
    })?;
    let Formatter {
        package,
        command,
        check_options,
        ..
    } = formatter;
    let version = hook_version(&hooks, formatter.hook).or(manifest.pinned_version(package));
    let own_arguments = own_arguments(project, command);
    let is_in_use = if has_phrase(&hooks, formatter.hook) {
        is_plain_hook(&hooks, formatter.hook)
    } else {
        own_arguments.is_some() || (manifest.has(formatter.settings) && version.is_some())
    };
    let arguments = own_arguments.unwrap_or_else(|| words("."));

    let installed = installed_version(project, package);
    // Another version would format in its own way, so its verdict tells nothing.
    let can_try = installed.is_some() && (version.is_none() || version == installed.as_deref());
    let is_formatted = if can_try {
        let check = words_and(&format!("{command} {check_options}"), &arguments);
        project.is_formatted(&check) == Some(true)
    } else {
        is_in_use
    };
    if !is_formatted {
        stack.leave_out_formatter(command);
        return None;
    }
    stack.fix = Some(words_and(&format!("python -m {command} -q"), &arguments));
    Some(match version.or(installed.as_deref()) {
        Some(version) => format!("{package}=={version}"),
        None => package.to_string(),
    })
}

/// The files and settings that CI or a task gives it.
fn own_arguments(project: &Project, command: &str) -> Option<Words> {
    let lines = project.task_lines();
    let mut calls = calls_of(lines.iter().map(String::as_str), command);
    for call in &mut calls {
        call.retain(|word| word != "--check" && word != "--diff");
    }
    let is_place = |word: &String| word == "." || project.has(word.trim_end_matches('/'));
    calls.into_iter().find(|call| call.iter().any(is_place))
}

/// Whether the hook covers every file, with the settings that `pyproject.toml` has.
fn is_plain_hook(hooks: &str, hook: &str) -> bool {
    let narrows = |line: &str| {
        ["args:", "exclude:", "files:"]
            .iter()
            .any(|key| line.starts_with(key))
    };
    let from_hook = hooks.lines().skip_while(|line| !has_phrase(line, hook));
    let mut own_lines = from_hook
        .skip(1)
        .map(str::trim)
        .take_while(|line| !line.starts_with('-'));
    !hooks.lines().any(narrows) && !own_lines.any(narrows)
}

fn installed_version(project: &Project, package: &str) -> Option<String> {
    let said = project
        .try_out(&words(&format!("{package} --version")))?
        .stdout;
    let said = agentloop_text::decode(&said)?.text;
    said.split_whitespace()
        .find_map(as_version)
        .map(String::from)
}

/// From the `rev` line above the hook, which has a tag, or a commit with the tag in a comment.
fn hook_version<'a>(hooks: &'a str, hook: &str) -> Option<&'a str> {
    let (above, _) = hooks.split_once(hook)?;
    let (_, repository) = above.rsplit_once("repo:")?;
    let (_, revision) = repository.split_once("rev:")?;
    revision
        .lines()
        .next()?
        .split_whitespace()
        .find_map(as_version)
}

fn as_version(word: &str) -> Option<&str> {
    let version = word.trim_matches(['"', '\'']).trim_start_matches('v');
    let is_plain = version
        .chars()
        .all(|one| one.is_ascii_alphanumeric() || one == '.');
    let starts_right = version.starts_with(|one: char| one.is_ascii_digit());
    (is_plain && starts_right && version.contains('.')).then_some(version)
}
