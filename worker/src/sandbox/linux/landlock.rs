//! Landlock, which works where user namespaces are forbidden, as in most containers.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use crate::sandbox::{Access, Plan};

const KNOWN_ABI: ABI = ABI::V5;

/// With the host's network come its abstract sockets, such as the desktop's. Kernels before 6.12 leave them open.
pub fn close_abstract_sockets() {
    let _ = Ruleset::default()
        .scope(Scope::AbstractUnixSocket)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.restrict_self());
}

pub fn restrict_files(plan: &Plan) -> io::Result<()> {
    let with = |wanted: Access| {
        plan.paths
            .iter()
            .filter(move |(_, access)| **access == wanted)
            .map(|(path, _)| path)
    };
    let readable = with(Access::Read)
        .flat_map(|path| around_hidden(plan, path))
        .chain(["/proc".into()]);
    let devices = [
        "null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm",
    ]
    .map(|name| Path::new("/dev").join(name));
    let restrict = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(KNOWN_ABI))?
            .scope(Scope::AbstractUnixSocket | Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN_ABI)))?
            .add_rules(path_beneath_rules(
                with(Access::Write).chain(&devices),
                AccessFs::from_all(KNOWN_ABI),
            ))?
            .restrict_self()
    };
    match restrict().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("this kernel has no Landlock")),
        _ => Ok(()),
    }
}

/// Landlock can only allow, so a folder with something hidden in it is allowed piece by piece.
fn around_hidden(plan: &Plan, path: &Path) -> Vec<PathBuf> {
    let mut hidden = plan
        .paths
        .iter()
        .filter(|(_, access)| **access == Access::Hidden);
    match hidden.find(|(hidden, _)| hidden.starts_with(path)) {
        None => vec![path.into()],
        Some((hidden, _)) if hidden == path => Vec::new(),
        Some(_) => {
            let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
            let real =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
            real.flat_map(|entry| around_hidden(plan, &entry.path()))
                .collect()
        }
    }
}
