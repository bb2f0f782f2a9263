//! What becomes of the files that a model must not see.

use agentloop_secrets::is_secret;
use agentloop_spec::{GlobList, Globs, RelPath, Spec};

use crate::snapshot::frozen::Freezer;

/// Files for the checks alone are frozen apart. Other secret files are only listed.
pub struct LeftOut {
    pub patterns: Vec<String>,
    expose: Globs,
    /// The patterns of `writable` and `context`.
    for_model: Vec<String>,
    pub exposed: Freezer,
    /// Those of the exposed files that no pattern names.
    pub ignored: Vec<RelPath>,
    pub paths: Vec<RelPath>,
}

impl LeftOut {
    pub fn new(spec: &Spec) -> Self {
        let patterns_of = |list: &Option<GlobList>| match list {
            Some(list) => list.patterns().to_vec(),
            None => Vec::new(),
        };
        Self {
            patterns: patterns_of(&spec.expose_to_checks),
            expose: Globs::allowing(spec.expose_to_checks.as_ref()),
            for_model: [patterns_of(&spec.writable), patterns_of(&spec.context)].concat(),
            exposed: Freezer::default(),
            ignored: Vec::new(),
            paths: Vec::new(),
        }
    }

    pub fn is_exposed(&self, path: &RelPath) -> bool {
        self.expose.matches(path) && !path.names().any(|name| name.eq_ignore_ascii_case(".git"))
    }

    /// The freezer that takes this file, if any does.
    pub fn route<'a>(
        &'a mut self,
        path: &RelPath,
        base: &'a mut Freezer,
    ) -> Option<&'a mut Freezer> {
        if self.is_exposed(path) {
            return Some(&mut self.exposed);
        }
        if !is_secret(path) {
            return Some(base);
        }
        self.paths.push(path.clone());
        None
    }

    /// For a file that git ignores. The model gets it only if the spec spells out its path.
    pub fn route_ignored<'a>(
        &'a mut self,
        path: &RelPath,
        base: &'a mut Freezer,
    ) -> Option<&'a mut Freezer> {
        let is_it = |pattern: &String| pattern.trim_start_matches('/') == path.as_str();
        if self.is_exposed(path) || is_secret(path) || self.for_model.iter().any(is_it) {
            return self.route(path, base);
        }
        self.ignored.push(path.clone());
        Some(&mut self.exposed)
    }

    /// The patterns of `expose_to_checks` that have found no file.
    pub fn idle_patterns(&self) -> Vec<String> {
        let is_idle = |pattern: &&String| {
            let globs = Globs::new(std::slice::from_ref(pattern), cfg!(windows));
            !pattern.starts_with('!') && !self.exposed.paths().any(|path| globs.matches(path))
        };
        self.patterns.iter().filter(is_idle).cloned().collect()
    }
}
