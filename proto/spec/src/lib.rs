//! The spec: a goal, checks and limits; its paths and globs; and errors that show their place.

mod check;
mod check_kind;
mod diagnostic;
mod globs;
mod image;
mod parse;
mod path;
mod sections;
mod service;
mod spec;
mod test_globs;
#[cfg(test)]
mod tests;
mod values;

pub use check::Check;
pub use check_kind::{CheckKind, CommandCheck, Needle};
pub use diagnostic::parse_json;
pub use globs::{GlobList, Globs};
pub use image::ImageName;
pub use parse::{MAX_SPEC_BYTES, read_text, with_goal, without_task};
pub use path::RelPath;
pub use sections::{Benchmark, Holdout, Isolation, Os, Refresh, Repo, Requires, Split, Stop};
pub use service::Service;
pub use spec::{NamedFolder, Spec, locate};
pub use test_globs::TestGlobs;
pub use values::{Amount, Argv, Count, Step};
