//! Telling, from a check's failure on the base, that the fault is not in the code.

use std::path::Path;

use agentloop_rules::{PathRules, runners};
use agentloop_spec::CommandCheck;
use agentloop_text as text;

use super::commands::NOT_FOUND;
use crate::process::{CANNOT_START, Finished};
use crate::sandbox::{Access, Level, Plan};

/// Why no edit could make the check run. With `can_install`, the model may be able to add what is missing.
pub fn cannot_run(
    command: &CommandCheck,
    finished: &Finished,
    can_install: bool,
    rules: &PathRules,
) -> Option<String> {
    const INSTALL: &str = "Install it on the worker, or in \"setup\"";
    let (program, output) = (command.argv.program(), finished.output.trim_end());
    // A path inside the workspace may be a program that the model is to write or build.
    let is_outside = !program.contains(['/', '\\']) || Path::new(program).is_absolute();
    let missing_module = output
        .lines()
        .find_map(|line| {
            line.split_once(": No module named ")
                .filter(|(_, module)| !module.starts_with('\''))
        })
        .map(|(_, module)| module);
    // In a script that loads the model's files, an unknown name may be a function that is still to be written.
    let is_fatal = (finished.code == Some(NOT_FOUND) || output.contains("] Error 127"))
        && rules.invocations().sourced.is_empty();
    let missing_program = output.lines().find_map(|line| {
        let for_make = line
            .strip_prefix("make: ")
            .and_then(|rest| rest.strip_suffix(": No such file or directory"));
        let name = line
            .strip_suffix(": not found")
            .or(line.strip_suffix(": command not found"))
            .or(for_make)?
            .rsplit(": ")
            .next();
        name.filter(|name| is_fatal && !name.contains('/'))
    });
    let missing_on_windows = output
        .split_once("' is not recognized as")
        .and_then(|(start, _)| start.rsplit('\'').next());
    let is_known = |name: &&str| {
        runners::tools()
            .iter()
            .any(|tool| tool.is_run_by(&[(*name).into()]))
    };
    if is_outside && output == format!("{program}: not found") {
        Some(match program {
            "python" => "no Python was found. Install one, or name it with --python".into(),
            _ => format!("{program} is not installed, or not on the worker's PATH. {INSTALL}"),
        })
    } else if is_outside && finished.code == Some(CANNOT_START) && output.starts_with("agentloop: ")
    {
        Some(format!(
            "{}. If the sandbox hides it, start the worker with --sandbox-read PATH",
            text::one_line(&output["agentloop: ".len()..], 300)
        ))
    } else if program == "cargo"
        && (output.contains("--offline") || output.contains("offline mode"))
        && !can_install
    {
        Some(r#"the sandbox has no network for cargo to fetch dependencies. Add ["cargo", "fetch"] to "setup""#.into())
    } else if program == "cargo" && output.contains("error: no such command")
        || output.contains("code ENOTCACHED") && !can_install
    {
        Some(format!("its runner is not installed. {INSTALL}"))
    } else {
        let missing = missing_module
            .or(missing_on_windows)
            .filter(is_known)
            .or(missing_program);
        missing
            .filter(|_| !can_install)
            .map(|name| format!("{name} is not installed. {INSTALL}"))
    }
}

/// What the sandbox seems to have stopped, and the setting that allows it.
pub fn about_sandbox(command: &CommandCheck, output: &str, plan: &Plan) -> Option<String> {
    const NO_NETWORK: [&str; 11] = [
        "name resolution",
        "Network is unreachable",
        "Could not resolve",
        "Connection refused",
        "connection refused",
        "EAI_AGAIN",
        "ENOTFOUND",
        "ENETUNREACH",
        "ECONNREFUSED",
        "GOPROXY=off",
        "NU1301",
    ];
    const NO_ACCESS: [&str; 6] = [
        "No such file",
        "not found",
        "Permission denied",
        "ENOENT",
        "EACCES",
        "annot find",
    ];
    let is_out_of_sight = |path: &&Path| {
        let is_shown = |real: std::path::PathBuf| {
            matches!(plan.access(&real), Some(Access::Read | Access::Write))
        };
        path.is_absolute()
            && path.parent().is_some()
            && !path.starts_with("/proc")
            && !path.starts_with("/dev")
            && path.canonicalize().is_ok_and(|real| !is_shown(real))
    };
    let complaints = output
        .lines()
        .filter(|line| NO_ACCESS.iter().any(|words| line.contains(words)))
        .take(50);
    let mut paths = complaints
        .flat_map(|line| {
            line.split(['\'', '"', '`'])
                .chain(line.split([' ', ':', ',']))
        })
        .map(Path::new);
    if let Some(path) = paths.find(is_out_of_sight) {
        Some(format!(
            "it cannot see {0}. Start the worker with --sandbox-read {0}",
            path.display()
        ))
    } else if output.contains("Read-only file system") || output.contains("EROFS") {
        Some(
            "it can write only in the workspace and the temporary folder. Change that, or use --isolation process"
                .into(),
        )
    } else if plan.level == Level::Full
        && !command.network
        && NO_NETWORK.iter().any(|words| output.contains(words))
    {
        Some(r#"it has no network. Download what it needs in "setup", or give the check "network": true"#.into())
    } else {
        None
    }
}
