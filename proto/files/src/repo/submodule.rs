//! Finding the repository that holds a submodule's pinned commit.

use agentloop_text as text;
use git2::{Config, Oid, Repository, Tree};

/// `top` is the tree of the commit in `outer` that has the submodule at `path`.
pub(super) fn find(outer: &Repository, top: &Tree, path: &str, commit: Oid) -> Option<Repository> {
    let name = match name_of(outer, top, path) {
        Ok(Some(name)) => name,
        Ok(None) => path.into(),
        Err(error) => {
            tracing::warn!(path, %error, "cannot read .gitmodules");
            path.into()
        }
    };
    let mut places = Vec::new();
    if let Some(checkout) = outer.workdir() {
        places.push(checkout.join(path));
    }
    places.push(outer.path().join("modules").join(&name));
    places.push(outer.commondir().join("modules").join(&name));
    for place in places {
        match Repository::open(&place) {
            Ok(repo) if repo.find_commit(commit).is_ok() => return Some(repo),
            Ok(_) => tracing::debug!(?place, %commit, "the submodule's commit is not here"),
            Err(error) => tracing::debug!(?place, %error, "the submodule is not here"),
        }
    }
    None
}

/// The name under which `.gitmodules` in the commit knows a path.
fn name_of(repo: &Repository, top: &Tree, path: &str) -> Result<Option<String>, git2::Error> {
    let Some(file) = top.get_name(".gitmodules") else {
        return Ok(None);
    };
    let blob = repo.find_blob(file.id())?;
    let listing = text::decode_exactly(blob.content()).map_err(git2::Error::from_str)?;
    let config = Config::create_from_str(&listing)?;
    let mut entries = config.entries(Some(r"^submodule\..*\.path$"))?;
    while let Some(entry) = entries.next() {
        let entry = entry?;
        if entry.value_bytes() == path.as_bytes() {
            let name = entry.name()?.strip_prefix("submodule.");
            return Ok(name
                .and_then(|name| name.strip_suffix(".path"))
                .map(String::from));
        }
    }
    Ok(None)
}
