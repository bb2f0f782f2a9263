//! Filters that one clone sets for itself, outside the commit, as `nbstripout --install` does.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use git2::{Config, Repository};

use crate::attributes::lookup::Attributes;

pub(super) struct LocalFilters(Attributes);

impl LocalFilters {
    pub fn of(repo: &Repository) -> Result<Self> {
        let clones_own = repo.commondir().join("info/attributes");
        let mut lines = Vec::new();
        // The later lines win.
        for file in users_file(repo).into_iter().chain([clones_own]) {
            if let Some(content) = disk::read_if_present(&file)? {
                lines.extend(content);
                lines.push(b'\n');
            }
        }
        let mut attributes = Attributes::default();
        if !lines.is_empty() {
            attributes.set("", &lines);
        }
        Ok(Self(attributes))
    }

    /// The attribute, as it is written.
    pub fn over(&self, path: &RelPath) -> Option<String> {
        self.0.conversion(path).foreign_step
    }
}

/// Each error means that the user has no such setting or file.
fn users_file(repo: &Repository) -> Option<PathBuf> {
    let named = repo.config().ok()?.get_path("core.attributesFile").ok();
    named.or_else(|| Some(Config::find_xdg().ok()?.with_file_name("attributes")))
}
