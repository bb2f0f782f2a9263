//! How much a folder holds, and when a file in it was last written.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

/// What even an empty file or a folder takes, about.
const BLOCK_BYTES: u64 = 4096;

#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub bytes: u64,
    /// The start of 1970 if it has no file.
    pub last_written: SystemTime,
}

impl Extent {
    /// Follows no link, and leaves out what cannot be read.
    pub fn of(top: &Path) -> Self {
        let mut extent = Self {
            bytes: 0,
            last_written: SystemTime::UNIX_EPOCH,
        };
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            for child in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(found) = child.metadata() else {
                    continue;
                };
                extent.bytes += found.len().max(BLOCK_BYTES);
                if found.is_dir() {
                    folders.push(child.path());
                } else if let Ok(written) = found.modified() {
                    extent.last_written = extent.last_written.max(written);
                }
            }
        }
        extent
    }
}
