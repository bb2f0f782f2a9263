//! The queue's operations. Each part is a struct whose fields are all that it can reach, and each
//! operation that changes something is one transaction.
//!
//! What a person can do to a job is in `verbs`, what a worker can do is in `leases`, `calls` and
//! `checkpoints`, and `job_views` and `reports` only read.

pub mod access;
pub mod backup;
pub mod budget;
pub mod calls;
pub mod chains;
pub mod checkpoints;
pub mod clearing;
pub mod collector;
pub mod fleet;
pub mod housekeeper;
pub mod intake;
pub mod job_rules;
pub mod job_views;
pub mod lab;
pub mod leases;
mod picks;
pub mod projects;
pub mod publishing;
pub mod reaper;
pub mod reports;
pub mod rereading;
pub mod results;
pub mod sequels;
pub mod stores;
pub mod tokens;
pub mod verbs;
pub mod workers;
