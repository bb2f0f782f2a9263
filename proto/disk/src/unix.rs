//! What differs on Unix: modes, links and change times.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

/// Changes whenever a file does. A program can set a file's mtime back, but not its ctime.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub changed_nanos: i64,
    pub size: u64,
    inode: u64,
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self {
            changed_nanos: found.ctime() * 1_000_000_000 + found.ctime_nsec(),
            size: found.len(),
            inode: found.ino(),
        }
    }
}

/// When anything about a file last changed.
pub fn changed_nanos(path: &Path) -> io::Result<i64> {
    Ok(Stamp::of(&fs::symlink_metadata(path)?).changed_nanos)
}

/// An open file stands in nobody's way here.
pub fn may_be_held(_: &io::Error) -> bool {
    false
}

/// Fails if anything, a link included, is already there.
pub fn create_file(path: &Path, executable: bool) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(if executable { 0o777 } else { 0o666 })
        .open(path)
}

pub fn create_link(path: &Path, target: &[u8]) -> io::Result<()> {
    std::os::unix::fs::symlink(OsStr::from_bytes(target), path)
}

pub fn create_real_link(path: &Path, target: &str) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// `None` where files have no such mode.
pub fn is_executable(found: &Metadata) -> Option<bool> {
    Some(found.mode() & 0o100 != 0)
}

/// Makes the names in a folder durable.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn is_open_to_others(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o077 != 0)
}

pub fn restrict_to_owner(path: &Path) -> io::Result<()> {
    let mode = if path.is_dir() { 0o700 } else { 0o600 };
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn remove_leaf(path: &Path, _: &Metadata) -> io::Result<()> {
    fs::remove_file(path)
}

/// Only a folder's mode can stand in the way of removal.
pub fn unlock(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(found.mode() | 0o700))
    } else {
        Ok(())
    }
}
