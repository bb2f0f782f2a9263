//! Which files of a base hold secrets, noted so that the next job need not read all of them again.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_files::snapshot::Tree;
use agentloop_project::Base;
use agentloop_proto::{Result, VERSION};
use agentloop_secrets::{Given, Secrets};
use agentloop_spec::RelPath;
use agentloop_workspace::{Key, modified};

/// Fewer are read in no time.
const WORTH_A_NOTE_FILES: usize = 100;

pub fn open(tree: Tree, given: Given, shelf: Option<&Path>) -> Result<Base> {
    // Another version of this program may know more kinds of secrets.
    let version = std::env::current_exe().ok().and_then(|own| modified(&own));
    let (Some(shelf), Some(version)) = (shelf, version) else {
        return Base::new(tree, given);
    };
    let fingerprint = Secrets::fingerprint(&tree.id().to_string(), &given);
    let note = shelf.join(format!(
        "{}.json",
        Key::of(&format!("{VERSION}{version:?}{fingerprint}"))
    ));
    // A note that cannot be read is made again.
    let json = std::fs::read(&note).unwrap_or_default();
    let suspects: Option<Vec<RelPath>> = serde_json::from_slice(&json).ok();
    let base = Base::reading(tree, given, suspects.as_deref())?;
    if suspects.is_none() && base.manifest.entries().len() >= WORTH_A_NOTE_FILES {
        let paths: Vec<&RelPath> = base.masked_files().keys().collect();
        let noted = disk::create_private_folder(shelf)
            .and_then(|()| disk::replace(&note, serde_json::json!(paths).to_string()));
        if let Err(error) = noted {
            tracing::warn!(%error, "the next job will read every file for secrets again");
        }
    }
    Ok(base)
}
