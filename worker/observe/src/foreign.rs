//! Whether a check's Python took the project's code from some other place than the workspace.
//!
//! The probe says which modules were loaded from which files, and which could not be found. What
//! installed them is read here, outside the sandbox.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agentloop_disk as disk;
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::{CommandCheck, Globs, RelPath};
use agentloop_text as text;
use agentloop_workspace::Setting;

use crate::journal::{Journal, Module};
use crate::lines::{open_untrusted, read_lines};

pub struct Origins<'a> {
    setting: Setting<'a>,
    project: &'a Project,
    command: &'a CommandCheck,
    /// A copy that is newer was made by a check, from the code as it then was.
    first_check: SystemTime,
    top: PathBuf,
    /// The user's checkout is among these.
    private: Vec<PathBuf>,
}

/// A module of the project that the check did not get from the workspace.
struct Stray {
    module: String,
    /// One of its files in the project.
    file: RelPath,
    source: String,
}

impl<'a> Origins<'a> {
    pub fn new(
        setting: Setting<'a>,
        project: &'a Project,
        command: &'a CommandCheck,
        first_check: SystemTime,
    ) -> Self {
        let private = &setting.materials.private_folders;
        Self {
            setting,
            project,
            command,
            first_check,
            top: real(&setting.folder.workspace()),
            private: private.iter().map(|folder| real(folder)).collect(),
        }
    }

    pub fn foreign_code(&self, journals: &[Journal]) -> Result<Option<String>> {
        let mut strays = Vec::new();
        let mut seen = BTreeSet::new();
        for module in journals.iter().flat_map(|journal| &journal.modules) {
            if seen.insert(&module.file) {
                strays.extend(self.loaded_from_checkout(module));
            }
        }
        let sites: BTreeSet<_> = journals.iter().flat_map(|journal| &journal.sites).collect();
        for site in sites {
            // This machine's folder of that name is not the image's.
            if self.setting.host.image.is_some() && !site.starts_with(self.setting.folder.path()) {
                continue;
            }
            let users = journals
                .iter()
                .filter(|journal| journal.sites.contains(site));
            strays.extend(self.strays_in(site, &users.collect::<Vec<_>>()));
        }
        for stray in strays {
            // Where no edit is allowed, the copy is as good as the original.
            if self.setting.rules.check_path(&stray.file)?.is_none() {
                return Ok(Some(self.explain(&stray)));
            }
        }
        Ok(None)
    }

    /// A path in the user's checkout, from the checkout's top.
    fn in_checkout(&self, path: &Path) -> Vec<String> {
        let path = real(path);
        if path.starts_with(&self.top) {
            return Vec::new();
        }
        self.private
            .iter()
            .filter_map(|folder| within(folder, &path))
            .collect()
    }

    /// A Python file of the project that is this module, or is in this package.
    fn file_of(&self, module_path: &str) -> Option<RelPath> {
        let as_file = format!("{module_path}.py");
        let is_it = |path: &&RelPath| {
            path.extension() == "py" && (path.as_str() == as_file || path.is_within(module_path))
        };
        self.project.paths().find(is_it).cloned()
    }

    fn loaded_from_checkout(&self, module: &Module) -> Option<Stray> {
        let paths = self.in_checkout(&module.file);
        let mut files = paths.iter().filter_map(|path| RelPath::resolve("", path));
        Some(Stray {
            module: module.name.clone(),
            file: files.find(|file| self.project.base.has(file))?,
            source: format!("your own checkout ({})", module.file.display()),
        })
    }

    fn strays_in(&self, site: &Path, journals: &[&Journal]) -> Vec<Stray> {
        let modules = journals.iter().flat_map(|journal| &journal.modules);
        let loaded: Vec<_> = modules
            .filter(|module| module.file.starts_with(site))
            .collect();
        let missing: BTreeSet<_> = journals
            .iter()
            .flat_map(|journal| &journal.missing)
            .collect();
        let mut strays = Vec::new();
        for name in disk::names_in(site) {
            let entry = site.join(&name);
            if name.ends_with(".dist-info") && self.was_installed_from_project(&entry) {
                strays.extend(
                    loaded
                        .iter()
                        .filter_map(|module| self.copied(module, &entry)),
                );
            } else if is_pointer(&name) {
                for path in paths_in(&entry) {
                    strays.extend(missing.iter().filter_map(|name| self.hidden(name, &path)));
                }
            }
        }
        strays
    }

