//! The rules that follow from a repository's `.gitattributes`.

use std::sync::Mutex;

use agentloop_files::attributes::{Attributes, Conversion, is_attributes_file};
use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::{RelPath, Spec};

use crate::forbidden::Forbidden;

pub(crate) struct AttributeRules {
    /// `None` for a seed folder, whose files git has no say over.
    base: Option<Tree>,
    read_only: Vec<String>,
    /// Those of the base's files that have been needed so far.
    known: Mutex<Attributes>,
}

impl AttributeRules {
    pub fn new(spec: &Spec, base: &Tree, read_only: &[String]) -> Self {
        Self {
            base: spec.repo.is_some().then(|| base.clone()),
            read_only: read_only.to_vec(),
            known: Mutex::new(Attributes::new(read_only)),
        }
    }

    fn conversion(&self, path: &RelPath) -> Result<Conversion> {
        let mut known = self.known.lock().expect("no thread panics with the lock");
        if let Some(base) = &self.base {
            known.read_above(path, |file| base.file(file))?;
        }
        Ok(known.conversion(path))
    }

    /// Past a filter, a file would be committed in the clear or come out of a checkout garbled.
    pub fn check_path(&self, path: &RelPath) -> Result<Option<Forbidden>> {
        Ok(self.conversion(path)?.foreign_step.map(Forbidden::Filtered))
    }

    /// `may_convert` says whether new attributes may change the bytes of a file of the base.
    pub fn check_change(
        &self,
        path: &RelPath,
        content: Option<&[u8]>,
        may_convert: &dyn Fn(&RelPath) -> Result<bool>,
    ) -> Result<Option<Forbidden>> {
        let content = content.unwrap_or_default();
        if !self.conversion(path)?.can_hold(content) {
            return Ok(Some(Forbidden::OutsideEncoding));
        }
        let Some(base) = self.base.as_ref().filter(|_| is_attributes_file(path)) else {
            return Ok(None);
        };
        let manifest = base.manifest()?;
        let before = Attributes::of_snapshot(base, &manifest, &self.read_only)?;
        let mut after = before.clone();
        after.set(path.folder(), content);
        if !before.has_same_filters(&after, path.folder()) {
            return Ok(Some(Forbidden::ChangesFilters));
        }
        for (file, entry) in manifest.entries() {
            let old = before.conversion(file);
            let new = after.conversion(file);
            if old == new || !entry.mode.is_file() {
                continue;
            }
            if old.foreign_step != new.foreign_step {
                return Ok(Some(Forbidden::ChangesFilters));
            }
            let committed = base.read(entry.id)?;
            let stored = new.store(&committed, Some(&committed));
            let differs = stored != committed || new.check_out(&stored) != old.check_out(&stored);
            if !new.can_hold(&committed) || (differs && !may_convert(file)?) {
                return Ok(Some(Forbidden::Converts(file.to_string())));
            }
        }
        Ok(None)
    }
}
