//! What a person should know of the run on the base. These are guesses, so none ends a job.

use std::path::Path;

use agentloop_exec::{Ending, Loopback, Plan};
use agentloop_observe::Status;
use agentloop_spec::{CommandCheck, Spec};
use agentloop_text as text;

use crate::checks::{CheckRun, Checked};
use crate::tampering;

const MAX_NAMES_TO_PASTE: usize = 50;

const NO_NETWORK: [&str; 13] = [
    "WinError 10013",
    "network is unreachable",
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

/// Things about the spec or the machine that may stand in the way of any pass.
pub fn obstacles(spec: &Spec, run: &CheckRun, sandbox: Option<&Plan>) -> Vec<String> {
    let mut hints = Vec::new();
    for (check, done) in spec.checks.iter().zip(&run.checked) {
        let (Some(command), Some(finished)) = (check.command(), done.finished()) else {
            continue;
        };
        let name = text::quoted(&check.name);
        if finished.ending == Ending::TimedOut {
            let seconds = command.timeout.as_secs_f64();
            hints.push(format!(
                "{name} timed out on the base. If it only needs longer than {seconds} s, raise \
                 that check's \"timeout\"."
            ));
        }
        if let Ending::Stopped(excess) = finished.ending {
            let way_out = excess.way_out();
            hints.push(format!(
                "{name} was {excess} on the base. If it needs that much, {way_out}."
            ));
        }
        if done
            .report()
            .is_some_and(|report| report.counts.executed() == 0)
        {
            hints.push(format!(
                "{name} runs no test on the base. Unless the model is to write them, correct its \
                 command."
            ));
        }
        if done.has_failed()
            && let Some(sandbox) = sandbox
            && let Some(hint) = about_sandbox(command, &finished.output, sandbox)
        {
            hints.push(format!("The sandbox may be why {name} fails: {hint}."));
        }
    }
    let mut rewritten: Vec<_> = run.disturbance.altered.keys().collect();
    rewritten.retain(|path| !tampering::may_be_state(path));
    if !rewritten.is_empty() {
        hints.push(format!(
            "The checks rewrite {}. A formatter or a generator belongs in \"fix\".",
            text::list(rewritten, 5)
        ));
    }
    hints
}

/// The line that would excuse a check's failures on the base.
pub fn may_fail_line(done: &Checked) -> Option<String> {
    let failing = done.tests_that(Status::Failed);
    if !done.has_failed() || failing.is_empty() {
        return None;
    }
    let shown = failing.iter().take(MAX_NAMES_TO_PASTE);
    let names: Vec<String> = shown.map(text::quoted).collect();
    let first = if failing.len() > names.len() {
        format!(" (the first {} of {})", names.len(), failing.len())
    } else {
        String::new()
    };
    Some(format!(
        "To excuse the failures of {} that are not the goal's{first}, add to that check:\n  \
         \"may_fail\": [{}]",
        text::quoted(&done.result.name),
        names.join(", ")
    ))
}

/// What the sandbox seems to have stopped, and the setting that allows it.
pub fn about_sandbox(command: &CommandCheck, output: &str, plan: &Plan) -> Option<String> {
    let is_image = plan.traits.has_own_system;
    if !is_image && let Some(path) = path_out_of_sight(output, plan) {
        return Some(format!(
            "it cannot see {path}. Start the worker with --sandbox-read {path}"
        ));
    }
    let lacks_network = NO_NETWORK.iter().any(|words| output.contains(words));
    if lacks_network && plan.traits.loopback == Loopback::Closed {
        return Some(
            "it has no network but a proxy, and no loopback. Download what it needs in \"setup\", \
             or use --isolation process"
                .into(),
        );
    }
    if output.contains("Read-only file system") || output.contains("EROFS") {
        let way_out = if is_image {
            ""
        } else {
            ", or use --isolation process"
        };
        return Some(format!(
            "it can write only in the workspace and the temporary folder. Change that{way_out}"
        ));
    }
    if !lacks_network || command.network {
        return None;
    }
    let lack = if plan.has_loopback() {
        "it has no network"
    } else {
        "it has no network, not even a loopback"
    };
    Some(format!(
        "{lack}. Download what it needs in \"setup\", or give the check \"network\": true"
    ))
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
    is_ordinary && plan.keeps_out_of(path)
}
