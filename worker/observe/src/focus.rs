//! How one run of a command differs from the usual.

use std::collections::BTreeSet;

use agentloop_spec::RelPath;

use crate::names::TestName;

#[derive(Default, Clone, Copy)]
pub struct Focus<'a> {
    /// Other tests are left out where the runner allows it, so the exit code and the counts then
    /// mean little.
    pub only: Option<&'a BTreeSet<TestName>>,
    /// The hidden checks' files, in order. They are among the edits, but they judge the model's code.
    pub hidden: &'a [RelPath],
}
