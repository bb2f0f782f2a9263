//! Telling a full disk by asking it, for libraries such as libgit2 that pass on no error number.

use std::path::Path;

use agentloop_proto::{Error, ErrorKind};

/// More than nothing, because a failed write often removes what it had written.
const LEAST_FREE_BYTES: u64 = 16 << 20;

/// Whether the disk that holds `path` has under 16 MiB free, or a sixteenth if it is small.
pub fn is_nearly_full(path: &Path) -> bool {
    has_less_free_than(path, LEAST_FREE_BYTES, 16)
}

/// Whether it has under 2 GiB free, or a quarter if it is small. Then whatever can go should.
pub fn is_short_of_space(path: &Path) -> bool {
    has_less_free_than(path, 2 << 30, 4)
}

/// Whether this much can be written without making it nearly full.
pub fn has_room_for(path: &Path, bytes: u64) -> bool {
    !has_less_free_than(path, bytes.saturating_add(LEAST_FREE_BYTES), 1)
}

/// False if the disk does not say.
fn has_less_free_than(path: &Path, bytes: u64, parts_of_disk: u64) -> bool {
    // The path may be the very thing that could not be created.
    let existing = path.ancestors().find(|part| part.exists()).unwrap_or(path);
    match fs4::statvfs(existing) {
        Ok(disk) => disk.available_space() < bytes.min(disk.total_space() / parts_of_disk),
        Err(error) => {
            tracing::warn!(?path, %error, "cannot tell how much space is free");
            false
        }
    }
}

/// Blames a failure to write at `path` on the disk, if that is nearly full and not yet blamed.
pub fn blame_if_nearly_full(error: Error, path: &Path) -> Error {
    if error.kind != ErrorKind::Unavailable && is_nearly_full(path) {
        error.blaming_full_disk()
    } else {
        error
    }
}
