//! Opening the user's repository, or saying what to do about it.

use std::path::{MAIN_SEPARATOR, Path};

use agentloop_proto::{Error, Result};
use git2::{ErrorCode, Repository};

use crate::libgit2;

pub(super) fn open(path: &Path) -> Result<Repository> {
    libgit2::configure();
    Repository::open(path)
        .map_err(|error| Error::bad_input(explain(&error, path)).with_source(error))
}

fn explain(error: &git2::Error, path: &Path) -> String {
    let shown = path.display();
    match error.code() {
        ErrorCode::Owner => format!(
            "{shown} belongs to another user. To trust it, run: \
             git config --global --add safe.directory \"{}\"",
            // libgit2 compares the setting byte by byte with its own spelling.
            shown.to_string().replace(MAIN_SEPARATOR, "/")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_to_trust_is_spelled_as_libgit2_spells_it() {
        let folder = tempfile::Builder::new().prefix("งาน ").tempdir().unwrap();
        let path = agentloop_disk::absolute(folder.path()).unwrap();
        let repository = Repository::init(&path).unwrap();
        let own_spelling = repository.workdir().unwrap().to_str().unwrap();
        let refusal = git2::Error::new(ErrorCode::Owner, git2::ErrorClass::Config, "not yours");
        let advice = format!("safe.directory \"{}\"", own_spelling.trim_end_matches('/'));
        assert!(explain(&refusal, &path).ends_with(&advice), "{advice}");
    }
}
