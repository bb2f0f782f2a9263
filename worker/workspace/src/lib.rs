//! The folder that a job's commands run in, and the commands that may change it.
//!
//! A workspace is made from a project and put back to one. That state is what setup left, with
//! the edits on top. What a check does to it never reaches a result. What `run`, `fix` and
//! `refresh` do to it is collected, and must then be admitted.

mod build_cache;
mod build_trees;
mod caches;
mod changes;
mod checkout;
mod collect;
mod commands;
mod conversions;
mod copies;
mod draft;
mod environment;
mod extras;
mod folder;
mod footprint;
mod free_writing;
mod git;
mod home;
mod ingredients;
mod litter;
mod made;
mod mask;
mod materials;
mod programs;
mod refresh;
mod reuse;
mod scan;
mod settings;
mod setup;
mod sharing;
mod spare;
mod step;
mod strip;
#[cfg(test)]
mod tests;
mod tools;
#[cfg_attr(target_os = "linux", path = "watch/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "watch/other.rs")]
mod watch;
mod workspace;

pub use build_trees::BUILD_TOOLS;
pub use changes::Disturbance;
pub use commands::{Invocation, Trust};
pub use draft::{Draft, Generated};
pub use footprint::Footprint;
pub use free_writing::{Collected, Fixed, Ran};
pub use git::GitView;
pub use ingredients::{describe_programs, key_of_setup};
pub use materials::{Materials, Setting};
pub use refresh::Installed;
pub use reuse::{Claim, Entry, Key, SHELF_BYTES, Shelf, Turn, modified, tidy_shelves};
pub use spare::Spares;
pub use step::STEP_TIMEOUT;
pub use strip::strip;
pub use workspace::{Refreshed, Workspace};
