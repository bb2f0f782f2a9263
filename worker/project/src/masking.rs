//! Finding the secrets of a base, and keeping the masked copies of its files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use agentloop_files::snapshot::{Entry, Manifest, Tree};
use agentloop_proto::Result;
use agentloop_secrets::{Given, Secrets, find};
use agentloop_spec::RelPath;
use agentloop_text as text;
use rayon::prelude::*;

use crate::content::Content;
use crate::edits::Edits;

type File = (RelPath, Entry);

pub(crate) struct Masking {
    pub secrets: Arc<Secrets>,
    /// The base's files that hold secrets, masked.
    pub files: Edits,
    /// The base with those in place of the real ones.
    pub tree: Tree,
    pub manifest: Arc<Manifest>,
    /// Each tool call needs all of the edits masked, and changes few of them.
    latest_edits: Mutex<HashMap<RelPath, MaskedEdit>>,
}

struct MaskedEdit {
    real: Content,
    masked: Content,
}

impl Masking {
    pub fn of(
        tree: &Tree,
        manifest: &Arc<Manifest>,
        given: Given,
        suspects: Option<&[RelPath]>,
    ) -> Result<Self> {
        // A model does not see all that this id depends on, and a replay has the same one.
        let salt = tree.id().to_string();
        let listed: Option<Vec<File>> = suspects.map(|paths| {
            let files = paths.iter().filter_map(|path| manifest.find(path.as_str()));
            files.cloned().collect()
        });
        let to_read = listed.as_deref().unwrap_or(manifest.entries());

        let found = read_each(tree, to_read, |text| {
            let places = find(text).into_iter();
            let found: Vec<String> = places.map(|place| text[place].into()).collect();
            (!found.is_empty()).then_some(found)
        })?;
        let mut with_secrets: BTreeSet<&RelPath> = found.keys().copied().collect();
        let secrets = Secrets::new(salt, found.into_values().flatten().collect(), given)?;
        // A secret that is known by its name in one file may stand bare in another.
        if secrets.knows_any() {
            let bare = read_each(tree, to_read, |text| secrets.has_known(text).then_some(()))?;
            with_secrets.extend(bare.into_keys());
        }
        let with_secrets = with_secrets.iter().map(|path| manifest.find(path.as_str()));
        let with_secrets: Vec<File> = with_secrets.flatten().cloned().collect();

        let mut masking = Self {
            secrets: Arc::new(secrets),
            files: Edits::new(),
            tree: tree.clone(),
            manifest: manifest.clone(),
            latest_edits: Mutex::default(),
        };
        masking.mask_files(&with_secrets)?;
        Ok(masking)
    }

    fn mask_files(&mut self, files: &[File]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut replacements = BTreeMap::new();
        for (path, entry) in files {
            let masked = Content::of_entry(&self.tree, *entry)?.masked(&self.secrets);
            replacements.insert(path.clone(), masked.bytes.to_vec());
            self.files.insert(path.clone(), Some(masked));
        }
        self.tree = self.tree.with_contents(&self.manifest, replacements);
        self.manifest = Arc::new(self.tree.manifest()?);
        Ok(())
    }

    pub fn mask_edit(&self, path: &RelPath, real: &Content) -> Content {
        let mut latest = self.latest_edits.lock().expect("masking does not panic");
        if let Some(edit) = latest.get(path)
            && Arc::ptr_eq(&edit.real.bytes, &real.bytes)
            && edit.real.mode == real.mode
        {
            return edit.masked.clone();
        }
        let masked = real.masked(&self.secrets);
        let edit = MaskedEdit {
            real: real.clone(),
            masked: masked.clone(),
        };
        latest.insert(path.clone(), edit);
        masked
    }
}

/// What `look` finds in the text files, by path.
fn read_each<'a, T: Send>(
    tree: &Tree,
    files: &'a [File],
    look: impl Fn(&str) -> Option<T> + Sync,
) -> Result<BTreeMap<&'a RelPath, T>> {
    let read = |(path, entry): &'a File| {
        let found = tree.with_content(entry.id, |bytes| look(&text::decode(bytes)?.text))?;
        Ok(found.map(|found| (path, found)))
    };
    let regular = files.par_iter().filter(|(_, entry)| entry.mode.is_file());
    regular.filter_map(|file| read(file).transpose()).collect()
}
