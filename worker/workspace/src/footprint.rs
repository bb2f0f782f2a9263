//! Which of the project's files setup reads and writes.
//!
//! Setup never runs on a model's edits, but a person who checks out the branch will run it on them.
//! So an edit to one of these files may do something else there. The file system tells which they
//! are: each file's time of last reading is set far back, and looked at again after setup.

use std::collections::HashSet;
use std::fs::{self, File, FileTimes};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use agentloop_project::Base;
use agentloop_proto::{Context, Result};
use agentloop_spec::RelPath;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Thirty years after 1970, which every file system can store.
const LONG_AGO: Duration = Duration::from_secs(30 * 365 * 86_400);
const COARSEST_CLOCK: Duration = Duration::from_secs(2 * 86_400);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// `None` where the file system does not note reading.
    pub read: Option<HashSet<RelPath>>,
    pub written: HashSet<RelPath>,
    /// When the youngest of the files had been written.
    pub(crate) began: Option<SystemTime>,
}

/// The files as they were before setup.
pub(crate) struct Marked<'a> {
    files: Vec<(&'a RelPath, SystemTime)>,
    notes_reading: bool,
}

impl<'a> Marked<'a> {
    /// `scratch` is a folder on the same file system.
    pub fn new(top: &Path, paths: Vec<&'a RelPath>, scratch: &Path) -> Self {
        // A file that cannot be marked is left out, so nothing is claimed about it.
        let files = paths
            .into_par_iter()
            .filter_map(|path| Some((path, mark(&path.under(top)).ok()?)))
            .collect();
        Self {
            files,
            notes_reading: notes_reading(&scratch.join("reading")).unwrap_or(false),
        }
    }

    /// Call it before anything else has read the files.
    pub fn footprint(self, top: &Path) -> Footprint {
        let mut read = HashSet::new();
        let mut written = HashSet::new();
        let began = self.files.iter().map(|(_, modified)| *modified).max();
        for (path, modified) in self.files {
            match fs::symlink_metadata(path.under(top)) {
                Ok(found) if found.modified().is_ok_and(|now| now == modified) => {
                    if was_read(&found) {
                        read.insert(path.clone());
                    }
                }
                _ => {
                    written.insert(path.clone());
                }
            }
        }
        Footprint {
            read: self.notes_reading.then_some(read),
            written,
            began,
        }
    }
}

/// Gives the base's files this time of writing.
pub(crate) fn date(top: &Path, base: &Base, time: SystemTime) -> Result<()> {
    for path in base.manifest.files().map(|path| path.under(top)) {
        let file = File::options().write(true).open(&path);
        file.and_then(|file| file.set_modified(time))
            .cannot("write", &path)?;
    }
    Ok(())
}

/// Returns the time at which it was last written.
fn mark(path: &Path) -> io::Result<SystemTime> {
    let file = File::options().write(true).open(path)?;
    file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH + LONG_AGO))?;
    file.metadata()?.modified()
}

fn was_read(found: &fs::Metadata) -> bool {
    let marked = UNIX_EPOCH + LONG_AGO + COARSEST_CLOCK;
    found.accessed().is_ok_and(|time| time > marked)
}

fn notes_reading(sample: &Path) -> io::Result<bool> {
    fs::write(sample, "sample")?;
    mark(sample)?;
    let was_marked = !was_read(&fs::metadata(sample)?);
    fs::read(sample)?;
    Ok(was_marked && was_read(&fs::metadata(sample)?))
}
