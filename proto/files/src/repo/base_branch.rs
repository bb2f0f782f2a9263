//! The branch that a job starts from, which is where its pull request goes.

use std::path::Path;

use agentloop_proto::Result;

use crate::repo::open::open;

/// As its remote names it. Empty for a tag, a commit or a detached `HEAD`.
pub(crate) fn base_branch(top: &Path, base_ref: &str) -> Result<String> {
    let repo = open(top)?;
    let found = repo
        .resolve_reference_from_short_name(base_ref)
        .and_then(|reference| reference.resolve());
    // Most ways to name a commit are no reference.
    let Ok(reference) = found else {
        return Ok(String::new());
    };
    let name = String::from_utf8_lossy(reference.name_bytes());
    if let Some(tracked) = name.strip_prefix("refs/remotes/") {
        let (_remote, branch) = tracked.split_once('/').unwrap_or_default();
        return Ok(branch.into());
    }
    let Some(local) = name.strip_prefix("refs/heads/") else {
        return Ok(String::new());
    };
    // A branch that was never pushed has no such setting.
    let upstream = repo
        .config()
        .and_then(|config| config.get_string(&format!("branch.{local}.merge")))
        .unwrap_or_default();
    Ok(upstream.strip_prefix("refs/heads/").unwrap_or(local).into())
}
