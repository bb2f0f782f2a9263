//! Landlock, which works where user namespaces are forbidden, as in most containers.

use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

use crate::sandbox::plan::{Access, Plan};

const KNOWN_ABI: ABI = ABI::V5;
const DEVICES: [&str; 8] = [
    "null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm",
];

/// With the host's network come its abstract sockets, such as the desktop's.
pub fn close_abstract_sockets() {
    // Kernels before 6.12 cannot, and the rest of the sandbox holds without it.
    let _ = Ruleset::default()
        .scope(Scope::AbstractUnixSocket)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.restrict_self());
}

pub fn restrict_files(plan: &Plan) -> io::Result<()> {
    let mut readable = vec![PathBuf::from("/proc")];
    for path in plan.paths_with(Access::Read) {
        add_all_but_hidden(plan, path, &mut readable);
    }
    let mut writable: Vec<PathBuf> = plan.paths_with(Access::Write).cloned().collect();
    writable.extend(DEVICES.map(|name| Path::new("/dev").join(name)));

    match restrict(&readable, &writable).map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::Error::other("this kernel has no Landlock")),
        _ => Ok(()),
    }
}

fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> Result<RulesetStatus, RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN_ABI))?
        .scope(Scope::AbstractUnixSocket | Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN_ABI)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(KNOWN_ABI)))?
        .restrict_self()?;
    Ok(status.ruleset)
}

/// Landlock can only allow, so a folder with something hidden in it is allowed piece by piece.
fn add_all_but_hidden(plan: &Plan, path: &Path, readable: &mut Vec<PathBuf>) {
    let mut hidden = plan.paths_with(Access::Hidden);
    let Some(hidden) = hidden.find(|hidden| hidden.starts_with(path)) else {
        readable.push(path.into());
        return;
    };
    if hidden == path {
        return;
    }
    // What cannot be listed stays closed.
    let Ok(entries) = fs::read_dir(path) else {
        return;
    };
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            add_all_but_hidden(plan, &entry.path(), readable);
        }
    }
}
