//! Finding the content behind a Git LFS pointer, without git-lfs.

use std::fs;
use std::path::PathBuf;

use git2::{Odb, Oid, Repository};

use super::missing_object;
use crate::snapshot::{MAX_FILE_BYTES, ObjectId};
use agentloop_proto::{Context, Error, Result};
use agentloop_spec::RelPath;

/// The LFS specification's limit.
const MAX_POINTER_BYTES: usize = 1024;

/// `None` if the blob is not a pointer.
pub(super) fn content(
    repo: &Repository,
    odb: &Odb,
    blob: Oid,
    path: &RelPath,
) -> Result<Option<(ObjectId, PathBuf)>> {
    if odb.read_header(blob).map_err(missing_object)?.0 >= MAX_POINTER_BYTES {
        return Ok(None);
    }
    let blob = odb.read(blob)?;
    let pointer = str::from_utf8(blob.data())
        .ok()
        .filter(|text| text.starts_with("version https://git-lfs.github.com/spec/"));
    let hash = pointer.and_then(|text| {
        text.lines()
            .find_map(|line| line.strip_prefix("oid sha256:"))
    });
    let Some(hash) =
        hash.filter(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
    else {
        return Ok(None);
    };
    let storage = repo
        .config()?
        .get_path("lfs.storage")
        .unwrap_or_else(|_| "lfs".into());
    let file = repo
        .commondir()
        .join(storage)
        .join("objects")
        .join(&hash[..2])
        .join(&hash[2..4])
        .join(hash);
    match fs::metadata(&file) {
        Err(_) => Err(Error::bad_input(format!(
            "the LFS content of {path} is not on this machine. Get it with: git lfs fetch --all"
        ))),
        Ok(found) if found.len() > MAX_FILE_BYTES => Err(Error::bad_input(format!(
            "{path} is over 1 GiB, the limit for one file"
        ))),
        Ok(_) => Ok(Some((
            ObjectId::of_file(&fs::read(&file).cannot("read", &file)?),
            file,
        ))),
    }
}
