//! Pushing a job's branch, its pull request, and the review comments on that.
//!
//! All of it happens on the machine that runs `ctl`, so no token reaches a coordinator or a worker.

mod address;
mod api;
mod branch;
mod comments;
mod description;
mod forge;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod inert;
mod login;
mod publish;
mod pull_request;
mod remote;
mod review;
mod site;
mod writers;

pub use branch::Branch;
pub use publish::{Options, Publishing};
pub use review::{Review, read_review};
