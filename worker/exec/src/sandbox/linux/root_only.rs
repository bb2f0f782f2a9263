//! What a worker that runs as root could read in /etc, and an ordinary user could not.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub fn settings() -> Vec<PathBuf> {
    let mut found = Vec::new();
    if nix::unistd::geteuid().is_root() {
        visit(Path::new("/etc"), 2, &mut found);
    }
    found
}

/// What cannot be looked at here cannot be read by a command either, so errors are passed over.
fn visit(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        let Ok(about) = entry.metadata() else {
            continue;
        };
        // These two hold many hundreds of links and nothing else.
        let has_only_links = entry.file_name() == "alternatives" || entry.file_name() == "certs";
        if about.mode() & 0o004 == 0 {
            found.push(entry.path());
        } else if about.is_dir() && depth > 0 && !has_only_links {
            visit(&entry.path(), depth - 1, found);
        }
    }
}
