//! What is known about a job before the model has been asked.

use agentloop_spec::{Globs, RelPath};

#[derive(Clone, Copy)]
pub struct Clues<'a> {
    pub goal: &'a str,
    /// The whole failing output of the base, without colour and with relative paths.
    pub failures: &'a str,
    /// The files that the spec's checks name.
    pub named: &'a [RelPath],
    /// The spec's `context`. If there is one, only its files are shown, beside the guide and map.
    pub context: Option<&'a Globs>,
    /// The most bytes that the excerpts and the map may have between them.
    pub budget: usize,
}
