//! Reading and writing under a folder in which commands may have left anything. No link is ever
//! followed, so nothing outside the folder is read or changed.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::{Entry, Mode, ObjectId};
use agentloop_project::Content;
use agentloop_proto::Result;
use agentloop_spec::RelPath;

pub struct Folder {
    pub top: PathBuf,
}

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

impl Folder {
    /// Whether every folder above it is a real one.
    fn can_reach(&self, inner: &Path) -> bool {
        inner
            .ancestors()
            .skip(1)
            .all(|folder| is_real_folder(&self.top.join(folder)))
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.can_reach(Path::new(path.as_str())) && path.under(&self.top).symlink_metadata().is_ok()
    }

    /// Whether something can be made there.
    pub fn is_free(&self, key: &OsStr) -> bool {
        self.can_reach(Path::new(key)) && self.top.join(key).symlink_metadata().is_err()
    }

    /// `None` for nothing, and for what cannot be read: a socket, or a file of over `max_bytes`.
    pub fn read(&self, path: &RelPath, max_bytes: u64) -> Option<Content> {
        if !self.can_reach(Path::new(path.as_str())) {
            return None;
        }
        let on_disk = path.under(&self.top);
        let found = fs::symlink_metadata(&on_disk).ok()?;
        if found.is_dir() {
            return Some(Content {
                bytes: [].into(),
                mode: Mode::Folder,
            });
        }
        if found.is_symlink() {
            let target = fs::read_link(&on_disk).ok()?.into_os_string();
            return Some(Content {
                bytes: target.into_encoded_bytes().into(),
                mode: Mode::Link,
            });
        }
        if !found.is_file() || found.len() > max_bytes {
            return None;
        }
        Some(Content {
            bytes: fs::read(&on_disk).ok()?.into(),
            mode: Mode::of_file(disk::is_executable(&found) == Some(true)),
        })
    }

    /// Whether this very regular file is there. Windows has no modes to compare.
    pub fn holds(&self, path: &RelPath, file: Entry) -> bool {
        let on_disk = path.under(&self.top);
        let is_like_it = |found: fs::Metadata| {
            let mode = disk::is_executable(&found).map_or(file.mode, Mode::of_file);
            found.is_file() && mode == file.mode
        };
        self.can_reach(Path::new(path.as_str()))
            && fs::symlink_metadata(&on_disk).is_ok_and(is_like_it)
            && ObjectId::of_file_at(&on_disk).is_ok_and(|id| id == file.id)
    }

    /// Replaces whatever is there, and whatever stands where its folders should be.
    pub fn write(&self, path: &RelPath, content: &Content) -> Result<()> {
        for folder in path.ancestors().map(|folder| self.top.join(folder)) {
            if !is_real_folder(&folder) {
                disk::remove(&folder)?;
                disk::create_folder(&folder)?;
            }
        }
        let on_disk = path.under(&self.top);
        if content.mode == Mode::Folder && is_real_folder(&on_disk) {
            return Ok(());
        }
        disk::remove(&on_disk)?;
        content.mode.create(&on_disk, &content.bytes)
    }

    /// Removes whatever is there.
    pub fn remove(&self, path: &RelPath) -> Result<()> {
        if self.can_reach(Path::new(path.as_str())) {
            disk::remove(&path.under(&self.top))?;
        }
        Ok(())
    }

    /// Removes a file or a link, and a folder only if it is empty.
    pub fn remove_entry(&self, key: &OsStr) -> Result<()> {
        let on_disk = self.top.join(key);
        if !self.can_reach(Path::new(key)) {
            return Ok(());
        }
        if is_real_folder(&on_disk) {
            self.remove_if_empty(key);
            return Ok(());
        }
        disk::remove(&on_disk)
    }

    /// Says whether it did.
    pub fn remove_if_empty(&self, folder: impl AsRef<OsStr>) -> bool {
        let folder = Path::new(&folder);
        self.can_reach(folder) && fs::remove_dir(self.top.join(folder)).is_ok()
    }

    /// The bytecode that Python has made of a source file.
    pub fn bytecode_of(&self, source: &RelPath) -> Vec<RelPath> {
        let Some(cache) = RelPath::resolve(source.folder(), "__pycache__") else {
            return Vec::new();
        };
        let on_disk = cache.under(&self.top);
        if source.extension() != "py" || !is_real_folder(&on_disk) {
            return Vec::new();
        }
        let start = format!("{}.", source.stem());
        let names = disk::names_in(&on_disk);
        let compiled = names.iter().filter(|name| name.starts_with(&start));
        compiled
            .filter_map(|name| RelPath::resolve(cache.as_str(), name))
            .collect()
    }
}
