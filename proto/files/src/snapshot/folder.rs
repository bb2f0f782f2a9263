//! Freezing a plain folder.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Entry, Freezer, Frozen, LeftOut, MAX_FILE_BYTES, Mode, ObjectId, Origin};
use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::RelPath;

const MAX_FILES: usize = 2_000_000;

/// Freezes what is under `top`, but for secret files and the folders in `skip`. Links stay links.
pub fn freeze_folder(top: &Path, skip: &[PathBuf], left_out: &mut LeftOut) -> Result<Frozen> {
    let mut base = Freezer::default();
    let mut files = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let children = list(&top.join(&folder), skip)?;
        if let Ok(path) = RelPath::try_from(folder.trim_end_matches('/').to_owned())
            && children.is_empty()
            && !is_secret(&path)
        {
            base.add_empty_folder(path);
        }
        for (name, kind) in children {
            let path = RelPath::try_from(format!("{folder}{name}")).map_err(Error::bad_input)?;
            if kind.is_dir() {
                folders.push(format!("{path}/"));
            } else if (kind.is_file() || kind.is_symlink())
                && left_out.route(&path, &mut base).is_some()
            {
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
    let hashed: Vec<_> = files
        .par_iter()
        .map(|path| hash(path.under(top)))
        .collect::<Result<_>>()?;
    for (path, (entry, origin)) in files.into_iter().zip(hashed) {
        if let Some(freezer) = left_out.route(&path, &mut base) {
            freezer.add(path, entry, origin);
        }
    }
    Ok(base.finish())
}

fn list(folder: &Path, skip: &[PathBuf]) -> Result<Vec<(String, fs::FileType)>> {
    let mut children = Vec::new();
    for child in fs::read_dir(folder).cannot("read", folder)? {
        let child = child.cannot("read", folder)?;
        let not_unicode = |_| {
            Error::bad_input(format!(
                "the name of {} is not Unicode. Rename it",
                child.path().display()
            ))
        };
        let name = child.file_name().into_string().map_err(not_unicode)?;
        // Bytecode from another copy of the files can only be stale.
        if name != ".git" && name != "__pycache__" && !skip.contains(&child.path()) {
            children.push((name, child.file_type().cannot("read", child.path())?));
        }
    }
    Ok(children)
}

fn hash(path: PathBuf) -> Result<(Entry, Origin)> {
    let found = fs::symlink_metadata(&path).cannot("read", &path)?;
    if found.is_symlink() {
        let target = fs::read_link(&path)
            .cannot("read", &path)?
            .into_os_string()
            .into_encoded_bytes();
        return Ok((
            Entry {
                id: ObjectId::of_file(&target),
                mode: Mode::Link,
            },
            Origin::Bytes(target),
        ));
    }
    if found.len() > MAX_FILE_BYTES {
        return Err(Error::bad_input(format!(
            "{} is over 1 GiB. Move it out of the folder",
            path.display()
        )));
    }
    let id = ObjectId::of_file(&fs::read(&path).cannot("read", &path)?);
    Ok((
        Entry {
            id,
            mode: Mode::of_file(disk::is_executable(&found) == Some(true)),
        },
        Origin::File(path),
    ))
}
