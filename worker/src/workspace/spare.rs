//! Reusing the workspace of a large repo job that has passed. Its result is safe in the coordinator, and changing a
//! few files is far quicker than writing them all.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::Mode;
use agentloop_proto::{Result, random_secret};
use serde::{Deserialize, Serialize};

use super::{Scan, Workspace};
use agentloop_project::Base;

/// Below this, a new workspace costs next to nothing, so the old one stays for people to look at.
const WORTH_REUSING_FILES: usize = 2000;

/// The offers for one repository.
pub struct Spares(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Offer {
    workspace: PathBuf,
    tree: String,
    /// Project files that differ from the tree.
    deviating: HashSet<String>,
    /// The time of its youngest file.
    last_change: i64,
}

impl Spares {
    pub fn offer(&self, workspace: &Workspace) -> Result<()> {
        if workspace.base.manifest.entries().len() < WORTH_REUSING_FILES {
            return Ok(());
        }
        let offer = Offer {
            workspace: workspace.top.clone(),
            tree: workspace.base.tree.id().to_string(),
            deviating: workspace
                .shown
                .keys()
                .chain(workspace.fixed.keys())
                .map(ToString::to_string)
                .collect(),
            last_change: workspace
                .known
                .0
                .values()
                .flatten()
                .map(|stamp| stamp.changed_nanos)
                .max()
                .unwrap_or(0),
        };
        disk::replace(
            &self.0.join(format!("{}.json", &random_secret()[..16])),
            serde_json::json!(offer).to_string(),
        )
    }

    /// Moves a spare to `top` and makes it hold just the base.
    pub(super) fn take(&self, top: &Path, base: &Base) -> Result<Option<Scan>> {
        for file in disk::names_in(&self.0)
            .iter()
            .filter(|name| name.ends_with(".json"))
            .map(|name| self.0.join(name))
        {
            let offer = fs::read(&file)
                .ok()
                .and_then(|json| serde_json::from_slice::<Offer>(&json).ok());
            // Whoever removes the offer has the workspace.
            let Some(offer) = offer.filter(|_| fs::remove_file(&file).is_ok()) else {
                continue;
            };
            let scan = Scan::of(&offer.workspace);
            let someone_worked_there = scan.changed_after(offer.last_change).next().is_some();
            if !someone_worked_there
                && super::is_real_folder(&offer.workspace)
                && fs::rename(&offer.workspace, top).is_ok()
            {
                return renew(top, base, &offer, scan).map(Some);
            }
        }
        Ok(None)
    }
}

fn renew(top: &Path, base: &Base, offer: &Offer, mut scan: Scan) -> Result<Scan> {
    let old_tree = offer.tree.parse()?;
    let old = if old_tree == base.tree.id() {
        None
    } else {
        Some(base.tree.with_root(old_tree).manifest()?)
    };
    let (mut kept, mut missing, mut folders) = (Scan::default(), Vec::new(), HashSet::new());
    kept.0.reserve(scan.0.len());
    for siblings in base
        .manifest
        .entries()
        .chunk_by(|a, b| a.0.folder() == b.0.folder())
    {
        folders.extend(siblings[0].0.ancestors());
        for (path, entry) in siblings {
            let is_same = !offer.deviating.contains(path.as_str())
                && old
                    .as_ref()
                    .is_none_or(|old| old.get(path.as_str()) == Some(*entry));
            match (is_same && entry.mode != Mode::Folder)
                .then(|| scan.0.remove_entry(OsStr::new(path.as_str())))
                .flatten()
            {
                Some(found) => kept.0.extend([found]),
                None => missing.push((path.clone(), *entry)),
            }
        }
    }
    let mut unwanted: Vec<_> = scan
        .0
        .into_iter()
        .filter(|(key, seen)| {
            seen.is_some() || !key.to_str().is_some_and(|key| folders.contains(key))
        })
        .collect();
    unwanted.sort_by(|a, b| a.0.cmp(&b.0));
    unwanted
        .iter()
        .try_for_each(|(key, _)| disk::remove(&top.join(key)))?;
    base.tree.write_out(&missing, top)?;
    kept.0
        .extend(folders.into_iter().map(|folder| (folder.into(), None)));
    missing
        .iter()
        .for_each(|(path, _)| kept.refresh(top, path.as_str().as_ref()));
    Ok(kept)
}
