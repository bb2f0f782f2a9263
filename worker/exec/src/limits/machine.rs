//! The limits that fit this machine.

use std::num::NonZero;

use super::amounts::{Limits, MB};
use super::family;

/// `--memory-limit`, `--process-limit` and `--disk-limit`.
#[derive(Debug, Clone, Copy, Default)]
pub struct LimitOptions {
    pub memory_mb: Option<u32>,
    pub processes: Option<u32>,
    pub disk_mb: Option<u32>,
}

pub fn limits(options: LimitOptions) -> Limits {
    let bytes = |mb: u32| u64::from(mb) * MB;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
    // The rest is for the system, the worker and its other jobs.
    let most_of_memory = || family::machine_memory() / 4 * 3;
    Limits {
        memory_bytes: options.memory_mb.map_or_else(most_of_memory, bytes),
        processes: options.processes.unwrap_or((64 * cores).max(1000)),
        disk_bytes: options.disk_mb.map(bytes),
    }
}
