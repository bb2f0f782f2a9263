//! Resolves the paths that a crate's modules mention to the files that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::source::{Module, Modules, Segments};

/// The other files that each file names.
pub type Imports = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

pub fn between_files(modules: &Modules) -> Imports {
    let mut imports = Imports::new();
    for (here, variants) in modules {
        for module in variants {
            let named_files = imports.entry(module.file.clone()).or_default();
            named_files.extend(files_named_by(module, here, modules));
        }
    }
    imports
}

fn files_named_by(module: &Module, here: &Segments, modules: &Modules) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for mention in &module.mentions {
        let mut named = last_module_on(modules, here, mention);
        if named.is_none()
            && let Some(imported) = module.imported.get(&mention[0])
        {
            named = last_module_on(modules, here, &[imported, &mention[1..]].concat());
        }
        let Some(named) = named else { continue };
        let variants = &modules[&named];
        // A file that names itself does not mean its variants for other systems either.
        if variants.iter().all(|variant| variant.file != module.file) {
            files.extend(variants.iter().map(|variant| variant.file.clone()));
        }
    }
    files
}

/// Follows a path from the module `start` for as long as it names modules. A re-export is not
/// followed: the file that has it is the one named. None if not even its first name is a module.
fn last_module_on(modules: &Modules, start: &[String], path: &[String]) -> Option<Segments> {
    let mut reached = None;
    let mut next = start.to_vec();
    for name in path {
        match name.as_str() {
            "crate" => next.clear(),
            "super" => next.truncate(next.len() - 1),
            "self" => {}
            child => next.push(child.into()),
        }
        if !modules.contains_key(&next) {
            break;
        }
        reached = Some(next.clone());
    }
    reached
}
