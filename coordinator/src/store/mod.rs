//! All SQL, as named operations on a connection.
//!
//! A query is a method of `Db`, so it works on a reader and in a transaction alike. A write is a
//! method of `Transaction`. Nothing here touches any file but the database.

mod attempts;
mod batch;
pub mod calls;
pub mod checkpoints;
pub mod database;
mod errors;
pub mod events;
pub mod facts;
mod history;
pub mod inputs;
pub mod job_row;
pub mod jobs;
pub mod lab;
pub mod lessons;
pub mod links;
#[cfg(test)]
mod migration_tests;
pub mod open;
mod publications;
pub mod questions;
pub mod results;
pub mod selections;
mod sessions;
#[cfg(test)]
mod tests;
pub mod tokens;
mod transcript;
pub mod transitions;
pub mod wholes;
pub mod workers;
mod writer;
