//! Running one command of `setup`, `refresh` or `fix`, and saying how it failed.

use std::path::Path;
use std::time::Duration;

use agentloop_exec::{Ending, Environment, StartFailure};
use agentloop_output::{Printout, gist};
use agentloop_proto::{Error, EventKind, Result};
use agentloop_rules::runners::program_name;
use agentloop_spec::{Amount, Argv};
use agentloop_text as text;

use crate::commands::{Invocation, Trust};
use crate::workspace::Workspace;

pub const STEP_TIMEOUT: Duration = Duration::from_secs(900);

impl Workspace<'_> {
    /// Runs one of the owner's commands that is no check. Returns its output if it fails.
    pub(crate) async fn run_step(
        &self,
        title: &str,
        argv: &Argv,
        timeout: Option<Amount>,
        trust: Trust,
    ) -> Result<Option<Printout>> {
        self.setting.log.log(
            EventKind::Setup,
            format!("{}: {argv}", title.to_lowercase()),
        );
        let timeout = timeout.map_or(STEP_TIMEOUT, Amount::as_seconds);
        let invocation = Invocation {
            words: argv.words(),
            trust,
            folder: "",
            env: Environment::new(),
            timeout,
        };
        let finished = self.commands.run(invocation).await?;
        let ending = match &finished.ending {
            Ending::Exited(code) => format!("ended with exit code {code}"),
            Ending::TimedOut => format!("timed out after {} s", timeout.as_secs_f64()),
            Ending::Stopped(excess) if trust == Trust::Setup => {
                format!("was {excess}. If it needs that much, {}", excess.way_out())
            }
            Ending::Stopped(excess) => format!("was {excess}"),
            Ending::NotStarted(StartFailure::Program { .. })
                if trust != Trust::Setup && self.commands.is_confined() =>
            {
                "did not start in the sandbox. If the program is a link, give the worker \
                 --sandbox-read with the folder that it leads to"
                    .into()
            }
            Ending::NotStarted(_) => "did not start".into(),
        };
        let heading = format!(
            "{title} `{}` {ending}:",
            text::shorten(&argv.to_string(), 300)
        );
        self.setting.write_down(&heading, &finished.output)?;
        if finished.succeeded() {
            let output = missing_environment(argv.words(), &self.setting.folder.workspace());
            return Ok(output.map(|output| Printout { heading, output }));
        }
        Ok(Some(Printout {
            heading,
            output: finished.output,
        }))
    }
}

/// Says so if a command was to make a Python environment, and there is none. The next step would
/// install into the user's own Python.
fn missing_environment(words: &[String], top: &Path) -> Option<String> {
    if program_name(&words[0]) != "python" {
        return None;
    }
    let place = words.windows(2).position(|pair| pair == ["-m", "venv"])?;
    let arguments = &words[place + 2..];
    let is_made = |folder: &String| top.join(folder).join("pyvenv.cfg").is_file();
    if arguments.iter().any(is_made) {
        return None;
    }
    let folder = arguments.iter().rfind(|word| !word.starts_with('-'))?;
    Some(format!(
        "It left no environment in {folder}. A Python from the Microsoft Store cannot write \
         under AppData: use a root elsewhere, or name another Python with --python."
    ))
}

pub(crate) fn could_not_repeat(failure: &Printout) -> Error {
    Error::failed(format!(
        "{} {}, though it worked earlier on these files",
        failure.heading,
        gist(&failure.output)
    ))
}
