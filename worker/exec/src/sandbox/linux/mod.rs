//! The mechanisms of Linux.

pub mod landlock;
mod mounts;
pub mod namespaces;
pub mod root_only;
mod seccomp;
