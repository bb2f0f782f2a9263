//! The folder that a job's commands run in, and the commands that may change it.
//!
//! A workspace is made from a project and put back to one. It has three states: after setup, after
//! the base's checks, and that with some edits on top. What a check does to it never reaches a
//! result. What `run`, `fix` and `refresh` do to it is collected, and must then be admitted.

mod build_cache;
mod caches;
mod checkout;
mod collect;
mod commands;
mod conversions;
mod draft;
mod environment;
mod folder;
mod free_writing;
mod git;
mod litter;
mod made;
mod mask;
mod materials;
mod scan;
mod spare;
#[cfg(test)]
mod tests;
mod tools;
mod workspace;

pub use checkout::Disturbance;
pub use commands::{Invocation, Trust};
pub use draft::{Draft, Generated};
pub use free_writing::{Collected, Fixed, Ran};
pub use git::GitView;
pub use materials::{Materials, Setting};
pub use spare::Spares;
pub use workspace::{Installed, Workspace};
