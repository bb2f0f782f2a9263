//! Telling a full disk by asking it, for libraries such as libgit2 that pass on no error number.

use std::path::Path;

use agentloop_proto::{Error, ErrorKind};

/// More than nothing, because a failed write often removes what it had written.
const LEAST_FREE_BYTES: u64 = 16 << 20;

/// Whether the disk that holds `path` has under 16 MiB free. False if it does not say.
pub fn is_nearly_full(path: &Path) -> bool {
    // The path may be the very thing that could not be created.
    let existing = path.ancestors().find(|part| part.exists()).unwrap_or(path);
    match fs4::available_space(existing) {
        Ok(free) => free < LEAST_FREE_BYTES,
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
