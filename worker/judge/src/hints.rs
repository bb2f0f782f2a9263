//! Telling, from a check's failure on the base, that the fault is not in the code.

use std::path::Path;

use agentloop_exec::{Ending, Finished, Plan, StartFailure};
use agentloop_rules::{PathRules, runners};
use agentloop_spec::CommandCheck;
use agentloop_text as text;

const INSTALL: &str = "Install it on the worker, or in \"setup\"";
/// What shells exit with when there is no such program.
const NOT_FOUND: i32 = 127;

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

/// Why no edit could make the check run. With `can_install`, the model may be able to add what is
/// missing.
pub fn cannot_run(
    command: &CommandCheck,
    finished: &Finished,
    can_install: bool,
    rules: &PathRules,
) -> Option<String> {
    let program = command.argv.program();
    let output = &finished.output;
    if let Ending::NotStarted(failure) = &finished.ending {
        return cannot_start(program, failure);
    }
    if program == "cargo"
        && !can_install
        && (output.contains("--offline") || output.contains("offline mode"))
    {
        return Some(
            "the sandbox has no network for cargo to fetch dependencies. Add \
             [\"cargo\", \"fetch\"] to \"setup\""
                .into(),
        );
    }
    let lacks_cargo_command = program == "cargo" && output.contains("error: no such command");
    let lacks_npm_package = !can_install && output.contains("code ENOTCACHED");
    if lacks_cargo_command || lacks_npm_package {
        return Some(format!("its runner is not installed. {INSTALL}"));
    }
    if can_install {
        return None;
    }
    let name = missing_runner(output).or_else(|| missing_program(finished, rules))?;
    Some(format!("{name} is not installed. {INSTALL}"))
}

fn cannot_start(program: &str, failure: &StartFailure) -> Option<String> {
    // A path inside the workspace may be a program that the model is to write or build.
    if program.contains(['/', '\\']) && !Path::new(program).is_absolute() {
        return None;
    }
    match failure {
        StartFailure::NoFolder { .. } => None,
        StartFailure::NotFound { .. } if program == "python" => {
            Some("no Python was found. Install one, or name it with --python".into())
        }
        StartFailure::NotFound { .. } => Some(format!(
            "{program} is not installed, or not on the worker's PATH. {INSTALL}"
        )),
        _ => Some(format!(
            "{}. If the sandbox hides it, start the worker with --sandbox-read PATH",
            text::one_line(&failure.to_string(), 300)
        )),
    }
}

/// A known runner that `python -m` or cmd.exe could not find.
fn missing_runner(output: &str) -> Option<&str> {
    let modules = output
        .lines()
        .filter_map(|line| line.split_once(": No module named "));
    // In quotes, it is an import that failed, which an edit may mend.
    let mut unquoted = modules
        .map(|(_, module)| module)
        .filter(|module| !module.starts_with('\''));
    let name = match unquoted.next() {
        Some(module) => module,
        None => output
            .split_once("' is not recognized as")?
            .0
            .rsplit('\'')
            .next()?,
    };
    let is_known = runners::tools()
        .iter()
        .any(|tool| tool.is_run_by(&[name.into()]));
    if is_known { Some(name) } else { None }
}

/// A program that a shell or make could not find.
fn missing_program<'a>(finished: &'a Finished, rules: &PathRules) -> Option<&'a str> {
    let ended_for_that =
        finished.ending == Ending::Exited(NOT_FOUND) || finished.output.contains("] Error 127");
    // In a script that loads the model's files, the name may be a function that is yet to come.
    if !ended_for_that || !rules.invocations().sourced.is_empty() {
        return None;
    }
    let mut names = finished.output.lines().filter_map(name_not_found);
    names.find(|name| !name.contains('/'))
}

fn name_not_found(line: &str) -> Option<&str> {
    let start = match line.strip_prefix("make: ") {
        Some(rest) if rest.ends_with("or directory") => {
            rest.strip_suffix(": No such file or directory")
        }
        _ => line
            .strip_suffix(": not found")
            .or(line.strip_suffix(": command not found")),
    };
    start?.rsplit(": ").next()
}

/// What the sandbox seems to have stopped, and the setting that allows it.
pub fn about_sandbox(command: &CommandCheck, output: &str, plan: &Plan) -> Option<String> {
    if let Some(path) = path_out_of_sight(output, plan) {
        return Some(format!(
            "it cannot see {path}. Start the worker with --sandbox-read {path}"
        ));
    }
    if output.contains("Read-only file system") || output.contains("EROFS") {
        return Some(
            "it can write only in the workspace and the temporary folder. Change that, or use \
             --isolation process"
                .into(),
        );
    }
    let is_offline = plan.is_offline() && !command.network;
    if is_offline && NO_NETWORK.iter().any(|words| output.contains(words)) {
        return Some(
            "it has no network. Download what it needs in \"setup\", or give the check \
             \"network\": true"
                .into(),
        );
    }
    None
}

/// A path that the output complains of, and that exists outside the sandbox.
fn path_out_of_sight<'a>(output: &'a str, plan: &Plan) -> Option<&'a str> {
    let complaints = output
        .lines()
        .filter(|line| NO_ACCESS.iter().any(|words| line.contains(words)));
    for line in complaints.take(50) {
        // In quotes, a path may hold spaces.
        let mut words = line
            .split(['\'', '"', '`'])
            .chain(line.split([' ', ':', ',']));
        if let Some(path) = words.find(|word| is_out_of_sight(Path::new(word), plan)) {
            return Some(path);
        }
    }
    None
}

fn is_out_of_sight(path: &Path, plan: &Plan) -> bool {
    let is_ordinary = path.is_absolute()
        && path.parent().is_some()
        && !path.starts_with("/proc")
        && !path.starts_with("/dev");
    is_ordinary && path.canonicalize().is_ok_and(|real| !plan.can_read(&real))
}
