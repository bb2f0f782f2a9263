//! A check's words and variables. Nothing that is added here changes whether the check passes.

use std::collections::BTreeSet;

use agentloop_exec::{Environment, Host, variable_name};
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::runners::program_name;
use agentloop_spec::CommandCheck;
use agentloop_workspace::{Setting, Workspace};

use crate::command::mentions::{Mentions, Use};
use crate::command::selection;
use crate::names::TestName;
use crate::probe::Probe;
use crate::run::Runner;
use crate::written::OUR_TRX;

const DEFAULTS: [(&str, &str); 4] = [
    ("DOTNET_CLI_UI_LANGUAGE", "en"),
    // Otherwise Microsoft.Testing.Platform tells only a log file why a test failed.
    ("TestingPlatformShowTestsFailure", "true"),
    // These two would replay a test's output from their caches.
    ("TURBO_FORCE", "true"),
    ("NX_SKIP_NX_CACHE", "true"),
];
/// Only `go test` knows these flags, so `go build` and the rest print what they always do.
const GO_FLAGS: [&str; 2] = ["-test.v=true", "-count=1"];

pub struct Prepared<'a> {
    pub words: Vec<String>,
    pub env: Environment,
    /// The runner that was told to leave tests out. The probe speaks for its own runners.
    pub narrowed: Option<Runner>,
    /// Cargo prints more than the check asked for.
    pub is_louder: bool,
    host: &'a Host,
}

impl<'a> Prepared<'a> {
    pub fn new(
        setting: Setting<'a>,
        workspace: &Workspace,
        project: &Project,
        command: &CommandCheck,
        probe: &Probe,
        only: Option<&BTreeSet<TestName>>,
    ) -> Result<Self> {
        let mut prepared = Self {
            words: command.argv.words().to_vec(),
            env: Environment::new(),
            narrowed: None,
            is_louder: false,
            host: setting.host,
        };
        for (name, value) in DEFAULTS {
            prepared.env.insert(variable_name(name), value.into());
        }
        for (name, value) in &command.env {
            prepared.env.insert(variable_name(name), value.clone());
        }
        let mentions = Mentions::find(&prepared.words, project, setting.rules.invocations())?;
        prepared.load_probe(probe, &mentions);
        prepared.ask_go(&mentions, only);
        prepared.ask_dotnet();
        prepared.ask_gradle(probe);
        match Runner::named_by(&prepared.words) {
            Some(Runner::Cargo) if prepared.starts("cargo", "test") => prepared.ask_cargo(only),
            Some(Runner::Cargo) if prepared.starts("nextest", "run") => prepared.ask_nextest(only),
            Some(Runner::Ctest) => prepared.ask_ctest(only),
            _ => prepared.take_detours(probe, &mentions, workspace)?,
        }
        Ok(prepared)
    }

    fn load_probe(&mut self, probe: &Probe, mentions: &Mentions) {
        if mentions.python_path != Use::GivesDefault {
            let separator = if cfg!(windows) { ";" } else { ":" };
            self.prepend(
                "PYTHONPATH",
                &probe.python_folder().to_string_lossy(),
                separator,
            );
        }
        if mentions.node_options != Use::GivesDefault {
            self.prepend("NODE_OPTIONS", &probe.node_option(), " ");
        }
        if program_name(&self.words[0]) == "python" {
            self.env
                .insert("AGENTLOOP_PYTHON_IS_CHECK".into(), "1".into());
        }
    }

    fn take_detours(
        &mut self,
        probe: &Probe,
        mentions: &Mentions,
        workspace: &Workspace,
    ) -> Result<()> {
        let path = self.env.get("PATH").cloned().or(workspace.path_of_checks());
        if let Some(path) = path
            && let Some(path) = lay_detours(self.host, probe, mentions, &path)?
        {
            self.env.insert("PATH".into(), path);
            self.is_louder = mentions.quiet_cargo;
        }
        Ok(())
    }

