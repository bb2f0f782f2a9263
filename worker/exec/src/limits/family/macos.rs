//! A command's processes on macOS.

use std::io;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::limits::amounts::{Limits, Usage};
use crate::limits::gauge::Space;

/// All that is in this process's session.
pub struct Family(System);

impl Family {
    /// The system has a limit on each user's processes already.
    pub fn found(_: &Limits, _largest_file: Option<u64>) -> io::Result<Self> {
        System::new().map(Self).map_err(io::Error::other)
    }

    pub fn usage(&mut self, _exact_above: u64) -> Usage {
        let members = self.members(ProcessRefreshKind::nothing().with_memory());
        Usage {
            memory_bytes: members.iter().map(|process| process.memory()).sum(),
            processes: members.len() as u32,
        }
    }

    pub fn bytes_written(&mut self) -> u64 {
        let members = self.members(ProcessRefreshKind::nothing().with_disk_usage());
        let written = |process: &&Process| process.disk_usage().total_written_bytes;
        members.iter().map(written).sum()
    }

    fn members(&mut self, wanted: ProcessRefreshKind) -> Vec<&Process> {
        self.0
            .refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let own = sysinfo::Pid::from_u32(std::process::id());
        let all = self.0.processes().values();
        all.filter(|process| process.pid() != own && process.session_id() == Some(own))
            .collect()
    }
}

/// macOS has no such order.
pub fn go_first_when_memory_runs_out() {}

/// Without bounds if the system does not say.
pub fn machine_memory() -> u64 {
    let Ok(mut system) = System::new() else {
        return u64::MAX;
    };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.total_memory()
}

/// APFS has room for as many files as it has space for.
pub fn room_for_files(_: &Path) -> Option<Space> {
    None
}