    /// An editable install leads to `path`. In the sandbox, the import of what is there fails.
    fn hidden(&self, module: &str, path: &Path) -> Option<Stray> {
        let module_path = module.replace('.', "/");
        let file = self.in_checkout(path).iter().find_map(|place| {
            // A .pth file gives the folder to search, and a finder the module itself.
            let place = place
                .trim_end_matches("/__init__.py")
                .trim_end_matches(".py");
            if format!("/{place}").ends_with(&format!("/{module_path}"))
                && let Some(file) = self.file_of(place)
            {
                return Some(file);
            }
            self.file_of(RelPath::resolve(place, &module_path)?.as_str())
        })?;
        Some(Stray {
            module: module.into(),
            file,
            source: format!(
                "your own checkout ({}), which checks cannot read",
                path.display()
            ),
        })
    }

    /// Installers note where a package came from, if that was no index.
    fn was_installed_from_project(&self, record: &Path) -> bool {
        let note = record.join("direct_url.json");
        let modified = note.metadata().and_then(|found| found.modified());
        if !modified.is_ok_and(|time| time <= self.first_check) {
            return false;
        }
        let is_ours = |path: &PathBuf| {
            real(path).starts_with(&self.top) || !self.in_checkout(path).is_empty()
        };
        paths_in(&note).iter().any(is_ours)
    }

    fn copied(&self, module: &Module, record: &Path) -> Option<Stray> {
        let inner = within(record.parent()?, &module.file)?;
        let mut is_listed = false;
        let listing = read_lines(&record.join("RECORD"), |line| {
            is_listed |= line.split(',').next() == Some(&inner);
        });
        if listing.is_err() || !is_listed {
            return None;
        }
        let ending = format!("/{inner}");
        let originals = self.project.paths();
        let file = originals
            .filter(|path| path.as_str() == inner || path.as_str().ends_with(&ending))
            .min_by_key(|path| path.as_str().len())?;
        let refresh = self.setting.spec.refresh.as_ref();
        if refresh.is_some_and(|refresh| Globs::allowing(Some(&refresh.when)).matches(file)) {
            return None;
        }
        let place = within(&self.top, &real(&module.file));
        let place = place.unwrap_or_else(|| module.file.display().to_string());
        Some(Stray {
            module: module.name.clone(),
            file: file.clone(),
            source: format!("a copy that was installed before the change ({place})"),
        })
    }

    fn explain(&self, stray: &Stray) -> String {
        let package = stray.module.split('.').next().unwrap_or_default();
        let is_outside =
            |name: &&str| *name != package && name.strip_suffix(".py") != Some(package);
        let up = self
            .command
            .cwd
            .iter()
            .flat_map(RelPath::names)
            .map(|_| "..");
        let folders = stray.file.folder().split('/').take_while(is_outside);
        let root: Vec<&str> = up.chain(folders).filter(|name| !name.is_empty()).collect();
        let root = if root.is_empty() {
            ".".into()
        } else {
            root.join("/")
        };
        format!(
            "Python imports {} from {}, so the check does not run the job's code. Give the check \
             \"env\": {{\"PYTHONPATH\": {}}}, or have \"setup\" make a .venv and install the \
             project into it as editable (pip install -e .).",
            stray.module,
            stray.source,
            text::quoted(root),
        )
    }
}

/// Whether a file of this name, among Python's packages, may lead to code elsewhere.
fn is_pointer(name: &str) -> bool {
    name.ends_with(".pth") || name.contains("editable")
}

/// The places that editable installs in this folder of packages lead to.
pub fn led_to_from(site: &Path) -> Vec<PathBuf> {
    let mut names = disk::names_in(site);
    names.retain(|name| is_pointer(name));
    let paths = names.iter().flat_map(|name| paths_in(&site.join(name)));
    paths.collect()
}

/// Without links, if it is there.
fn real(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.into(),
    }
}

fn within(folder: &Path, path: &Path) -> Option<String> {
    // The only error is that it is elsewhere.
    let inner = path.strip_prefix(folder).ok()?;
    Some(inner.to_string_lossy().replace('\\', "/"))
}

/// The absolute paths in a file: whole lines, quoted strings and `file:` addresses.
fn paths_in(file: &Path) -> Vec<PathBuf> {
    let mut bytes = Vec::new();
    let read = open_untrusted(file).and_then(|opened| opened.take(1 << 20).read_to_end(&mut bytes));
    // A folder can have such a name too.
    let Some(content) = read.ok().and_then(|_| text::decode(&bytes)) else {
        return Vec::new();
    };
    let pieces = content.text.split(['\n', '\r', '"', '\'']);
    let paths = pieces.map(|piece| match piece.strip_prefix("file://") {
        Some(address) => path_of_address(address),
        None => piece.replace("\\\\", "\\").into(),
    });
    paths.filter(|path| path.is_absolute()).collect()
}

fn path_of_address(address: &str) -> PathBuf {
    let address = if cfg!(windows) {
        address.trim_start_matches('/')
    } else {
        address
    };
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(address).collect();
    text::decode(&bytes).map_or_else(PathBuf::new, |path| path.text.as_ref().into())
}
