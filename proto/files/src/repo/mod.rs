//! The user's own repository: reading a commit from it, and giving it one branch. Its index and checkout are never opened.

mod deliver;
mod import;
mod lfs;

use std::path::Path;

pub use deliver::{Delivery, discard, pin_base, unpin_base};
use git2::{ErrorCode, Repository};
pub use import::{Imported, import, uncommitted_files};

use agentloop_proto::{Error, Result};

fn open(path: &Path) -> Result<Repository> {
    crate::snapshot::skip_rehashing();
    Repository::open(path).map_err(|error| {
        let shown = path.display();
        Error::bad_input(match (error.code(), Repository::discover(path)) {
            (ErrorCode::Owner, _) => {
                format!("{shown} belongs to another user. To trust it, run: git config --global --add safe.directory \"{shown}\"")
            }
            (ErrorCode::NotFound, Ok(outer)) => format!(
                "{shown} is inside a repository, not its top. Set repo.path to {}, and narrow the job with \"writable\"",
                outer.workdir().unwrap_or(outer.path()).display()
            ),
            (ErrorCode::NotFound, _) => {
                format!("{shown} is not a git repository. Run `git init` and commit there, or use \"seed_dir\"")
            }
            _ => format!("cannot open the repository {shown}: {}", error.message()),
        })
    })
}

pub(crate) fn missing_object(error: git2::Error) -> Error {
    Error::bad_input(format!(
        "the repository lacks some of this commit's files, as a partial clone does ({}). \
         Get them with: git fetch --refetch --no-filter",
        error.message()
    ))
}
