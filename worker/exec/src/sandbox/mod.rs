//! What a command may touch. The worker makes a `Plan`, and the command's supervisor enters it.
//!
//! A new kind of sandbox is a `Level` in `plan`, a module beside `linux`, an arm in `enter`, and a
//! place in the order that `probe` tries.

pub mod enter;
#[cfg(target_os = "linux")]
mod linux;
pub mod plan;
pub mod probe;
mod toolchains;
