//! The rules of one job: the spec's lists, the shape of the base, and the guards.

use agentloop_files::snapshot::{Located, Mode, Tree};
use agentloop_proto::Result;
use agentloop_secrets::is_secret;
use agentloop_spec::{GlobList, Globs, RelPath, Spec};
use agentloop_text as text;

use crate::additions;
use crate::attributes::AttributeRules;
use crate::forbidden::{Forbidden, Guard};
use crate::guard;
use crate::invoked::invocations::Invocations;
use crate::invoked::tracer;
use crate::manifests;
use crate::names::{generated_folders, is_test_folder, is_test_name, names_a_kind};

pub struct PathRules {
    base: Tree,
    writable: Option<Globs>,
    writable_patterns: Vec<String>,
    ignore_case: bool,
    protected: Globs,
    exposed: Globs,
    read_only: Vec<String>,
    attributes: AttributeRules,
    invocations: Invocations,
    goal: String,
}

impl PathRules {
    /// `read_only` is that of the job's sources. `on_windows` is about the worker, wherever this
    /// runs.
    pub fn new(spec: &Spec, base: Tree, read_only: &[String], on_windows: bool) -> Result<Self> {
        Ok(Self {
            writable: spec
                .writable
                .as_ref()
                .map(|list| Globs::new(list.patterns(), on_windows)),
            writable_patterns: patterns_of(&spec.writable).to_vec(),
            ignore_case: on_windows,
            protected: Globs::forbidding(patterns_of(&spec.protected)),
            exposed: Globs::forbidding(patterns_of(&spec.expose_to_checks)),
            read_only: read_only.to_vec(),
            attributes: AttributeRules::new(spec, &base, read_only),
            goal: spec.goal.clone(),
            invocations: tracer::trace(spec, &base)?,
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
        if let Some(refresh) = &spec.refresh
            && rules.writable.is_some()
        {
            let patterns = [&rules.writable_patterns, refresh.deliver.patterns()].concat();
            rules.writable = Some(Globs::new(&patterns, on_windows));
        }
        Ok(rules)
    }

    pub fn invocations(&self) -> &Invocations {
        &self.invocations
    }

    /// Judges giving a file this content, or deleting it. `is_deleted` is about the job's other
    /// edits: a name may be taken in another letter case once nothing has it any more.
    pub fn check_change(
        &self,
        path: &RelPath,
        content: Option<&[u8]>,
        is_deleted: &dyn Fn(&RelPath) -> bool,
    ) -> Result<Option<Forbidden>> {
        let forbidden = match self.check_path(path)? {
            Some(Forbidden::OtherCase(twin)) if self.is_all_deleted(&twin, is_deleted)? => {
                self.guard(path, false)?.map(Forbidden::Guarded)
            }
            Some(Forbidden::Guarded(Guard::Test)) if self.may_be_addition(path, content)? => None,
            forbidden => forbidden,
        };
        if forbidden.is_some() {
            return Ok(forbidden);
        }
        let may_convert = |file: &RelPath| {
            let is_permitted = self.is_named_on_purpose(path) && !self.is_protected(file);
            Ok(is_permitted || self.check_path(file)?.is_none())
        };
        if let Some(forbidden) = self.attributes.check_change(path, content, &may_convert)? {
            return Ok(Some(forbidden));
        }
        if self.is_named_on_purpose(path) {
            return Ok(None);
        }
        Ok(manifests::guard(&self.base, &self.invocations, path, content)?.map(Forbidden::Guarded))
    }

    /// Whether this is a test file of the base that may gain cases, and change in no other way.
    /// `check_change` lets through whatever might be that; the worker's parser has the last word.
    pub fn takes_additions(&self, path: &RelPath) -> Result<bool> {
        let is_script = self.invocations.scripts.contains(path) && !is_test_name(path.file_name());
        Ok(additions::holds_cases(path)
            && !is_script
            && !guard::steers_checks(&self.invocations, path)
            && self.check_path(path)? == Some(Forbidden::Guarded(Guard::Test)))
    }

    fn may_be_addition(&self, path: &RelPath, content: Option<&[u8]>) -> Result<bool> {
        let before = self.base.file(path.as_str())?;
        let before = before.as_deref().and_then(text::decode);
        let (Some(before), Some(after)) = (before, content.and_then(text::decode)) else {
            return Ok(false);
        };
        Ok(self.takes_additions(path)? && additions::keeps_every_word(&before.text, &after.text))
    }

    /// Whether a file of the base is deleted, or everything in a folder of it.
    fn is_all_deleted(&self, place: &str, is_deleted: &dyn Fn(&RelPath) -> bool) -> Result<bool> {
        let (Some(entry), Some(path)) = (self.base.entry(place)?, RelPath::resolve("", place))
        else {
            return Ok(false);
        };
        if entry.mode != Mode::Folder {
            return Ok(is_deleted(&path));
        }
        let inside = self.base.with_root(entry.id).manifest()?;
        let mut paths = inside
            .entries()
            .iter()
            .map(|(inner, _)| RelPath::resolve(place, inner.as_str()));
        Ok(!inside.entries().is_empty()
            && paths.all(|path| path.is_some_and(|path| is_deleted(&path))))
    }

    /// Judges the path alone, whatever the content.
    pub fn check_path(&self, path: &RelPath) -> Result<Option<Forbidden>> {
        if let Some(forbidden) = self.check_lists(path) {
            return Ok(Some(forbidden));
        }
        if let Some(forbidden) = self.attributes.check_path(path)? {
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
            Located::Found(_) => self.guard(path, true)?.map(Forbidden::Guarded),
            Located::Missing => self.guard(path, false)?.map(Forbidden::Guarded),
        })
    }

    fn check_lists(&self, path: &RelPath) -> Option<Forbidden> {
        if self.is_secret(path) {
            return Some(Forbidden::Secret);
        }
        if self.protected.matches(path) {
            return Some(Forbidden::Protected);
        }
        if let Some(writable) = &self.writable
            && !writable.matches(path)
        {
            return Some(Forbidden::NotWritable);
        }
        if self.read_only.iter().any(|kept| path.is_within(kept)) {
            return Some(Forbidden::KeptElsewhere);
        }
        for folder in generated_folders(path) {
            if !self.is_named_by(path, |name| name.eq_ignore_ascii_case(folder)) {
                return Some(Forbidden::ReadOnlyFolder(folder.into()));
            }
        }
        None
    }

    /// Why the file decides whether the checks pass, unless the spec hands it to the model.
    pub fn guard(&self, path: &RelPath, in_base: bool) -> Result<Option<Guard>> {
        let guard = if in_base {
            guard::of_existing_file(&self.invocations, path)
        } else {
            guard::of_new_file(&self.base, &self.invocations, &self.goal, path)?
        };
        if guard.is_some() && self.is_named_on_purpose(path) {
            return Ok(None);
        }
        if guard == Some(Guard::Test) && self.is_only_named_like_a_test(path)? {
            return Ok(None);
        }
        Ok(guard)
    }

    /// Source such as `ab_test.py`: the goal is about it, and nothing else says that it is a test.
    fn is_only_named_like_a_test(&self, path: &RelPath) -> Result<bool> {
        if !self.goal.contains(path.file_name())
            || path.folder().split('/').any(is_test_folder)
            || !additions::holds_cases(path)
            || self.invocations.scripts.contains(path)
            || guard::steers_checks(&self.invocations, path)
        {
            return Ok(false);
        }
        let bytes = self.base.file(path.as_str())?;
        let source = bytes.as_deref().and_then(text::decode);
        Ok(source.is_some_and(|source| !additions::may_test_something(&source.text)))
    }

    pub fn is_secret(&self, path: &RelPath) -> bool {
        is_secret(path) || self.exposed.matches(path)
    }

    pub fn is_protected(&self, path: &RelPath) -> bool {
        self.protected.matches(path)
    }

    /// Whether a `writable` pattern spells out the file's name, its test folder, or the name of a
    /// kind of test file.
    pub fn is_named_on_purpose(&self, path: &RelPath) -> bool {
        self.is_named_by(path, |name| {
            name.eq_ignore_ascii_case(path.file_name())
                || is_test_folder(name)
                || is_own_name_for_tests(name)
                || names_a_kind(name)
        })
    }

    /// Whether a `writable` pattern matches the path and has a part that `spells` accepts.
    fn is_named_by(&self, path: &RelPath, spells: impl Fn(&str) -> bool) -> bool {
        for pattern in &self.writable_patterns {
            if pattern.starts_with('!') || !pattern.split('/').any(&spells) {
                continue;
            }
            if Globs::new(std::slice::from_ref(pattern), self.ignore_case).matches(path) {
                return true;
            }
        }
        false
    }
}

/// Says why a job may not change this many files.
pub fn check_file_count(spec: &Spec, changed: usize) -> Option<String> {
    let most = spec.max_files_changed?.get() as usize;
    if changed <= most {
        return None;
    }
    let changed = text::count(changed, "file");
    Some(format!(
        "the job would change {changed}, and max_files_changed is {most}"
    ))
}

/// Such as `testing` or `specs`. Such a folder may hold source too, so only its files that are
/// named like tests are guarded.
fn is_own_name_for_tests(folder: &str) -> bool {
    let folder = folder.to_lowercase();
    let last_word = folder.rsplit(['_', '-']).next().unwrap_or_default();
    matches!(last_word, "test" | "tests" | "testing" | "spec" | "specs")
}

fn patterns_of(list: &Option<GlobList>) -> &[String] {
    list.as_ref().map_or(&[], GlobList::patterns)
}
