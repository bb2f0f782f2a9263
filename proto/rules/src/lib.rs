//! Which files a model may change. The worker asks before it applies a reply, and the coordinator asks again.

mod guard;
mod invoked;
mod manifests;
pub mod runners;
#[cfg(test)]
mod tests;

use std::fmt;

use agentloop_secrets::is_secret;
use agentloop_spec::Globs;
use globset::{Glob, GlobSet};
pub use guard::{Guard, is_test};
pub use invoked::Invocations;

use agentloop_files::snapshot::{Located, Mode, Tree};
use agentloop_proto::Result;
use agentloop_spec::{GlobList, RelPath, Spec};
use agentloop_text as text;

const READ_ONLY_FOLDERS: [&str; 8] = [
    "node_modules",
    "bin",
    "obj",
    "dist",
    "build",
    ".venv",
    "__pycache__",
    ".next",
];

/// Why a file may not be changed. It reads as the end of a sentence about the file.
#[derive(Debug, PartialEq, Eq)]
pub enum Forbidden {
    Secret,
    Protected,
    NotWritable,
    ReadOnlyFolder(String),
    /// In a submodule, or kept in LFS.
    KeptElsewhere,
    Guarded(Guard),
    IsFolder,
    Link(String),
    UnderFile(String),
    OtherCase(String),
}

impl fmt::Display for Forbidden {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Secret => write!(
                formatter,
                "it is a secret file, which is never read or written"
            ),
            Self::Protected => write!(formatter, "the spec protects it"),
            Self::NotWritable => write!(formatter, "it is not among the spec's writable files"),
            Self::ReadOnlyFolder(name) => {
                write!(formatter, "{name}/ holds generated files and is read-only")
            }
            Self::KeptElsewhere => write!(formatter, "submodules and Git LFS files are read-only"),
            Self::Guarded(guard) => write!(
                formatter,
                "{guard}, and the spec does not name it as writable"
            ),
            Self::IsFolder => write!(formatter, "it is a folder"),
            Self::Link(link) => write!(formatter, "{link} is a link"),
            Self::UnderFile(file) => write!(formatter, "{file} is a file, not a folder"),
            Self::OtherCase(twin) => {
                write!(formatter, "it differs from {twin} only in letter case")
            }
        }
    }
}

pub struct PathRules {
    base: Tree,
    writable: Option<Globs>,
    writable_patterns: Vec<String>,
    ignore_case: bool,
    protected: Globs,
    read_only: Vec<String>,
    invocations: Invocations,
    goal: String,
}

impl PathRules {
    /// `read_only` is that of the job's sources. `on_windows` is about the worker, wherever this runs.
    pub fn new(spec: &Spec, base: Tree, read_only: &[String], on_windows: bool) -> Result<Self> {
        let patterns = |list: &Option<GlobList>| {
            list.as_ref()
                .map_or(Vec::new(), |list| list.patterns().to_vec())
        };
        Ok(Self {
            writable: spec
                .writable
                .as_ref()
                .map(|list| Globs::new(list.patterns(), on_windows)),
            writable_patterns: patterns(&spec.writable),
            ignore_case: on_windows,
            protected: Globs::forbidding(&patterns(&spec.protected)),
            read_only: read_only.to_vec(),
            goal: spec.goal.clone(),
            invocations: Invocations::of(spec, &base)?,
            base,
        })
    }

    /// The rules for a job's result, which may also hold the files that `refresh` delivers.
    pub fn for_results(
        spec: &Spec,
        base: Tree,
        read_only: &[String],
        on_windows: bool,
    ) -> Result<Self> {
        let mut rules = Self::new(spec, base, read_only, on_windows)?;
        if let Some(refresh) = spec.refresh.as_ref().filter(|_| rules.writable.is_some()) {
            rules.writable = Some(Globs::new(
                &[&rules.writable_patterns, refresh.deliver.patterns()].concat(),
                on_windows,
            ));
        }
        Ok(rules)
    }

    pub fn invocations(&self) -> &Invocations {
        &self.invocations
    }

    /// Judges giving a file this content, or deleting it.
    pub fn check_change(
        &self,
        path: &RelPath,
        content: Option<&[u8]>,
    ) -> Result<Option<Forbidden>> {
        if let Some(forbidden) = self.check_path(path)? {
            return Ok(Some(forbidden));
        }
        if self.is_named_on_purpose(path) {
            return Ok(None);
        }
        Ok(manifests::guard(&self.base, path, content)?.map(Forbidden::Guarded))
    }

