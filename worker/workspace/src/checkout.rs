//! A project's files on disk, and the account of what else is there.
//!
//! Every entry on disk is one of four things:
//! - a project file, which is `shown`, else `fixed`, else the base's. Its right content is known,
//!   so it can always be put back;
//! - something that setup made. Only setup can make it again;
//! - something that the base's checks made. It is build output, so checks can do without it;
//! - a leftover: anything that a command has made or changed since.
//!
//! After each command, one of the methods that look at the disk must be called, so that `known`
//! is true again. [`Checkout::clear_leftovers`] and [`Checkout::show`] then give a state that owes
//! nothing to any command since the base's checks. `tests.rs` holds this as a property.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use agentloop_disk as disk;
use agentloop_files::snapshot::{MAX_FILE_BYTES, Mode};
use agentloop_project::{Base, Content, Edits, differences};
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_spec::RelPath;

use crate::conversions::Conversions;
use crate::folder::Folder;
use crate::scan::{Key, Scan};
use crate::spare::{Offer, Spares};

/// A file's time may not move for this long, so a younger file is compared by content.
const CLOCK_TICK_NANOS: i64 = 20_000_000;

pub struct Checkout {
    folder: Folder,
    base: Base,
    conversions: Conversions,
    /// Between the base and the edits: what setup changed, exposed secrets, and `.git`.
    fixed: Edits,
    shown: Edits,
    known: Scan,
    /// When `known` was last complete.
    known_at: i64,
    from_setup: HashSet<Key>,
    leftovers: BTreeSet<Key>,
}

/// What checks did to the workspace.
#[derive(Debug, Default)]
pub struct Disturbance {
    /// Project files that had to be put back.
    pub altered: Vec<RelPath>,
    /// Project files that were written, but ended as they began.
    pub touched: Vec<RelPath>,
    /// Other files that were made or changed.
    pub created: Vec<RelPath>,
}

/// What a command changed, before anything is done about it.
#[derive(Default)]
pub struct Changes {
    /// Project files that are not as they should be.
    pub altered: Vec<RelPath>,
    touched: Vec<RelPath>,
    /// Other files that were made or changed.
    pub others: Vec<RelPath>,
    /// Those of the others that were not there before.
    pub new: Vec<RelPath>,
    /// Every entry that changed and is no project file, folders and removed ones included.
    keys: Vec<Key>,
}

/// What becomes of the files that a command made and that are not delivered.
#[derive(Clone, Copy)]
pub enum Rest {
    LikeSetups,
    Leftovers,
}

fn now_nanos() -> i64 {
    // A clock before 1970 only makes every file count as young.
    let since = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    since.as_nanos() as i64
}

/// A name that is not Unicode cannot be a project file's.
fn as_path(key: &OsStr) -> Option<RelPath> {
    RelPath::try_from(key.to_str()?.to_owned()).ok()
}

/// Whether checks make it again by themselves, even if setup made it first.
fn is_build_output(key: &OsStr) -> bool {
    Path::new(key)
        .iter()
        .any(|name| name == "target" || name == "obj" || name == "__pycache__")
}

