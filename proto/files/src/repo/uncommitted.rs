//! Work in the user's checkout that a job will not see.

use std::path::Path;
use std::process::{Command, Stdio};

/// What `git status` lists. Git itself is asked, because libgit2 cannot read every kind of index;
/// without git, nothing.
pub fn uncommitted_files(path: &Path) -> Vec<String> {
    let status = Command::new("git")
        .arg("--no-optional-locks")
        .args(["status", "--porcelain", "--no-renames", "-z"])
        .current_dir(path)
        .stdin(Stdio::null())
        .output();
    let listing = match status {
        Ok(output) => output.stdout,
        Err(error) => {
            tracing::warn!(?path, %error, "cannot ask git for uncommitted work");
            return Vec::new();
        }
    };
    // Each record is two letters and a space, then the path.
    String::from_utf8_lossy(&listing)
        .split('\0')
        .filter_map(|record| record.get(3..))
        .map(String::from)
        .collect()
}
