//! Copies of files that are no part of the project, so that a reset can put them back. A test
//! database is one: setup makes it, and each run of the tests changes it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};

use crate::scan::Key;

const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 256 << 20;

enum Kept {
    Folder,
    File(PathBuf),
}

pub struct Copies {
    /// Out of every command's reach.
    folder: PathBuf,
    kept: HashMap<Key, Kept>,
    files_made: usize,
    bytes: u64,
}

impl Copies {
    pub fn new(folder: PathBuf) -> Result<Self> {
        disk::remove(&folder)?;
        Ok(Self {
            folder,
            kept: HashMap::new(),
            files_made: 0,
            bytes: 0,
        })
    }

    /// Copies as many as there is room for, the smallest first. Links are not kept.
    pub fn keep<'a>(&mut self, top: &Path, keys: impl Iterator<Item = &'a Key>) -> Result<()> {
        let mut files = Vec::new();
        for key in keys {
            self.kept.remove(key);
            // An error means that nothing is there to keep.
            match fs::symlink_metadata(top.join(key)) {
                Ok(found) if found.is_file() => files.push((found.len(), key)),
                Ok(found) if found.is_dir() => {
                    self.kept.insert(key.clone(), Kept::Folder);
                }
                _ => {}
            }
        }
        files.sort();
        for (size, key) in files.into_iter().take(MAX_FILES) {
            if self.bytes + size > MAX_BYTES {
                break;
            }
            disk::create_folder(&self.folder)?;
            let copy = self.folder.join(self.files_made.to_string());
            self.files_made += 1;
            match copy_with_time(&top.join(key), &copy) {
                Ok(()) => {
                    self.bytes += size;
                    self.kept.insert(key.clone(), Kept::File(copy));
                }
                Err(error) => tracing::debug!(%error, "only setup can make this file again"),
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, key: &OsStr) {
        self.kept.remove(key);
    }

    pub fn file(&self, key: &OsStr) -> Option<&PathBuf> {
        match self.kept.get(key)? {
            Kept::File(copy) => Some(copy),
            Kept::Folder => None,
        }
    }

    pub fn has(&self, key: &OsStr) -> bool {
        self.kept.contains_key(key)
    }

    /// The folder above it must be a real one, and nothing but a folder may be in its place.
    pub fn put_back(&self, top: &Path, key: &OsStr) -> Result<()> {
        let place = top.join(key);
        match self.kept.get(key) {
            Some(Kept::Folder) => disk::create_folder(&place),
            Some(Kept::File(copy)) => copy_with_time(copy, &place).cannot("write", &place),
            None => Ok(()),
        }
    }
}

/// With a new time, a build tool would take old output for newer than the edits.
pub fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let found = source.metadata()?;
    let mut copy = File::create_new(to)?;
    io::copy(&mut source, &mut copy)?;
    take_time_and_mode(&copy, &found)
}

pub fn take_time_and_mode(copy: &File, original: &fs::Metadata) -> io::Result<()> {
    copy.set_times(FileTimes::new().set_modified(original.modified()?))?;
    copy.set_permissions(original.permissions())
}
