//! Specs that no edit could satisfy, known from the run on the base.
//!
//! A check's output is written by the user's tests and may say anything. So it only tells what to
//! look into, and the job ends only on what has been found to be so.

use std::path::Path;
use std::time::Duration;

use agentloop_exec::{Ending, Finished, StartFailure};
use agentloop_observe::Observed;
use agentloop_proto::Result;
use agentloop_rules::{is_test, runners};
use agentloop_spec::{CommandCheck, RelPath};
use agentloop_text as text;
use agentloop_workspace::{Invocation, Setting, Trust, Workspace};

use crate::checks::CheckRun;
use crate::tampering;

const INSTALL: &str = "Install it on the worker, or in \"setup\"";
/// What shells exit with when there is no such program.
const NOT_FOUND: i32 = 127;
/// What the Microsoft Store's `python.exe` exits with.
const STORE_STUB: i32 = 9009;
const FIND_MODULE: &str =
    "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";

/// Says why, as a message for the person.
pub async fn reason(
    setting: Setting<'_>,
    workspace: &Workspace<'_>,
    run: &CheckRun,
) -> Result<Option<String>> {
    for (check, done) in setting.spec.checks.iter().zip(&run.checked) {
        let (Some(command), Some(seen)) = (check.command(), &done.observed) else {
            continue;
        };
        let name = text::quoted(&check.name);
        if let Some(whence) = &seen.foreign_code {
            return Ok(Some(format!(
                "The check {name} would not see any edit: {whence}"
            )));
        }
        if done.result.passed || seen.report.is_some() {
            continue;
        }
        let inquiry = Inquiry {
            setting,
            workspace,
            command,
        };
        if let Some(why) = inquiry.cannot_run(seen).await? {
            return Ok(Some(format!("The check {name} cannot run: {why}.")));
        }
    }
    let base = &setting.materials.base;
    for path in run.disturbance.altered.keys() {
        if !tampering::may_be_state(path) && tampering::is_locked(path, base, setting.rules)? {
            return Ok(Some(format!(
                "The checks rewrite {path}, which is locked, so no round could pass. Make them \
                 leave it alone, or move that command to \"fix\" and name the file in \"writable\"."
            )));
        }
    }
    Ok(None)
}

/// Looks into a command that failed with no report.
struct Inquiry<'a> {
    setting: Setting<'a>,
    workspace: &'a Workspace<'a>,
    command: &'a CommandCheck,
}

