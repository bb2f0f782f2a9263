//! A job's files: frozen at submit, kept in object stores, and delivered to the user's repository.

pub mod repo;
pub mod snapshot;
pub mod submit;
