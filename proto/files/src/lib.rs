//! A job's files: frozen at submit, kept in object stores, and delivered to the user's repository.

pub mod attributes;
mod freeze;
mod libgit2;
pub mod repo;
pub mod sequel;
pub mod snapshot;
pub mod submit;
