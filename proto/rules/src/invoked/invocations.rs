//! What was found by following the checks' commands.

use std::collections::BTreeSet;

use agentloop_spec::RelPath;

use crate::runners::program_name;

#[derive(Default)]
pub struct Invocations {
    /// Files of the base that judge the work.
    pub scripts: BTreeSet<RelPath>,
    /// Shell files that those load into their own process.
    pub sourced: BTreeSet<RelPath>,
    /// Make skips a target's recipe if a file has its name.
    pub(crate) targets: BTreeSet<RelPath>,
    /// The folders that Python may start in.
    pub(crate) folders: BTreeSet<String>,
    /// Every word of the commands.
    pub words: BTreeSet<String>,
}

impl Invocations {
    /// Whether some command names this program.
    pub(crate) fn starts(&self, program: &str) -> bool {
        self.words.iter().any(|word| program_name(word) == program)
    }
}
