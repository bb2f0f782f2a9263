//! What a wrapper's own text says that it will do to the runner's variables and flags.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::Invocations;
use agentloop_rules::runners::{self, program_name};
use agentloop_spec::RelPath;

const FILES_OF_WRAPPERS: [&str; 5] = [
    "makefile",
    "gnumakefile",
    "justfile",
    "taskfile.yml",
    "package.json",
];
/// How make and shells give a value only to a variable that has none.
const DEFAULTING: [&str; 5] = ["?=", ":-", "PATH:=", "-z ", "ifndef"];

/// What a wrapper does with a variable that we would set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    #[default]
    None,
    Sets,
    /// It would act differently if the variable were set already.
    GivesDefault,
}

#[derive(Debug, Default)]
pub struct Mentions {
    pub python_path: Use,
    pub node_options: Use,
    pub go_flags: Use,
    pub quiet_cargo: bool,
}

impl Mentions {
    pub fn find(words: &[String], project: &Project, invocations: &Invocations) -> Result<Self> {
        let mut mentions = Self::default();
        // A wrapper in Python has the probe, which looks after its children.
        if program_name(&words[0]) == "python" {
            return Ok(mentions);
        }
        mentions.add(&words.join(" "));
        if runners::tools().iter().any(|tool| tool.is_run_by(words)) {
            return Ok(mentions);
        }
        let scripts = invocations.scripts.iter().chain(&invocations.sourced);
        for path in project
            .paths()
            .filter(|path| is_of_a_wrapper(path))
            .chain(scripts)
        {
            mentions.add(&project.text(path)?.unwrap_or_default());
        }
        Ok(mentions)
    }

    fn add(&mut self, text: &str) {
        for line in text.lines() {
            self.python_path = self.python_path.max(use_of("PYTHONPATH", line));
            self.node_options = self.node_options.max(use_of("NODE_OPTIONS", line));
            self.go_flags = self.go_flags.max(use_of("GOFLAGS", line));
            let is_quiet = line.contains(" -q") || line.contains(" --quiet");
            self.quiet_cargo |=
                is_quiet && line.contains(" test") && line.to_lowercase().contains("cargo");
        }
    }
}

fn is_of_a_wrapper(path: &RelPath) -> bool {
    let name = path.file_name();
    FILES_OF_WRAPPERS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

fn use_of(variable: &str, line: &str) -> Use {
    if !line.contains(variable) {
        Use::None
    } else if DEFAULTING.iter().any(|sign| line.contains(sign)) {
        Use::GivesDefault
    } else {
        Use::Sets
    }
}
