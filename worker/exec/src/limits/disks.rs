//! Watching the disks that a command writes to.
//!
//! Asking a disk how much it has free costs next to nothing. Only when enough has gone to matter
//! is it worked out how much of that is this command's.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::amounts::Excess;
use super::family;
use super::gauge::{Gauge, Space, Unit, Verdict, pause_for};

/// A file takes at least about this much, also in the time that it takes to make it.
const BYTES_FOR_A_FILE: u64 = 64 << 10;
/// Files' times are coarser than the clock.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

pub struct Disks {
    folders: Vec<PathBuf>,
    gauges: Vec<(PathBuf, Gauge)>,
    began: SystemTime,
    pub due: Instant,
    /// As the latest search of the folders found it.
    written: Written,
    search_due: Instant,
}

/// The files that have changed since the command began.
#[derive(Default)]
struct Written {
    bytes: u64,
    files: u64,
}

impl Disks {
    pub fn new(folders: &[PathBuf], limit_bytes: Option<u64>) -> Self {
        let mut gauges = Vec::new();
        for folder in folders {
            for (unit, limit) in [(Unit::Bytes, limit_bytes), (Unit::Files, None)] {
                // Some shared folders always claim to have room for no more files.
                if let Some(space) = space(folder, unit)
                    && (unit == Unit::Bytes || space.free > 0)
                {
                    gauges.push((folder.clone(), Gauge::new(unit, space, limit)));
                }
            }
        }
        Self {
            folders: folders.into(),
            gauges,
            began: SystemTime::now() - CLOCK_SLACK,
            due: Instant::now(),
            written: Written::default(),
            search_due: Instant::now(),
        }
    }

    /// For the workspace's disk.
    pub fn largest_file(&self) -> Option<u64> {
        self.gauges.first()?.1.largest_file()
    }

    /// `counted` gives the bytes that the system has seen the command write, wherever they went.
    pub fn look(&mut self, mut counted: impl FnMut() -> u64) -> Option<Excess> {
        let mut headroom = u64::MAX;
        let mut suspects = Vec::new();
        for (folder, gauge) in &mut self.gauges {
            if let Some(space) = space(folder, gauge.unit) {
                gauge.update(space.free);
            }
            headroom = headroom.min(match gauge.unit {
                Unit::Bytes => gauge.headroom(),
                Unit::Files => gauge.headroom().saturating_mul(BYTES_FOR_A_FILE),
            });
            if gauge.verdict(u64::MAX).is_some() {
                suspects.push(*gauge);
            }
        }
        self.due = Instant::now() + pause_for(headroom);
        if suspects.is_empty() {
            return None;
        }

        let counting = Instant::now();
        let counted = counted();
        self.due = self.due.max(Instant::now() + counting.elapsed() * 4);
        let found = self.excess(&suspects, counted);
        let is_blamed = found.is_some_and(|excess| excess != Excess::NoRoom);
        if is_blamed || (found.is_none() && Instant::now() < self.search_due) {
            return found;
        }
        // The count misses space that is taken without writing, and knows nothing of files.
        self.search();
        self.excess(&suspects, counted)
    }

    pub fn last_look(&mut self, has_failed: bool) -> Option<Excess> {
        self.search_due = Instant::now();
        match self.look(|| 0) {
            None | Some(Excess::NoRoom) => {
                let is_full = self.gauges.iter().any(|(_, gauge)| gauge.is_full());
                (has_failed && is_full).then_some(Excess::NoRoom)
            }
            blamed => blamed,
        }
    }

    fn excess(&self, suspects: &[Gauge], counted_bytes: u64) -> Option<Excess> {
        suspects.iter().find_map(|gauge| {
            let written = match gauge.unit {
                Unit::Bytes => self.written.bytes.max(counted_bytes),
                Unit::Files => self.written.files,
            };
            let taken = written.min(gauge.fall());
            Some(match (gauge.verdict(written)?, gauge.unit) {
                (Verdict::NoRoom, _) => Excess::NoRoom,
                (_, Unit::Files) => Excess::Files { made: taken },
                (Verdict::FilledIt, Unit::Bytes) => Excess::RestOfDisk { taken_bytes: taken },
                (Verdict::OverLimit, Unit::Bytes) => Excess::Disk {
                    limit_bytes: gauge.limit,
                },
            })
        })
    }

    fn search(&mut self) {
        let started = Instant::now();
        self.written = Written::default();
        let mut folders = self.folders.clone();
        while let Some(folder) = folders.pop() {
            // The command is at work, so anything may have gone since it was listed.
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                // On Windows, a listing does not show what is being written to an open file.
                let Ok(found) = entry.path().symlink_metadata() else {
                    continue;
                };
                if found.modified().is_ok_and(|time| time >= self.began) {
                    self.written.bytes += size_on_disk(&found);
                    self.written.files += 1;
                }
                if found.is_dir() {
                    folders.push(entry.path());
                }
            }
        }
        self.search_due = Instant::now() + started.elapsed() * 4;
    }
}

/// `None` if the disk does not say.
fn space(folder: &Path, unit: Unit) -> Option<Space> {
    let space = match unit {
        Unit::Files => family::room_for_files(folder)?,
        Unit::Bytes => {
            let found = fs4::statvfs(folder).ok()?;
            Space {
                total: found.total_space(),
                free: found.available_space(),
            }
        }
    };
    (space.total > 0).then_some(space)
}

#[cfg(unix)]
fn size_on_disk(found: &fs::Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::blocks(found) * 512
}

#[cfg(windows)]
fn size_on_disk(found: &fs::Metadata) -> u64 {
    found.len()
}
