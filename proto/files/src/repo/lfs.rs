//! Finding the content behind a Git LFS pointer, without git-lfs.

use std::fs;
use std::path::PathBuf;

use agentloop_proto::{Context, Error, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;
use git2::{Odb, Oid, Repository, Tree};

use crate::libgit2::{GitContext, missing_object};
use crate::snapshot::object::{MAX_FILE_BYTES, ObjectId};

/// The LFS specification's limit.
const MAX_POINTER_BYTES: usize = 1024;

/// What a pointer stands for.
pub(super) struct LargeFile {
    pub id: ObjectId,
    pub stored_at: PathBuf,
}

/// Whether the folder's own `.gitattributes` puts any file in LFS.
pub(super) fn is_used_in(folder: &Tree, odb: &Odb) -> bool {
    let Some(entry) = folder.get_name(".gitattributes") else {
        return false;
    };
    match odb.read(entry.id()) {
        Ok(attributes) => text::decode(attributes.data())
            .is_some_and(|attributes| attributes.text.contains("filter=lfs")),
        Err(error) => {
            tracing::warn!(%error, "cannot read a .gitattributes");
            false
        }
    }
}

/// `None` if the blob is not a pointer.
pub(super) fn content(
    repo: &Repository,
    odb: &Odb,
    blob: Oid,
    path: &RelPath,
) -> Result<Option<LargeFile>> {
    let (size, _kind) = odb.read_header(blob).map_err(missing_object)?;
    if size >= MAX_POINTER_BYTES {
        return Ok(None);
    }
    let blob = odb.read(blob).git_cannot("read", repo.path())?;
    let Some(hash) = hash_in_pointer(blob.data()) else {
        return Ok(None);
    };
    let stored_at = storage(repo)?
        .join("objects")
        .join(&hash[..2])
        .join(&hash[2..4])
        .join(&hash);
    let found = fs::metadata(&stored_at).map_err(|error| {
        let message = format!(
            "the LFS content of {path} is not on this machine. Get it with: git lfs fetch --all"
        );
        Error::bad_input(message).with_source(error)
    })?;
    if found.len() > MAX_FILE_BYTES {
        return Err(Error::bad_input(format!(
            "{path} is over 1 GiB, the limit for one file"
        )));
    }
    let id = ObjectId::of_file_at(&stored_at).cannot("read", &stored_at)?;
    Ok(Some(LargeFile { id, stored_at }))
}

fn hash_in_pointer(blob: &[u8]) -> Option<String> {
    if !blob.starts_with(b"version https://git-lfs.github.com/spec/") {
        return None;
    }
    let pointer = text::decode(blob)?.text;
    let hash = pointer
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))?;
    if hash.len() != 64 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    Some(hash.to_owned())
}

fn storage(repo: &Repository) -> Result<PathBuf> {
    let config = repo
        .config()
        .git_cannot("read the settings of", repo.path())?;
    // Most repositories do not have the setting.
    let folder = config
        .get_path("lfs.storage")
        .unwrap_or_else(|_| "lfs".into());
    Ok(repo.commondir().join(folder))
}