    /// Judges the path alone, whatever the content.
    pub fn check_path(&self, path: &RelPath) -> Result<Option<Forbidden>> {
        if let Some(forbidden) = self.check_lists(path) {
            return Ok(Some(forbidden));
        }
        Ok(match self.base.locate(path.as_str())? {
            Located::Found(entry) if entry.mode == Mode::Link => {
                Some(Forbidden::Link(path.to_string()))
            }
            Located::Found(entry) if entry.mode == Mode::Folder => Some(Forbidden::IsFolder),
            Located::Blocked(link, Mode::Link) => Some(Forbidden::Link(link)),
            Located::Blocked(file, _) => Some(Forbidden::UnderFile(file)),
            Located::OtherCase(twin) => Some(Forbidden::OtherCase(twin)),
            found => self
                .guard(path, found != Located::Missing)?
                .map(Forbidden::Guarded),
        })
    }

    fn check_lists(&self, path: &RelPath) -> Option<Forbidden> {
        if is_secret(path) {
            Some(Forbidden::Secret)
        } else if self.protected.matches(path) {
            Some(Forbidden::Protected)
        } else if self
            .writable
            .as_ref()
            .is_some_and(|writable| !writable.matches(path))
        {
            Some(Forbidden::NotWritable)
        } else if self.read_only.iter().any(|kept| path.is_within(kept)) {
            Some(Forbidden::KeptElsewhere)
        } else {
            let is_closed =
                |folder: &&str| !self.is_named_by(path, |name| name.eq_ignore_ascii_case(folder));
            generated_folders(path)
                .find(is_closed)
                .map(|folder| Forbidden::ReadOnlyFolder(folder.into()))
        }
    }

    /// Why the file decides whether the checks pass, unless the spec hands it to the model.
    pub fn guard(&self, path: &RelPath, in_base: bool) -> Result<Option<Guard>> {
        let guard = guard::of(&self.base, &self.invocations, &self.goal, path, in_base)?;
        Ok(guard.filter(|_| !self.is_named_on_purpose(path)))
    }

    pub fn is_protected(&self, path: &RelPath) -> bool {
        self.protected.matches(path)
    }

    /// Whether a `writable` pattern spells out the file's name, its test folder, or the name of a kind of test file.
    pub fn is_named_on_purpose(&self, path: &RelPath) -> bool {
        self.is_named_by(path, |name| {
            name.eq_ignore_ascii_case(path.file_name())
                || guard::is_test_folder(name)
                || guard::names_a_kind(name)
        })
    }

    /// Whether a `writable` pattern matches the path and has a part that `spells` accepts.
    fn is_named_by(&self, path: &RelPath, spells: impl Fn(&str) -> bool) -> bool {
        let deliberate =
            |pattern: &&String| !pattern.starts_with('!') && pattern.split('/').any(&spells);
        let mut patterns = self.writable_patterns.iter().filter(deliberate);
        patterns.any(|pattern| {
            Globs::new(std::slice::from_ref(pattern), self.ignore_case).matches(path)
        })
    }
}

/// The folders above a path that hold build output or dependencies.
pub fn generated_folders(path: &RelPath) -> impl Iterator<Item = &'static str> {
    path.ancestors()
        .filter(|folder| *folder != "src/bin" && !folder.ends_with("/src/bin"))
        .filter_map(|folder| {
            let name = folder.rsplit('/').next()?;
            READ_ONLY_FOLDERS
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(name))
        })
}

/// Says why a job may not change this many files.
pub fn check_file_count(spec: &Spec, changed: usize) -> Option<String> {
    let most = spec.max_files_changed?.get() as usize;
    (changed > most).then(|| {
        format!(
            "the job would change {}, and max_files_changed is {most}",
            text::count(changed, "file")
        )
    })
}

/// Matches single names against globs that are fixed in the program.
pub(crate) fn names_matching(globs: impl IntoIterator<Item = impl AsRef<str>>) -> GlobSet {
    let globs = globs
        .into_iter()
        .map(|glob| Glob::new(glob.as_ref()).expect("a built-in glob is valid"));
    GlobSet::new(globs.collect::<Vec<_>>()).expect("built-in globs compile")
}
