//! Opening the user's repository, or saying what to do about it.

use std::path::Path;

use agentloop_proto::{Error, Result};
use git2::{ErrorCode, Repository};

use crate::libgit2::skip_rehashing;

pub(super) fn open(path: &Path) -> Result<Repository> {
    skip_rehashing();
    Repository::open(path)
        .map_err(|error| Error::bad_input(explain(&error, path)).with_source(error))
}

fn explain(error: &git2::Error, path: &Path) -> String {
    let shown = path.display();
    match error.code() {
        ErrorCode::Owner => format!(
            "{shown} belongs to another user. To trust it, run: \
             git config --global --add safe.directory \"{shown}\""
        ),
        ErrorCode::NotFound => match Repository::discover(path) {
            Ok(outer) => format!(
                "{shown} is inside a repository, not its top. Set repo.path to {}, \
                 and narrow the job with \"writable\"",
                outer.workdir().unwrap_or(outer.path()).display()
            ),
            Err(_) => format!(
                "{shown} is not a git repository. \
                 Run `git init` and commit there, or use \"seed_dir\""
            ),
        },
        _ => format!("cannot open the repository {shown}: {}", error.message()),
    }
}
