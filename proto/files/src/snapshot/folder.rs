//! Freezing files from the disk.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::RelPath;
use rayon::prelude::*;

use crate::snapshot::frozen::{Freezer, Frozen, MAX_FILES, Origin};
use crate::snapshot::ignored::{files_of_checkout, ignored_among};
use crate::snapshot::left_out::LeftOut;
use crate::snapshot::object::{Entry, MAX_FILE_BYTES, Mode, ObjectId};

/// Freezes what is under `top`, but for secret files and the folders in `skip`. Links stay links.
pub fn freeze_seed(top: &Path, skip: &[PathBuf], left_out: &mut LeftOut) -> Result<Frozen> {
    let mut base = Freezer::default();
    let files = walk(top, skip, left_out, &mut base)?;
    let ignored = ignored_among(top, &files);
    for file in hash_all(files, top)? {
        let freezer = if ignored.contains(&file.path) {
            left_out.route_ignored(&file.path, &mut base)
        } else {
            left_out.route(&file.path, &mut base)
        };
        if let Some(freezer) = freezer {
            freezer.add(file.path, file.entry, file.origin);
        }
    }
    Ok(base.finish())
}

/// No model sees these files anyway, and only the hidden checks may, so none is set apart.
pub fn freeze_holdout(top: &Path, skip: &[PathBuf], left_out: &mut LeftOut) -> Result<Frozen> {
    let mut hidden = Freezer::default();
    let files = walk(top, skip, left_out, &mut hidden)?;
    for file in hash_all(files, top)? {
        hidden.add(file.path, file.entry, file.origin);
    }
    Ok(hidden.finish())
}

/// Adds the exposed files that a repository's checkout has and its commit does not.
pub fn expose_untracked(top: &Path, skip: &[PathBuf], left_out: &mut LeftOut) -> Result<()> {
    if left_out.patterns.is_empty() {
        return Ok(());
    }
    let committed: HashSet<RelPath> = left_out.exposed.paths().cloned().collect();
    for path in files_of_checkout(top, skip, &left_out.patterns) {
        let file = path.under(top);
        // A link is followed, since what it points to would not be in the workspace.
        if left_out.is_exposed(&path) && !committed.contains(&path) && file.is_file() {
            let file = hash(path, disk::absolute(&file)?)?;
            left_out.exposed.add(file.path, file.entry, file.origin);
        }
    }
    Ok(())
}

fn hash_all(files: Vec<RelPath>, top: &Path) -> Result<Vec<HashedFile>> {
    tracing::debug!(?top, files = files.len(), "freezing a folder");
    let hash_one = |path: RelPath| {
        let file = path.under(top);
        hash(path, file)
    };
    files.into_par_iter().map(hash_one).collect()
}

/// Lists the files and links to freeze, and adds the empty folders to `base`.
fn walk(
    top: &Path,
    skip: &[PathBuf],
    left_out: &mut LeftOut,
    base: &mut Freezer,
) -> Result<Vec<RelPath>> {
    let mut files = Vec::new();
    // Each ends in a slash, but for that of the top, which is empty.
    let mut prefixes = vec![String::new()];
    while let Some(prefix) = prefixes.pop() {
        let children = list(&top.join(&prefix), skip)?;
        if children.is_empty()
            && let Some(folder) = prefix.strip_suffix('/')
        {
            let folder = RelPath::try_from(folder.to_owned()).map_err(Error::bad_input)?;
            if !is_secret(&folder) {
                base.add_empty_folder(folder);
            }
        }
        for Child { name, kind } in children {
            let path = RelPath::try_from(format!("{prefix}{name}")).map_err(Error::bad_input)?;
            let can_be_frozen = kind.is_file() || kind.is_symlink();
            if kind.is_dir() {
                prefixes.push(format!("{path}/"));
            } else if can_be_frozen && left_out.route(&path, base).is_some() {
                files.push(path);
            }
        }
        if files.len() > MAX_FILES {
            return Err(Error::bad_input(format!(
                "{} has over {MAX_FILES} files. Name a smaller folder",
                top.display()
            )));
        }
    }
    Ok(files)
}

struct Child {
    name: String,
    kind: fs::FileType,
}

fn list(folder: &Path, skip: &[PathBuf]) -> Result<Vec<Child>> {
    let mut children = Vec::new();
    for child in fs::read_dir(folder).cannot("read", folder)? {
        let child = child.cannot("read", folder)?;
        let path = child.path();
        let Ok(name) = child.file_name().into_string() else {
            return Err(Error::bad_input(format!(
                "the name of {} is not Unicode. Rename it",
                path.display()
            )));
        };
        // Bytecode from another copy of the files can only be stale.
        if name != ".git" && name != "__pycache__" && !skip.contains(&path) {
            let kind = child.file_type().cannot("read", &path)?;
            children.push(Child { name, kind });
        }
    }
    Ok(children)
}

struct HashedFile {
    path: RelPath,
    entry: Entry,
    origin: Origin,
}

fn hash(path: RelPath, file: PathBuf) -> Result<HashedFile> {
    let found = fs::symlink_metadata(&file).cannot("read", &file)?;
    if found.is_symlink() {
        let target = fs::read_link(&file).cannot("read", &file)?;
        let target = target.into_os_string().into_encoded_bytes();
        let entry = Entry {
            id: ObjectId::of_file(&target),
            mode: Mode::Link,
        };
        return Ok(HashedFile {
            path,
            entry,
            origin: Origin::Bytes(target),
        });
    }
    if found.len() > MAX_FILE_BYTES {
        return Err(Error::bad_input(format!(
            "{} is over 1 GiB. Move it out of the folder",
            file.display()
        )));
    }
    let entry = Entry {
        id: ObjectId::of_file_at(&file).cannot("read", &file)?,
        mode: Mode::of_file(disk::is_executable(&found) == Some(true)),
    };
    Ok(HashedFile {
        path,
        entry,
        origin: Origin::File(file),
    })
}
