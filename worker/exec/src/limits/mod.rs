//! Limits on a command's memory, processes and disk.
//!
//! Its supervisor measures what it uses and stops it, and so can say why. The system's own limits
//! stand a little further out, for what grows faster than it can be measured.

pub mod amounts;
mod disks;
#[cfg_attr(target_os = "linux", path = "family/linux.rs")]
#[cfg_attr(target_os = "macos", path = "family/macos.rs")]
#[cfg_attr(windows, path = "family/windows.rs")]
mod family;
mod gauge;
pub mod machine;
pub mod watch;
