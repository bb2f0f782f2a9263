//! Reusing the workspace of a large repo job that has passed. Its result is safe in the
//! coordinator, and changing a few files is far quicker than writing them all.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::attributes::is_attributes_file;
use agentloop_files::snapshot::{Manifest, Mode};
use agentloop_project::Base;
use agentloop_proto::{Result, random_secret};
use agentloop_spec::RelPath;
use serde::{Deserialize, Serialize};

use crate::conversions::Conversions;
use crate::folder::is_real_folder;
use crate::scan::{Scan, Seen};

/// Below this, a new workspace costs next to nothing, so the old one stays for people to look at.
pub(crate) const WORTH_REUSING_FILES: usize = 2000;

/// The offers for one repository, each a file in this folder.
pub struct Spares {
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub workspace: PathBuf,
    pub tree: String,
    /// Project files that differ from the tree.
    pub deviating: HashSet<String>,
    /// The time of its youngest file.
    pub last_change: i64,
}

impl Spares {
    pub(crate) fn offer(&self, offer: &Offer) -> Result<()> {
        let file = self.folder.join(format!("{}.json", &random_secret()[..16]));
        disk::replace(&file, serde_json::json!(offer).to_string())
    }

    /// Moves a spare to `top` and makes it hold just the base.
    pub(crate) fn take(
        &self,
        top: &Path,
        base: &Base,
        conversions: &Conversions,
    ) -> Result<Option<Scan>> {
        for name in disk::names_in(&self.folder) {
            let Some(offer) = claim(&self.folder.join(name)) else {
                continue;
            };
            let scan = Scan::of(&offer.workspace);
            let someone_worked_there = scan.changed_after(offer.last_change).next().is_some();
            if someone_worked_there || !is_real_folder(&offer.workspace) {
                continue;
            }
            match fs::rename(&offer.workspace, top) {
                Ok(()) => return renew(top, base, conversions, &offer, scan).map(Some),
                Err(error) => tracing::debug!(%error, "cannot take over a spare workspace"),
            }
        }
        Ok(None)
    }
}

/// Whoever removes an offer has its workspace. Any failure means that another job was first.
fn claim(file: &Path) -> Option<Offer> {
    if file.extension()? != "json" {
        return None;
    }
    let json = fs::read(file).ok()?;
    fs::remove_file(file).ok()?;
    serde_json::from_slice(&json).ok()
}

/// `old` is `None` for the same tree.
fn has_same_attributes(offer: &Offer, old: Option<&Manifest>, new: &Manifest) -> bool {
    let attributes_files = |manifest: &Manifest| -> Vec<_> {
        let entries = manifest.entries().iter();
        entries
            .filter(|(path, _)| is_attributes_file(path))
            .cloned()
            .collect()
    };
    let mut deviating = offer
        .deviating
        .iter()
        .filter_map(|path| RelPath::resolve("", path));
    !deviating.any(|path| is_attributes_file(&path))
        && old.is_none_or(|old| attributes_files(old) == attributes_files(new))
}

fn renew(
    top: &Path,
    base: &Base,
    conversions: &Conversions,
    offer: &Offer,
    mut found: Scan,
) -> Result<Scan> {
    let old_tree = offer.tree.parse()?;
    let old_manifest = if old_tree == base.tree.id() {
        None
    } else {
        Some(base.tree.with_root(old_tree).manifest()?)
    };

    let is_converted_alike = has_same_attributes(offer, old_manifest.as_ref(), &base.manifest);

    // What is right moves from `found` to `kept`.
    let mut kept = Scan::default();
    kept.entries.reserve(found.entries.len());
    let mut missing = Vec::new();
    let mut folders = HashSet::new();
    for siblings in base
        .manifest
        .entries()
        .chunk_by(|a, b| a.0.folder() == b.0.folder())
    {
        folders.extend(siblings[0].0.ancestors());
        for (path, entry) in siblings {
            let was_the_same = old_manifest
                .as_ref()
                .is_none_or(|old| old.get(path.as_str()) == Some(*entry));
            if was_the_same
                && is_converted_alike
                && entry.mode != Mode::Folder
                && !offer.deviating.contains(path.as_str())
                && let Some((key, seen)) = found.entries.remove_entry(OsStr::new(path.as_str()))
            {
                kept.entries.insert(key, seen);
            } else {
                missing.push((path.clone(), *entry));
            }
        }
    }

    let mut unwanted = Vec::new();
    for (key, seen) in found.entries {
        let is_wanted_folder =
            seen == Seen::Folder && key.to_str().is_some_and(|key| folders.contains(key));
        if !is_wanted_folder {
            unwanted.push(key);
        }
    }
    unwanted.sort();
    for key in unwanted {
        disk::remove(&top.join(key))?;
    }

    conversions.write_out(base, &missing, top)?;
    for folder in folders {
        kept.entries.insert(folder.into(), Seen::Folder);
    }
    for (path, _) in &missing {
        kept.update(top, path.as_str().as_ref());
    }
    Ok(kept)
}
