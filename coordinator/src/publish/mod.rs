//! The root's files that are views of the database, and the branches of finished jobs. One
//! background task, in `publisher`, writes them all.

pub mod delivery;
pub mod events_log;
pub mod publisher;
pub mod result_files;
pub mod service_files;
