//! What a command may use, and how it can use too much.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const MB: u64 = 1 << 20;

/// For each command, with all that it starts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: u64,
    pub processes: u32,
    /// `None` for half of each disk.
    pub disk_bytes: Option<u64>,
}

/// The limits, and where one command's use of them shows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allowance {
    pub limits: Limits,
    /// Where it writes to a disk. The workspace is first.
    pub folders: Vec<PathBuf>,
    /// File systems of its own that are held in memory.
    pub memory_folders: Vec<PathBuf>,
}

/// What a command's processes use together.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub memory_bytes: u64,
    pub processes: u32,
}

/// Why a command was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Excess {
    Memory {
        limit_bytes: u64,
    },
    Processes {
        limit: u32,
    },
    Disk {
        limit_bytes: u64,
    },
    /// It has taken this much, and the disk is nearly full because of that.
    RestOfDisk {
        taken_bytes: u64,
    },
    /// It has made this many, and the disk has room for few more.
    Files {
        made: u64,
    },
    /// Others have filled the disk. The command is not to blame.
    NoRoom,
}

impl Excess {
    pub fn is_about_disk(self) -> bool {
        !matches!(self, Self::Memory { .. } | Self::Processes { .. })
    }

    /// What a person can do, if the command is right to need so much.
    pub fn way_out(self) -> &'static str {
        match self {
            Self::Memory { .. } => "raise the worker's --memory-limit",
            Self::Processes { .. } => "raise the worker's --process-limit",
            Self::Disk { .. } => "raise the worker's --disk-limit",
            Self::RestOfDisk { .. } | Self::Files { .. } | Self::NoRoom => {
                "make room on the worker's disk"
            }
        }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let why = match self {
            Self::Memory { limit_bytes } => {
                format!("using more than {} MB of memory", limit_bytes / MB)
            }
            Self::Processes { limit } => format!("having more than {limit} processes at once"),
            Self::Disk { limit_bytes } => {
                format!("writing more than {} MB to disk", limit_bytes / MB)
            }
            Self::RestOfDisk { taken_bytes } => {
                format!("nearly filling the disk, with {} MB", taken_bytes / MB)
            }
            Self::Files { made } => format!("nearly filling the disk, with {made} files"),
            Self::NoRoom => "lack of room on the disk".into(),
        };
        write!(formatter, "stopped for {why}")
    }
}
