//! The folder that commands run in. It is made from the project and put back to it; it is never the source of a result.

mod git;
mod scan;
mod spare;

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use agentloop_disk as disk;
use agentloop_files::snapshot::{Mode, Tree};
use agentloop_proto::Result;
use agentloop_spec::RelPath;
pub use git::GitView;
pub use scan::Scan;
pub use spare::Spares;

use agentloop_project::{Base, Content, Edits, differences};

/// A file's time may not move for this long, so a younger file is compared by content.
const CLOCK_TICK_NANOS: i64 = 20_000_000;
const MAX_READ_BYTES: u64 = 64 << 20;

pub struct Workspace {
    top: PathBuf,
    base: Base,
    /// Between the base and the edits: what setup changed, exposed secrets, and `.git`.
    fixed: Edits,
    shown: Edits,
    known: Scan,
    /// When `known` was last complete.
    known_at: i64,
    /// Files that are not the project's: those from setup, and those that checks have made or changed since the base's.
    from_setup: HashSet<OsString>,
    leftovers: BTreeSet<OsString>,
}

/// What commands did to the workspace.
#[derive(Debug, Default)]
pub struct Disturbance {
    /// Project files that had to be put back.
    pub altered: Vec<RelPath>,
    /// Project files that were written, but ended as they began.
    pub touched: Vec<RelPath>,
    pub created: Vec<RelPath>,
}

fn now_nanos() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos() as i64)
}

fn as_path(key: &OsStr) -> Option<RelPath> {
    key.to_str()?.to_owned().try_into().ok()
}