impl Checkout {
    /// Makes `top` hold the base and `fixed`, and nothing else.
    pub fn create(
        top: PathBuf,
        base: Base,
        conversions: Conversions,
        fixed: Edits,
        spares: Option<&Spares>,
    ) -> Result<Self> {
        disk::remove(&top)?;
        let recycled = match spares {
            Some(spares) => spares.take(&top, &base, &conversions)?,
            None => None,
        };
        let known = match recycled {
            Some(scan) => scan,
            None => {
                conversions.write_out(&base, base.manifest.entries(), &top)?;
                Scan::of(&top)
            }
        };
        let fixed_paths: Vec<RelPath> = fixed.keys().cloned().collect();
        let mut checkout = Self {
            folder: Folder { top },
            base,
            conversions,
            fixed,
            shown: Edits::new(),
            known,
            known_at: now_nanos(),
            from_setup: HashSet::new(),
            leftovers: BTreeSet::new(),
        };
        for path in &fixed_paths {
            checkout.put(path)?;
        }
        Ok(checkout)
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    fn is_project_file(&self, path: &RelPath) -> bool {
        self.shown.contains_key(path) || self.fixed.contains_key(path) || self.base.has(path)
    }

    pub fn is_changed_by_setup(&self, path: &RelPath) -> bool {
        self.fixed.contains_key(path)
    }

    /// Whether a path was there before the checks under way, and not as a leftover.
    pub fn had(&self, path: &RelPath) -> bool {
        self.known.has(path.as_str()) && !self.leftovers.contains(OsStr::new(path.as_str()))
    }

    pub fn read(&self, path: &RelPath) -> Option<Content> {
        let max_bytes = if self.is_project_file(path) {
            MAX_FILE_BYTES
        } else {
            MAX_EDIT_BYTES as u64
        };
        self.folder.read(path, max_bytes)
    }

    fn expected(&self, path: &RelPath) -> Result<Option<Content>> {
        match self.fixed.get(path) {
            Some(content) if !self.shown.contains_key(path) => Ok(content.clone()),
            _ => self.conversions.check_out(&self.base, &self.shown, path),
        }
    }

    /// Makes the project's files on disk those of the base with these edits. Each file written
    /// gets the present time, so no build tool can take its older output for current.
    pub fn show(&mut self, edits: &Edits) -> Result<()> {
        let mut paths: Vec<RelPath> = differences(&self.shown, edits)
            .into_iter()
            .cloned()
            .collect();
        self.shown = edits.clone();
        paths.extend(self.conversions.follow(&self.base, edits));
        // Those that go come first, in case a file gives way to a folder, or to another spelling.
        paths.sort_by_key(|path| match self.shown.get(path).or(self.fixed.get(path)) {
            Some(content) => content.is_some(),
            None => self.base.has(path),
        });
        for path in &paths {
            self.put(path)?;
        }
        Ok(())
    }

    /// Makes one project file as it should be.
    fn put(&mut self, path: &RelPath) -> Result<()> {
        if let Err(error) = self.write(path) {
            tracing::debug!(%error, "a command may have made files read-only; unlocking them");
            // If this fails too, the second try says why.
            let _ = disk::unlock(&self.folder.top);
            self.write(path)?;
        }
        for key in path.ancestors().chain([path.as_str()]) {
            self.known.update(&self.folder.top, key.as_ref());
        }
        self.leftovers.remove(OsStr::new(path.as_str()));
        // An edit that covers a file of setup's destroys it, as a command that changed it would.
        let is_covered = self.from_setup.contains(OsStr::new(path.as_str()));
        if is_covered && !self.is_project_file(path) {
            self.leftovers.insert(path.as_str().into());
        }
        Ok(())
    }

    fn write(&mut self, path: &RelPath) -> Result<()> {
        // Python trusts bytecode whose source has the same size and the same time in whole seconds.
        for bytecode in self.folder.bytecode_of(path) {
            self.folder.remove(&bytecode)?;
            self.known.entries.remove(OsStr::new(bytecode.as_str()));
        }
        if let Some(content) = self.expected(path)? {
            return self.folder.write(path, &content);
        }
        self.folder.remove(path)?;
        // The delivered files have no empty folders, and Python would import one.
        for folder in path.ancestors().rev() {
            let is_wanted = self.base.manifest.get(folder).is_some()
                || self.from_setup.contains(OsStr::new(folder));
            if is_wanted || !self.folder.remove_if_empty(folder) {
                break;
            }
        }
        Ok(())
    }

    fn is_as_expected(&self, path: &RelPath) -> Result<bool> {
        let Some(expected) = self.expected(path)? else {
            return Ok(!self.known.has(path.as_str()));
        };
        let Some(found) = self.read(path) else {
            return Ok(false);
        };
        // Windows has no modes, and there a link is a file that holds its target.
        let has_mode = cfg!(windows) || expected.mode == found.mode;
        Ok(has_mode && expected.bytes == found.bytes)
    }

    /// Looks at the disk again.
    pub fn look(&mut self) -> Result<Changes> {
        let too_young_to_tell = self.known_at - CLOCK_TICK_NANOS;
        self.known_at = now_nanos();
        let before = std::mem::replace(&mut self.known, Scan::of(&self.folder.top));
        let changed = self.known.changes_since(&before);

        let mut changes = Changes::default();
        for key in before.changed_after(too_young_to_tell) {
            if let Some(path) = as_path(key)
                && changed.binary_search(key).is_err()
                && self.is_project_file(&path)
                && !self.is_as_expected(&path)?
            {
                changes.altered.push(path);
            }
        }
        for key in changed {
            match as_path(&key) {
                Some(path) if self.is_project_file(&path) => {
                    if self.is_as_expected(&path)? {
                        changes.touched.push(path);
                    } else {
                        changes.altered.push(path);
                    }
                    continue;
                }
                Some(path) if self.known.is_leaf(&key) => {
                    if !before.has(&key) {
                        changes.new.push(path.clone());
                    }
                    changes.others.push(path);
                }
                _ => {}
            }
            changes.keys.push(key);
        }
        Ok(changes)
    }

    /// After setup: everything that it did stays.
    pub fn adopt_setup(&mut self) -> Result<()> {
        let changes = self.look()?;
        for path in changes.altered {
            let content = self.read(&path);
            self.fixed.insert(path, content);
        }
        self.from_setup.extend(changes.keys);
        Ok(())
    }

    /// After checks: undoes what they did to the project's files, and notes the rest as leftovers.
    pub fn undo_checks(&mut self) -> Result<Disturbance> {
        let changes = self.look()?;
        self.leftovers.extend(changes.keys);
        for path in &changes.altered {
            self.put(path)?;
        }
        Ok(Disturbance {
            altered: changes.altered,
            touched: changes.touched,
            created: changes.others,
        })
    }

    /// After a command whose changes may be delivered. `taken` are those that were read as edits:
    /// they count as shown, so the next [`Self::show`] undoes any that were not admitted.
    pub fn accept(&mut self, changes: Changes, taken: &Edits, rest: Rest) -> Result<()> {
        self.shown.extend(taken.clone());
        let taken_keys: HashSet<&OsStr> = taken.keys().map(|path| path.as_str().as_ref()).collect();
        let taken_folders: HashSet<&OsStr> = taken
            .keys()
            .flat_map(RelPath::ancestors)
            .map(OsStr::new)
            .collect();
        for key in changes.keys {
            // Such a folder comes and goes with its files.
            let is_projects_folder =
                taken_folders.contains(&*key) && !self.from_setup.contains(&key);
            if taken_keys.contains(&*key) || is_projects_folder {
                continue;
            }
            match rest {
                Rest::LikeSetups => self.from_setup.insert(key),
                Rest::Leftovers => self.leftovers.insert(key),
            };
        }
        for path in changes
            .altered
            .iter()
            .filter(|path| !taken.contains_key(*path))
        {
            self.put(path)?;
        }
        // A command may have written other line ends than a checkout would have.
        for path in taken.keys() {
            if self.conversions.converts(path) && !self.is_as_expected(path)? {
                self.put(path)?;
            }
        }
        Ok(())
    }

    /// A changed file as an edit. What is no regular file gets a mode that is never admitted.
    pub fn read_as_edit(&self, path: &RelPath) -> Result<Option<Content>> {
        if !self.folder.has(path) {
            return Ok(None);
        }
        let Some(mut content) = self.folder.read(path, MAX_EDIT_BYTES as u64) else {
            return Ok(Some(Content {
                bytes: [].into(),
                mode: Mode::Folder,
            }));
        };
        if cfg!(windows)
            && content.mode.is_file()
            && let Some(before) = self.expected(path)?
        {
            content.mode = before.mode;
        }
        self.conversions.add(&self.base, path, content).map(Some)
    }

    /// After the base's checks: what they left stays, as build output. Returns what that is.
    pub fn keep_leftovers(&mut self) -> BTreeSet<Key> {
        let kept = std::mem::take(&mut self.leftovers);
        self.count_as_build_output(&kept);
        kept
    }

    /// Checks rewrite these anyway, so a change to one is no reason to run setup again.
    pub fn count_as_build_output(&mut self, keys: &BTreeSet<Key>) {
        self.from_setup.retain(|key| !keys.contains(key));
    }

    pub fn has_leftovers(&self) -> bool {
        !self.leftovers.is_empty()
    }

    /// Removes the leftovers. Returns false if that is not enough, because a command changed
    /// something that only setup can make.
    pub fn clear_leftovers(&mut self) -> Result<bool> {
        let leftovers = std::mem::take(&mut self.leftovers);
        for key in leftovers.iter().rev() {
            self.folder.remove_entry(key)?;
            self.known.update(&self.folder.top, key);
        }
        let is_lost = |key: &Key| self.from_setup.contains(key) && !is_build_output(key);
        Ok(!leftovers.iter().any(is_lost))
    }

    /// Describes this checkout to a later job that might take it over.
    pub fn as_offer(&self) -> Offer {
        Offer {
            workspace: self.folder.top.clone(),
            tree: self.base.tree.id().to_string(),
            deviating: self
                .shown
                .keys()
                .chain(self.fixed.keys())
                .map(ToString::to_string)
                .collect(),
            last_change: self.known.last_change(),
        }
    }
}