    fn ask_go(&mut self, mentions: &Mentions, only: Option<&BTreeSet<TestName>>) {
        let mut flags = GO_FLAGS.map(String::from).to_vec();
        // The check's own filter would win.
        let has_filter = self.words.iter().any(|word| word.starts_with("-run"));
        if !has_filter && let Some(filter) = only.and_then(selection::for_go) {
            flags.push(format!("-run={filter}"));
            self.narrowed = Some(Runner::Go);
        }
        let is_direct = program_name(&self.words[0]) == "go" && self.starts("go", "test");
        if is_direct && !self.has("-C") {
            // A variable would also reach any go that a test starts.
            self.words.splice(2..2, flags);
        } else if mentions.go_flags == Use::None {
            self.prepend("GOFLAGS", &flags.join(" "), " ");
        } else {
            // A Makefile may hand $(GOFLAGS) to `go build`, so only the stand-in sets them.
            self.env
                .insert("AGENTLOOP_GO_FLAGS".into(), flags.join(" "));
        }
    }

    fn ask_gradle(&mut self, probe: &Probe) {
        if matches!(program_name(&self.words[0]).as_str(), "gradle" | "gradlew") {
            let script = probe.gradle_script().to_string_lossy().into_owned();
            self.words.extend(["--init-script".into(), script]);
            self.add_option("--continue");
        }
    }

    /// MSBuild takes a variable as a property, and a bare semicolon as the end of one logger.
    fn ask_dotnet(&mut self) {
        let logger = format!("trx%3BLogFilePrefix={OUR_TRX}");
        self.env
            .entry(variable_name("VSTestLogger"))
            .or_insert(logger);
    }

    fn ask_cargo(&mut self, only: Option<&BTreeSet<TestName>>) {
        let length = self.words.len();
        self.words.retain(|word| word != "-q" && word != "--quiet");
        self.is_louder = self.words.len() < length;
        // Otherwise a test that has always failed would hide those of every later binary.
        self.add_option("--no-fail-fast");
        if let Some(names) = only.and_then(selection::for_cargo) {
            for word in ["--", "--exact"] {
                if !self.has(word) {
                    self.words.push(word.into());
                }
            }
            self.words.extend(names);
            self.narrowed = Some(Runner::Cargo);
        }
    }

    fn ask_nextest(&mut self, only: Option<&BTreeSet<TestName>>) {
        let decides = |word: &String| word.contains("-fail") || word.ends_with("ff");
        if !self.words.iter().any(decides) {
            self.add_option("--no-fail-fast");
        }
        if let Some(filter) = only.and_then(selection::for_nextest) {
            self.add_option(&format!("-E{filter}"));
            self.narrowed = Some(Runner::Cargo);
        }
    }

    fn ask_ctest(&mut self, only: Option<&BTreeSet<TestName>>) {
        let runs_another_command = self.has("--test-command") || self.has("--");
        if !runs_another_command && let Some(filter) = only.and_then(selection::for_ctest) {
            self.words.extend(["-R".into(), filter]);
            self.narrowed = Some(Runner::Ctest);
        }
    }

    /// Whether `subcommand` is the first word after `program` that is no option.
    fn starts(&self, program: &str, subcommand: &str) -> bool {
        let from_program = self
            .words
            .iter()
            .skip_while(|word| program_name(word) != program);
        let mut arguments = from_program
            .skip(1)
            .filter(|word| !word.starts_with(['-', '+']));
        arguments.next().is_some_and(|word| word == subcommand)
    }

    fn has(&self, wanted: &str) -> bool {
        self.words.iter().any(|word| word == wanted)
    }

    /// Adds it before any `--`, unless it is there.
    fn add_option(&mut self, option: &str) {
        if !self.has(option) {
            let end = self.words.iter().position(|word| word == "--");
            self.words
                .insert(end.unwrap_or(self.words.len()), option.into());
        }
    }

    fn prepend(&mut self, name: &str, start: &str, separator: &str) {
        let value = match self.env.get(name).or(self.host.env.get(name)) {
            Some(rest) if !rest.is_empty() => format!("{start}{separator}{rest}"),
            _ => start.to_owned(),
        };
        self.env.insert(name.into(), value);
    }
}

#[cfg(unix)]
use crate::command::detours::lay as lay_detours;

/// A stand-in would have to be a program here, as a script cannot pass its words on unchanged.
#[cfg(windows)]
fn lay_detours(_: &Host, _: &Probe, _: &Mentions, _: &str) -> Result<Option<String>> {
    Ok(None)
}