impl Workspace {
    /// Makes `top` hold the base and `fixed`, and nothing else.
    pub fn create(top: PathBuf, base: Base, fixed: Edits, spares: Option<&Spares>) -> Result<Self> {
        disk::remove(&top)?;
        let known = match spares.and_then(|spares| spares.take(&top, &base).transpose()) {
            Some(recycled) => recycled?,
            None => base
                .tree
                .write_out(base.manifest.entries(), &top)
                .map(|()| Scan::of(&top))?,
        };
        let (from_setup, leftovers) = Default::default();
        let mut workspace = Self {
            top,
            base,
            fixed,
            shown: Edits::new(),
            known,
            known_at: now_nanos(),
            from_setup,
            leftovers,
        };
        workspace
            .fixed
            .clone()
            .keys()
            .try_for_each(|path| workspace.put(path))?;
        Ok(workspace)
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    fn is_ours(&self, path: &RelPath) -> bool {
        self.shown.contains_key(path) || self.fixed.contains_key(path) || self.base.has(path)
    }

    pub fn is_changed_by_setup(&self, path: &RelPath) -> bool {
        self.fixed.contains_key(path)
    }

    /// Whether anything is on disk at a path, with no link on the way.
    pub fn has(&self, path: &RelPath) -> bool {
        path.ancestors()
            .all(|folder| is_real_folder(&self.top.join(folder)))
            && path.under(&self.top).symlink_metadata().is_ok()
    }

    /// Whether a path was there before the checks under way, and not as a leftover.
    pub fn had(&self, path: &RelPath) -> bool {
        let key = OsStr::new(path.as_str());
        self.known.0.contains_key(key) && !self.leftovers.contains(key)
    }

    fn expected(&self, path: &RelPath) -> Result<Option<Content>> {
        self.shown
            .get(path)
            .or(self.fixed.get(path))
            .cloned()
            .map_or_else(|| self.base.content(path), Ok)
    }

    /// Makes the project's files on disk those of the base with these edits. Each file written gets the present time,
    /// so no build tool can take its older output for current.
    pub fn show(&mut self, edits: &Edits) -> Result<()> {
        let mut paths: Vec<_> = differences(&self.shown, edits)
            .into_iter()
            .cloned()
            .collect();
        self.shown = edits.clone();
        // Those that go come first, in case a file gives way to a folder.
        paths.sort_by_key(|path| edits.get(path).is_some_and(Option::is_some));
        paths.iter().try_for_each(|path| self.put(path))
    }

    fn put(&mut self, path: &RelPath) -> Result<()> {
        self.write(path).or_else(|_| {
            let _ = disk::unlock(&self.top);
            self.write(path)
        })?;
        for key in path.ancestors().chain([path.as_str()]) {
            self.known.refresh(&self.top, key.as_ref());
            self.leftovers.remove(OsStr::new(key));
        }
        Ok(())
    }

    fn write(&mut self, path: &RelPath) -> Result<()> {
        let (content, on_disk) = (self.expected(path)?, path.under(&self.top));
        for folder in path
            .ancestors()
            .map(|folder| self.top.join(folder))
            .filter(|folder| !is_real_folder(folder))
        {
            if content.is_none() {
                return Ok(());
            }
            disk::remove(&folder)?;
            disk::create_folder(&folder)?;
        }
        if content
            .as_ref()
            .is_some_and(|content| content.mode == Mode::Folder)
            && is_real_folder(&on_disk)
        {
            return Ok(());
        }
        disk::remove(&on_disk)?;
        self.remove_bytecode(path)?;
        let Some(content) = content else {
            // The delivered files have no empty folders, and Python would import one.
            let emptied = path
                .ancestors()
                .rev()
                .take_while(|folder| self.base.manifest.get(folder).is_none());
            emptied
                .take_while(|folder| fs::remove_dir(self.top.join(folder)).is_ok())
                .for_each(drop);
            return Ok(());
        };
        content.mode.create(&on_disk, &content.bytes)
    }

    /// Python trusts bytecode whose source has the same size and the same time in whole seconds.
    fn remove_bytecode(&mut self, source: &RelPath) -> Result<()> {
        let Some(cache) =
            RelPath::resolve(source.folder(), "__pycache__").filter(|_| source.extension() == "py")
        else {
            return Ok(());
        };
        let names = if is_real_folder(&cache.under(&self.top)) {
            disk::names_in(&cache.under(&self.top))
        } else {
            Vec::new()
        };
        for key in names
            .iter()
            .filter(|name| name.starts_with(&format!("{}.", source.stem())))
            .map(|name| format!("{cache}/{name}"))
        {
            disk::remove(&self.top.join(&key))?;
            self.known.0.remove(OsStr::new(&key));
        }
        Ok(())
    }

    /// What is on disk at a path, if no link is on the way. A link's content is its target.
    pub fn read(&self, path: &RelPath) -> Option<Content> {
        let on_disk = path.under(&self.top);
        let found = fs::symlink_metadata(&on_disk)
            .ok()
            .filter(|_| self.has(path))?;
        let (bytes, mode) = match found.file_type() {
            kind if kind.is_dir() => (Vec::new(), Mode::Folder),
            kind if kind.is_symlink() => (
                fs::read_link(&on_disk)
                    .ok()?
                    .into_os_string()
                    .into_encoded_bytes(),
                Mode::Link,
            ),
            kind if kind.is_file()
                && (found.len() <= MAX_READ_BYTES
                    || self.is_ours(path) && found.len() <= 1 << 30) =>
            {
                (
                    fs::read(&on_disk).ok()?,
                    Mode::of_file(disk::is_executable(&found) == Some(true)),
                )
            }
            _ => return None,
        };
        Some(Content {
            bytes: bytes.into(),
            mode,
        })
    }

    fn is_as_expected(&self, path: &RelPath) -> Result<bool> {
        Ok(match (self.expected(path)?, self.read(path)) {
            (Some(expected), Some(found)) => {
                expected.bytes == found.bytes && (cfg!(windows) || expected.mode == found.mode)
            }
            (expected, _) => {
                expected.is_none() && !self.known.0.contains_key(OsStr::new(path.as_str()))
            }
        })
    }

    /// Looks at the disk again. Returns the project files that may differ, each with whether it was surely written,
    /// and the other entries that changed.
    fn rescan(&mut self) -> (Vec<(RelPath, bool)>, Vec<OsString>) {
        let (started, now) = (now_nanos(), Scan::of(&self.top));
        let changes = now.changes_since(&self.known);
        let young = self
            .known
            .changed_after(self.known_at - CLOCK_TICK_NANOS)
            .filter(|key| changes.binary_search(key).is_err());
        let mut ours: Vec<_> = young
            .filter_map(|key| as_path(key))
            .filter(|path| self.is_ours(path))
            .map(|path| (path, false))
            .collect();
        let mut others = Vec::new();
        for key in changes {
            match as_path(&key).filter(|path| self.is_ours(path)) {
                Some(path) => ours.push((path, true)),
                None => others.push(key),
            }
        }
        (self.known, self.known_at) = (now, started);
        (ours, others)
    }

    /// After setup: everything that it did stays.
    pub fn adopt_setup(&mut self) -> Result<()> {
        let (ours, others) = self.rescan();
        for (path, _) in ours {
            if !self.is_as_expected(&path)? {
                self.fixed.insert(path.clone(), self.read(&path));
            }
        }
        self.from_setup.extend(others);
        Ok(())
    }

    /// After `refresh`: what it installed stays like setup's, and the files that `delivers` accepts are returned.
    pub fn adopt_refresh(&mut self, delivers: impl Fn(&RelPath) -> bool) -> Result<Edits> {
        let (ours, others) = self.rescan();
        let changed = ours
            .iter()
            .map(|(path, _)| path.clone())
            .chain(others.iter().filter_map(|key| as_path(key)));
        let read = |path: RelPath| {
            self.read(&path)
                .filter(|content| content.mode.is_file())
                .map(|content| (path, Some(content)))
        };
        let delivered: Edits = changed
            .filter(|path| delivers(path))
            .filter_map(read)
            .collect();
        self.shown.extend(delivered.clone());
        self.from_setup.extend(others);
        self.put_back(ours).map(|_| delivered)
    }

    /// After checks: undoes what they did to the project's files, and notes the rest as leftovers.
    pub fn settle(&mut self) -> Result<Disturbance> {
        let (ours, others) = self.rescan();
        let is_file = |key: &&OsString| self.known.0.get(*key).is_some_and(Option::is_some);
        let created = others
            .iter()
            .filter(is_file)
            .filter_map(|key| as_path(key))
            .collect();
        self.leftovers.extend(others);
        Ok(Disturbance {
            created,
            ..self.put_back(ours)?
        })
    }

    fn put_back(&mut self, paths: Vec<(RelPath, bool)>) -> Result<Disturbance> {
        let mut disturbance = Disturbance::default();
        for (path, was_written) in paths {
            if !self.is_as_expected(&path)? {
                self.put(&path)?;
                disturbance.altered.push(path);
            } else if was_written {
                disturbance.touched.push(path);
            }
        }
        Ok(disturbance)
    }

    /// After the base's checks: this is the state in which a pass is confirmed.
    pub fn keep_leftovers(&mut self) {
        for key in std::mem::take(&mut self.leftovers) {
            self.from_setup.remove(&key);
        }
    }

    pub fn has_leftovers(&self) -> bool {
        !self.leftovers.is_empty()
    }

    /// Removes the leftovers. Returns false if checks also changed something that only running setup again can mend.
    pub fn clear_leftovers(&mut self) -> Result<bool> {
        let is_rebuilt = |key: &OsString| {
            Path::new(key)
                .iter()
                .any(|name| name == "target" || name == "obj" || name == "__pycache__")
        };
        let leftovers = std::mem::take(&mut self.leftovers);
        for key in leftovers.iter().rev() {
            let on_disk = self.top.join(key);
            let is_reachable = on_disk
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.top)
                .all(is_real_folder);
            // A folder that checks made may since have been given a project file.
            if is_reachable && is_real_folder(&on_disk) {
                let _ = fs::remove_dir(&on_disk);
            } else if is_reachable {
                disk::remove(&on_disk)?;
            }
            self.known.refresh(&self.top, key);
        }
        Ok(leftovers
            .iter()
            .all(|key| !self.from_setup.contains(key) || is_rebuilt(key)))
    }
}

fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// A whole snapshot in memory, to lay over the workspace.
pub fn as_edits(tree: Tree) -> Result<Edits> {
    Base::new(tree)?.to_edits()
}
