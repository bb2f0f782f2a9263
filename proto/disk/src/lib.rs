//! Writing and removing files safely.

mod extent;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod space;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub use extent::Extent;
pub use os::{
    Stamp, changed_nanos, create_file, create_link, create_real_link, is_executable,
    is_open_to_others, sync_folder,
};
pub use space::{blame_if_nearly_full, has_room_for, is_nearly_full, is_short_of_space};

use agentloop_proto::{Context, Error, Result};

const MAX_SMALL_FILE_BYTES: usize = 16 << 20;

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

/// It is removed when dropped. Its name is short, since a socket's whole path must be.
pub fn temporary_folder() -> Result<tempfile::TempDir> {
    let made = tempfile::Builder::new().prefix("al-").tempdir();
    made.context("cannot make a temporary folder")
}

/// Creates a folder that only its owner can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(path)?;
    os::restrict_to_owner(path).cannot("protect", path)
}

/// Replaces a file so that a reader, or a crash, sees the old content or the new.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| file.write_all(content.as_ref()))
}

/// As [`replace`], and on disk when it returns.
pub fn replace_durably(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| {
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()
    })
}

/// As [`replace_durably`], for a token or key: only the owner can ever read it.
pub fn replace_privately(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| {
        os::restrict_to_owner(file.path())?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()
    })
}

fn replace_with(
    path: &Path,
    fill: impl FnOnce(&mut tempfile::NamedTempFile) -> io::Result<()>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, |at| create_file(at, false))?;
        fill(&mut file)?;
        // Unlike `persist`, this replaces a file that a reader has open on Windows.
        let partial = file.into_temp_path();
        rename(&partial, path)?;
        // This only stops the removal of the old name, which is gone, so a failure is harmless.
        let _ = partial.keep();
        Ok(())
    };
    write().cannot("write", path)
}

/// Moves a file or a folder, and waits out a program that briefly holds either name.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(from, || fs::rename(from, to))
}

/// On Windows, virus scanners and indexers open new files for a moment, and nothing can remove or
/// move a file meanwhile. The pauses add up to four seconds.
pub fn patiently<T>(path: &Path, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for doublings in 0..12 {
        match attempt() {
            Err(error) if os::may_be_held(&error) => {
                tracing::debug!(?path, "waiting for another program to let go");
                std::thread::sleep(Duration::from_millis(1 << doublings));
            }
            done => return done,
        }
    }
    attempt()
}

pub fn sync_file(path: &Path) -> Result<()> {
    // Windows flushes only a file that is open for writing.
    fs::File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.sync_all())
        .cannot("write", path)
}

/// For settings, tokens and other small files. `None` when there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match read_at_most(path, MAX_SMALL_FILE_BYTES) {
        Ok(Some(bytes)) => Ok(Some(bytes)),
        Ok(None) => {
            let message = format!("{} is over 16 MiB. Make it smaller", path.display());
            Err(Error::bad_input(message))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).cannot("read", path),
    }
}

/// `None` for a larger file. It may also be a pipe, which has no size and may never end.
pub fn read_at_most(path: &Path, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > max_bytes as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= max_bytes).then_some(bytes))
}

/// Removes a file, a link or a whole folder, read-only or not. It never goes through a link or
/// junction.
pub fn remove(path: &Path) -> Result<()> {
    let Err(error) = remove_as_it_is(path) else {
        return Ok(());
    };
    tracing::debug!(?path, %error, "cannot remove; unlocking and trying again");
    let unlock_and_remove = || {
        // Files that were on their way out may vanish meanwhile. If it matters, the removal fails.
        let _ = unlock(path);
        remove_as_it_is(path)
    };
    patiently(path, unlock_and_remove).cannot("remove", path)
}

fn remove_as_it_is(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(found) => os::remove_leaf(path, &found),
        Err(error) if is_absence(&error) => Ok(()),
        Err(error) => Err(error),
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// Gives the owner full rights to everything at `path`, without following links.
pub fn unlock(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if !found.is_symlink() {
        os::unlock(path, &found)?;
    }
    if found.is_dir() {
        for entry in fs::read_dir(path)? {
            unlock(&entry?.path())?;
        }
    }
    Ok(())
}

/// The Unicode names in a folder, in order; none if it is missing or cannot be read.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => {
            if !is_absence(&error) {
                tracing::warn!(?folder, %error, "cannot list the folder");
            }
            return Vec::new();
        }
    };
    let mut names = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) => names.extend(entry.file_name().to_str().map(String::from)),
            Err(error) => tracing::warn!(?folder, %error, "cannot read a name in the folder"),
        }
    }
    names.sort();
    names
}

/// The absolute path without links, as far as it exists.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).cannot("resolve", path)?;
    for start in path.ancestors() {
        // Only a part that exists can be resolved, so a failure means trying a shorter one.
        if let Ok(mut real) = dunce::canonicalize(start)
            && let Ok(rest) = path.strip_prefix(start)
        {
            real.extend(rest);
            return Ok(real);
        }
    }
    Ok(path)
}

/// An exclusive lock that the operating system frees when its process ends.
#[derive(Debug)]
pub struct Lock(#[allow(dead_code)] fs::File);

impl Lock {
    /// `None` while another process holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = fs::File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(path)
            .cannot("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(error) => Err(error).cannot("lock", path),
        }
    }
}

#[cfg(all(test, windows))]
mod tests {
    use std::os::windows::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_file_that_a_scanner_holds_is_removed_once_it_lets_go() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new.exe");
        fs::write(&path, "").unwrap();
        let mut scanner = fs::File::options()
            .read(true)
            .share_mode(0)
            .open(&path)
            .ok();
        let mut attempts = 0;
        let removed = patiently(folder.path(), || {
            attempts += 1;
            remove_as_it_is(folder.path()).inspect_err(|_| drop(scanner.take()))
        });
        removed.unwrap();
        assert_eq!((attempts, folder.path().exists()), (2, false));
    }
}