impl Inquiry<'_> {
    async fn cannot_run(&self, seen: &Observed) -> Result<Option<String>> {
        let program = self.command.argv.program();
        let finished = &seen.finished;
        match &finished.ending {
            Ending::NotStarted(failure) if is_in_workspace(program) => {
                return self.script_cannot_start(failure);
            }
            Ending::NotStarted(failure) => {
                return Ok(cannot_start(
                    program,
                    failure,
                    self.setting.spec.image.is_some(),
                ));
            }
            Ending::Exited(code) if *code == self.command.expect_exit => {
                return Ok(self.lacks_report());
            }
            Ending::Exited(_) | Ending::TimedOut | Ending::Stopped(_) => {}
        }
        if cfg!(windows)
            && let Some(why) = self.stand_in_of_windows(finished).await?
        {
            return Ok(Some(why));
        }
        // With `refresh`, adding what is missing may be the goal.
        let can_install = self.setting.spec.refresh.is_some();
        if program == "cargo" {
            return self.about_cargo(&finished.output).await;
        }
        if can_install {
            return Ok(None);
        }
        let missing = match self.missing_module(&finished.output).await? {
            Some(name) => Some(name),
            None => self.missing_program(finished),
        };
        Ok(missing.map(|name| format!("{name} is not installed. {INSTALL}")))
    }

    /// Unless it is locked, it may be a program that the model is to write, mend or build.
    fn script_cannot_start(&self, failure: &StartFailure) -> Result<Option<String>> {
        let Some(path) = RelPath::resolve(self.command.folder(), self.command.argv.program())
        else {
            return Ok(None);
        };
        if !tampering::is_locked(&path, &self.setting.materials.base, self.setting.rules)? {
            return Ok(None);
        }
        let cause = match failure {
            StartFailure::NotFound { .. } => format!("{path} is not executable"),
            _ => text::one_line(&failure.to_string(), 300),
        };
        Ok(Some(format!(
            "{cause}. In \"argv\", put the program that runs it first, such as \"bash\", \
             \"python\" or \"powershell\", \"-File\""
        )))
    }

    /// Windows has programs of these names that only offer to install the real ones.
    async fn stand_in_of_windows(&self, finished: &Finished) -> Result<Option<String>> {
        let needs_bash = runners::program_name(self.command.argv.program()) == "bash";
        if needs_bash {
            let idle = [self.command.argv.program(), "-c", "exit"];
            if !self.probe(&idle).await?.succeeded() {
                let why = "this bash runs nothing. It is probably the launcher of WSL, with no \
                           Linux installed. Name Git's bash.exe by its full path";
                return Ok(Some(why.into()));
            }
        }
        for name in ["python", "python3"] {
            // As the check's own program, either name means the worker's Python.
            if self.is_in_commands(name) && self.command.argv.program() != name {
                let asked = self.probe(&["cmd", "/c", name, "--version"]).await?;
                let was_reached = finished.output.contains(asked.output.trim());
                if asked.ending == Ending::Exited(STORE_STUB) && was_reached {
                    return Ok(Some(format!(
                        "its script calls {name}, which here is only the Microsoft Store's stub. \
                         Put a Python of that name before it on PATH"
                    )));
                }
            }
        }
        Ok(None)
    }

    /// For a command that ended as it should.
    fn lacks_report(&self) -> Option<String> {
        let is_runner = runners::runner_of(self.command.argv.words()).is_some();
        let needs_report = is_runner || self.command.min_tests.is_some();
        let has_tests = self.setting.materials.base.manifest.files().any(is_test);
        if !needs_report || !has_tests {
            return None;
        }
        Some(
            "it ends well, but gives no report of its tests, and a pass needs one. Let a known \
             runner print its usual report; see docs/runners.md"
                .into(),
        )
    }

    async fn about_cargo(&self, output: &str) -> Result<Option<String>> {
        if output.contains("no such command")
            && let Some(name) = self.command.argv.words().get(1)
            && !self.workspace.can_find(&format!("cargo-{name}"))
        {
            return Ok(Some(format!("its runner is not installed. {INSTALL}")));
        }
        if output.contains("offline") {
            let resolving = self.probe(&["cargo", "tree", "--depth", "0"]).await?;
            if !resolving.succeeded() && resolving.output.contains("offline") {
                let why = "the sandbox has no network for cargo to fetch dependencies. Add \
                           [\"cargo\", \"fetch\"] to \"setup\"";
                return Ok(Some(why.into()));
            }
        }
        Ok(None)
    }

    /// A tool that the check starts with `python -m`.
    async fn missing_module(&self, output: &str) -> Result<Option<String>> {
        let Some((_, rest)) = output.split_once(": No module named ") else {
            return Ok(None);
        };
        let name = rest.lines().next().unwrap_or_default();
        // Any other module may be one that the model is to write.
        let mut tools = runners::tools().iter();
        if !tools.any(|tool| tool.is_run_by(&[name.into()])) || !self.is_in_commands(name) {
            return Ok(None);
        }
        let mut words = vec!["python"];
        let own: Vec<&str> = self
            .command
            .argv
            .words()
            .iter()
            .map(String::as_str)
            .collect();
        // The check may choose its Python, and how that looks for modules.
        if let Some(place) = own.windows(2).position(|pair| pair == ["-m", name]) {
            words = own[..place].to_vec();
        }
        words.extend(["-c", FIND_MODULE, name]);
        if self.probe(&words).await?.succeeded() {
            return Ok(None);
        }
        Ok(Some(name.into()))
    }

    /// A program that a shell, make or npx was to start.
    fn missing_program(&self, finished: &Finished) -> Option<String> {
        let invocations = self.setting.rules.invocations();
        // In a script that loads the model's files, the name may be a function that is yet to come.
        if !invocations.sourced.is_empty() {
            return None;
        }
        let output = &finished.output;
        let mut names = Vec::new();
        if finished.ending == Ending::Exited(NOT_FOUND) || output.contains("] Error 127") {
            names.extend(output.lines().filter_map(name_not_found));
        }
        if let Some((start, _)) = output.split_once("' is not recognized as") {
            names.extend(start.rsplit('\'').next());
        }
        if let [npx, arguments @ ..] = self.command.argv.words()
            && npx == "npx"
            && output.contains("ENOTCACHED")
        {
            names.extend(
                arguments
                    .iter()
                    .map(String::as_str)
                    .find(|it| !it.starts_with('-')),
            );
        }
        let is_missing = |name: &&str| {
            !name.contains(['/', '\\'])
                && self.is_in_commands(name)
                && !self.workspace.can_find(name)
        };
        names.into_iter().find(is_missing).map(String::from)
    }

    /// Whether the check itself has this word, or a script of its that cannot be changed.
    fn is_in_commands(&self, word: &str) -> bool {
        self.setting.rules.invocations().words.contains(word)
    }

    async fn probe(&self, words: &[&str]) -> Result<Finished> {
        let words: Vec<String> = words.iter().map(ToString::to_string).collect();
        let invocation = Invocation {
            words: &words,
            trust: Trust::Check {
                network: self.command.network,
            },
            folder: self.command.folder(),
            env: self.command.env.clone(),
            timeout: Duration::from_secs(60),
        };
        self.workspace.run_check(invocation, Box::new(|_| {})).await
    }
}

fn is_in_workspace(program: &str) -> bool {
    program.contains(['/', '\\']) && !Path::new(program).is_absolute()
}

fn cannot_start(program: &str, failure: &StartFailure, has_image: bool) -> Option<String> {
    match failure {
        StartFailure::NoFolder { .. } => None,
        StartFailure::NotFound { .. } if has_image => Some(format!(
            "{program} is not on the image's PATH. Choose an \"image\" that has it"
        )),
        _ if has_image => Some(text::one_line(&failure.to_string(), 300)),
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
