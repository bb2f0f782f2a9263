//! A spec's `image`: each command runs in a container of its own, by Podman or Docker.

pub mod engine;
pub mod image;
pub mod inside;
pub mod invocation;
mod own_files;
pub mod survey;
