//! What every use of libgit2 shares: its settings, and how its errors are worded.

use std::path::Path;
use std::sync::Once;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};

/// Each path that reads objects passes through here first.
#[allow(unsafe_code)]
pub(crate) fn configure() {
    static ONCE: Once = Once::new();
    // SAFETY: these set three numbers, before anything reads them.
    ONCE.call_once(|| unsafe {
        // Objects are hashed when a pack comes in and carry zlib's checksum, so hashing at each
        // read only costs time.
        git2::opts::strict_hash_verification(false);
        // By default, all that was ever read of a pack stays in memory, up to gigabytes.
        git2::opts::set_mwindow_size(32 << 20)
            .and_then(|()| git2::opts::set_mwindow_mapped_limit(128 << 20))
            .expect("libgit2 knows these settings");
    });
}

/// As `Context`, without the numbers that libgit2 appends to its message.
pub(crate) trait GitContext<T>: Sized {
    /// "cannot {verb} {path}".
    fn git_cannot(self, verb: &str, path: &Path) -> Result<T>;

    /// The same for a write. libgit2 passes on no error number, so the disk is asked if it is full.
    fn git_cannot_write(self, verb: &str, path: &Path) -> Result<T> {
        self.git_cannot(verb, path)
            .map_err(|error| disk::blame_if_nearly_full(error, path))
    }
}

impl<T> GitContext<T> for Result<T, git2::Error> {
    fn git_cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let message = format!("cannot {verb} {}: {}", path.display(), error.message());
            Error::failed(message).with_source(error)
        })
    }
}

pub(crate) fn missing_object(error: git2::Error) -> Error {
    let message = format!(
        "the repository lacks some of this commit's files, as a partial clone does ({}). \
         Get them with: git fetch --refetch --no-filter",
        error.message()
    );
    Error::bad_input(message).with_source(error)
}
