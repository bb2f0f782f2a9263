//! The mechanisms of Linux.

pub mod landlock;
pub mod mounts;
pub mod namespaces;
pub mod root_only;
pub mod seccomp;
