//! What a command may touch. The worker makes a `Plan`, and a mechanism carries it out.
//!
//! A new mechanism implements `Confinement`, has a name in `Mechanism`, and is offered in `choice`,
//! where it must pass the same `proof` as the others.

pub mod canaries;
pub mod choice;
pub mod confinement;
pub mod credentials;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod mechanism;
pub mod plan;
pub mod proof;
mod srt;
pub mod toolchains;
