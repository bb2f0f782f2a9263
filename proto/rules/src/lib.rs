//! Which files a model may change. The worker asks before it applies a reply, and the coordinator
//! asks again.

mod additions;
mod attributes;
mod forbidden;
mod guard;
mod invoked;
pub mod manifests;
mod names;
mod path_rules;
pub mod runners;
#[cfg(test)]
mod tests;

pub use forbidden::{Forbidden, Guard};
pub use invoked::invocations::Invocations;
pub use names::{generated_folders, is_test};
pub use path_rules::{PathRules, check_file_count};
