//! A job's edits as `git add` would store them.

use std::collections::HashSet;
use std::path::Path;

use agentloop_proto::v1::Edit;
use agentloop_secrets::is_secret;
use agentloop_spec::RelPath;
use git2::{Repository, Tree};

use crate::attributes::lookup::{Attributes, is_attributes_file};
use crate::repo::committed::{file_in, files_in, is_executable};

/// If the edits give other files new attributes, those are stored anew too, since each checkout
/// would otherwise show them as modified. `read_only` is that of the job's sources.
pub(crate) fn as_added(
    repo: &Repository,
    base: &Tree,
    edits: &[Edit],
    read_only: &[String],
) -> Result<Vec<Edit>, git2::Error> {
    let read = |path: &str| file_in(repo, base, path);
    let mut before = Attributes::new(read_only);
    let mut after = before.clone();
    let mut paths = Vec::new();
    for edit in edits {
        let path = RelPath::portable(&edit.path).map_err(|why| git2::Error::from_str(&why))?;
        if is_attributes_file(&path) {
            after.set(path.folder(), edit.content.as_deref().unwrap_or_default());
        }
        paths.push(path);
    }

    let mut added = edits.to_vec();
    for (edit, path) in added.iter_mut().zip(&paths) {
        after.read_above(path, read)?;
        let conversion = after.conversion(path);
        if let Some(content) = &mut edit.content
            && !conversion.changes_nothing()
        {
            *content = conversion
                .store(content, read(path.as_str())?.as_deref())
                .into();
        }
    }
    if !paths.iter().any(is_attributes_file) {
        return Ok(added);
    }

    let edited: HashSet<&RelPath> = paths.iter().collect();
    for path in files_in(base)? {
        before.read_above(&path, read)?;
        after.read_above(&path, read)?;
        let conversion = after.conversion(&path);
        if conversion == before.conversion(&path) || edited.contains(&path) || is_secret(&path) {
            continue;
        }
        let committed = read(path.as_str())?.unwrap_or_default();
        let stored = conversion.store(&committed, Some(&committed));
        if stored != committed {
            added.push(Edit {
                path: path.to_string(),
                content: Some(stored.into()),
                executable: is_executable(&base.get_path(Path::new(path.as_str()))?),
            });
        }
    }
    Ok(added)
}
