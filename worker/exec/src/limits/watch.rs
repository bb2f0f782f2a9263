//! Measuring a running command against its allowance.

use std::io;
use std::time::{Duration, Instant};

use super::amounts::{Allowance, Excess};
use super::disks::Disks;
use super::family::{self, Family};
use super::gauge::pause_for;

/// Most commands are over before they could have used much.
const FIRST_LOOK_AFTER: Duration = Duration::from_millis(20);
/// After a measurement, the watch rests for this many times as long as that took.
const REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(250);

pub struct Watch {
    allowance: Allowance,
    family: Family,
    family_due: Instant,
    disks: Disks,
}

impl Watch {
    /// Call it before entering a sandbox.
    pub fn prepare() {
        family::go_first_when_memory_runs_out();
    }

    /// Call it before starting anything.
    pub fn begin(allowance: Allowance) -> io::Result<Self> {
        let disks = Disks::new(&allowance.folders, allowance.limits.disk_bytes);
        Ok(Self {
            family: Family::found(&allowance.limits, disks.largest_file())?,
            family_due: Instant::now() + FIRST_LOOK_AFTER,
            allowance,
            disks,
        })
    }

    pub fn next_look(&self) -> Instant {
        self.family_due.min(self.disks.due)
    }

    /// Measures what is due.
    pub fn look(&mut self) -> Option<Excess> {
        if self.disks.due <= Instant::now()
            && let Some(excess) = self.disks.look(|| self.family.bytes_written())
        {
            return Some(excess);
        }
        if self.family_due <= Instant::now() {
            return self.look_at_family();
        }
        None
    }

    /// For a command that has ended by itself, perhaps at one of the system's own limits.
    pub fn last_look(&mut self, has_failed: bool) -> Option<Excess> {
        self.disks.last_look(has_failed)
    }

    fn look_at_family(&mut self) -> Option<Excess> {
        let started = Instant::now();
        let limits = self.allowance.limits;
        let folders = self.allowance.memory_folders.iter();
        let in_files: u64 = folders
            .filter_map(|folder| fs4::statvfs(folder).ok())
            .map(|space| space.total_space().saturating_sub(space.free_space()))
            .sum();
        let for_processes = limits.memory_bytes.saturating_sub(in_files);
        let usage = self.family.usage(for_processes);
        if usage.processes > limits.processes {
            return Some(Excess::Processes {
                limit: limits.processes,
            });
        }
        let Some(left) = for_processes.checked_sub(usage.memory_bytes) else {
            return Some(Excess::Memory {
                limit_bytes: limits.memory_bytes,
            });
        };
        let rest = (started.elapsed() * REST).min(LONGEST_REST);
        self.family_due = Instant::now() + pause_for(left).max(rest);
        None
    }
}
