//! Telling a finished file from one that is still being written.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agentloop_disk::Stamp;
use agentloop_spec as spec;
use serde::de::IgnoredAny;
use tokio::time::Instant;

const QUIET: Duration = Duration::from_secs(1);
/// A file that is empty or ends in mid-JSON may be a copy that has stalled, so it gets longer.
const QUIET_IF_UNFINISHED: Duration = Duration::from_secs(15);

/// The files of a folder, and since when each has been as it is.
#[derive(Default)]
pub struct Sightings(HashMap<PathBuf, Sighting>);

struct Sighting {
    stamp: Stamp,
    modified: SystemTime,
    since: Instant,
}

impl Sightings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Looks again, and returns the files that are finished, oldest first.
    pub fn finished_files(&mut self, folder: &Path) -> Vec<PathBuf> {
        let before = std::mem::take(&mut self.0);
        let mut finished = Vec::new();
        for file in specs_in(folder) {
            // It has been removed since the folder was listed.
            let Ok(found) = fs::metadata(&file) else {
                continue;
            };
            let stamp = Stamp::of(&found);
            let since = match before.get(&file) {
                Some(earlier) if earlier.stamp == stamp => earlier.since,
                _ => Instant::now(),
            };
            if is_finished(&file, since.elapsed()) {
                finished.push(file.clone());
            }
            // Where the system has no such time, the names give the order.
            let modified = found.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            self.0.insert(
                file,
                Sighting {
                    stamp,
                    modified,
                    since,
                },
            );
        }
        finished.sort();
        finished.sort_by_key(|file| self.0[file].modified);
        finished
    }

    /// Whether the file still is as it was at the last look.
    pub fn is_unchanged(&self, file: &Path) -> bool {
        match (self.0.get(file), fs::metadata(file)) {
            (Some(sighting), Ok(found)) => sighting.stamp == Stamp::of(&found),
            _ => false,
        }
    }
}

pub fn specs_in(folder: &Path) -> Vec<PathBuf> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!(folder = %folder.display(), %error, "cannot list a folder");
            }
            return Vec::new();
        }
    };
    // An entry that cannot be read now is found at the next look.
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|path| is_spec(path)).collect()
}

fn is_spec(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ending.eq_ignore_ascii_case("json") && path.is_file()
}

fn is_finished(file: &Path, quiet_for: Duration) -> bool {
    if quiet_for < QUIET {
        return false;
    }
    quiet_for >= QUIET_IF_UNFINISHED || !looks_unfinished(file)
}

fn looks_unfinished(file: &Path) -> bool {
    if let Ok(json) = spec::read_text(file) {
        return serde_json::from_str::<IgnoredAny>(&json).is_err_and(|error| error.is_eof());
    }
    // It may end inside a character, or be locked by the program that copies it.
    if fs::metadata(file).is_ok_and(|found| found.len() > spec::MAX_SPEC_BYTES as u64) {
        return false;
    }
    !fs::read(file).is_ok_and(|bytes| bytes.trim_ascii_end().ends_with(b"}"))
}
