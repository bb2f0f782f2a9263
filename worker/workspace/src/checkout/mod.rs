//! A project's files on disk, and the account of what else is there.
//!
//! Every entry on disk is one of four things:
//! - a project file, which is `shown`, else `fixed`, else the base's. Its right content is known,
//!   so it can always be put back;
//! - something that setup or `refresh` made. It comes back from a copy, or by running them again;
//! - what the base's checks put into a build tree. Checks can do without it;
//! - a leftover: anything else that a command has made or changed.
//!
//! After each command, one of the methods that look at the disk must be called, so that `known`
//! is true again. [`Checkout::clear_leftovers`] and [`Checkout::show`] then give a state that owes
//! nothing to any command since setup, build trees aside. `tests.rs` holds this as a property.

mod looking;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use agentloop_disk as disk;
use agentloop_files::snapshot::{MAX_FILE_BYTES, Mode, ObjectId};
use agentloop_project::{Base, Content, Edits, differences};
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_spec::RelPath;

use crate::changes::{Changes, Disturbance};
use crate::conversions::Conversions;
use crate::extras::Extras;
use crate::folder::Folder;
use crate::reuse::Original;
use crate::scan::{Key, Scan};
use crate::spare::{Offer, Spares};
use crate::watch::Watch;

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
    extras: Extras,
    watch: Watch,
}

/// What becomes of the files that a command made and that are not delivered.
#[derive(Clone, Copy)]
pub enum Rest {
    Installed,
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

impl Checkout {
    /// Makes `top` hold the base and `fixed`, and nothing else.
    pub fn create(
        top: PathBuf,
        base: Base,
        conversions: Conversions,
        fixed: Edits,
        extras: Extras,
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
            extras,
            watch: Watch::default(),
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

    pub fn is_made_by_setup(&self, path: &RelPath) -> bool {
        self.extras.is_installed(path.as_str().as_ref())
    }

    /// Whether a path was there before the checks under way, and not as a leftover.
    pub fn had(&self, path: &RelPath) -> bool {
        self.known.has(path.as_str()) && !self.extras.leftovers.contains(OsStr::new(path.as_str()))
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
        self.extras.leftovers.remove(OsStr::new(path.as_str()));
        // An edit that covers a file of setup's destroys it, as a command that changed it would.
        let is_covered = self.extras.is_installed(OsStr::new(path.as_str()));
        if is_covered && !self.is_project_file(path) {
            self.extras.leftovers.insert(path.as_str().into());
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
                || self.extras.is_installed(OsStr::new(folder));
            if is_wanted || !self.folder.remove_if_empty(folder) {
                break;
            }
        }
        Ok(())
    }

    /// After setup: everything that it did stays. `troubled` have had to be made again before.
    pub fn adopt_setup(&mut self, troubled: &BTreeSet<Key>) -> Result<Changes> {
        let changes = self.look()?;
        for path in &changes.altered {
            let content = self.read(path);
            self.fixed.insert(path.clone(), content);
        }
        self.extras
            .adopt_setup(&self.folder, &self.known, &changes.keys, troubled)?;
        Ok(changes)
    }

    /// What setup has just done, by paths from the top.
    pub fn originals(&self, changes: &Changes) -> Vec<Original> {
        let altered = changes.altered.iter().map(|path| path.as_str().as_ref());
        let keys = changes.keys.iter().map(Key::as_os_str).chain(altered);
        let original = |key: &OsStr| Original {
            path: key.into(),
            seen: self.known.entries.get(key).copied(),
            copy: self.extras.copies.file(key).cloned(),
        };
        keys.map(original).collect()
    }

    pub fn is_built(&self, key: &OsStr) -> bool {
        self.extras.is_built(key)
    }

    /// After checks: undoes what they did to the project's files, and notes the rest as leftovers.
    pub fn undo_checks(&mut self) -> Result<Disturbance> {
        let changes = self.look()?;
        self.extras.leftovers.extend(changes.keys);
        let mut altered = BTreeMap::new();
        for path in changes.altered {
            let found = self.read(&path);
            self.put(&path)?;
            altered.insert(path, found.map(|found| ObjectId::of_file(&found.bytes)));
        }
        Ok(Disturbance {
            altered,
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
                taken_folders.contains(&*key) && !self.extras.is_installed(&key);
            if taken_keys.contains(&*key) || is_projects_folder {
                continue;
            }
            match rest {
                Rest::Installed => self.extras.adopt_from_refresh(key),
                Rest::Leftovers => {
                    self.extras.leftovers.insert(key);
                }
            }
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

    /// The names of the files and folders that a command removed.
    pub fn removed(&self, changes: &Changes) -> BTreeSet<String> {
        let gone = changes.keys.iter().filter(|key| !self.known.has(key));
        gone.filter_map(|key| Some(as_path(key)?.file_name().to_owned()))
            .collect()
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

    /// After the base's checks: what they built stays. Returns all that they left.
    pub fn keep_build_output(&mut self) -> Result<BTreeSet<Key>> {
        self.extras.keep_build_output(&self.folder, &self.known)
    }

    /// Makes leftovers of what `refresh` has done.
    pub fn disown_refresh(&mut self) {
        for key in self.extras.take_from_refresh() {
            // The model may have written a file of its own there since.
            if !as_path(&key).is_some_and(|path| self.is_project_file(&path)) {
                self.extras.leftovers.insert(key);
            }
        }
    }

    /// Removes the leftovers, and puts back what they replaced. Returns what only setup can make
    /// again.
    pub fn clear_leftovers(&mut self) -> Result<BTreeSet<Key>> {
        self.extras.clear_leftovers(&self.folder, &mut self.known)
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
