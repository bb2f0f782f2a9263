//! What the checks showed on the base, in a form that later jobs on it can use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use agentloop_exec::Ending;
use agentloop_observe::{Report, led_to_from};
use agentloop_workspace::{BUILD_TOOLS, Setting, Workspace, modified};
use serde::{Deserialize, Serialize};

use crate::checks::{CheckRun, Checked};
use crate::demand::is_all_told;

#[derive(Serialize, Deserialize)]
pub struct Recollection {
    pub(crate) run: CheckRun,
    pub(crate) output: Vec<String>,
    /// Installing or removing a package changes the time of its folder.
    sites: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl Recollection {
    /// As far as the spec tells, before anything has run. No job should wait for another in vain.
    pub fn may_serve(setting: Setting) -> bool {
        let spec = setting.spec;
        let words = &setting.rules.invocations().words;
        let builds = BUILD_TOOLS.iter().any(|tool| words.contains(*tool));
        // These two ask how things stand now.
        let looks_outside = spec.only_if_failing || spec.commands().any(|check| check.network);
        !builds && !looks_outside
    }

    pub(crate) fn of(run: &CheckRun, workspace: &Workspace) -> Option<Self> {
        if !run.checked.iter().all(hides_nothing) {
            return None;
        }
        let sites = run.outer_sites().map(|site| (site.clone(), modified(site)));
        Some(Self {
            output: workspace.base_output()?,
            sites: sites.collect(),
            run: run.clone(),
        })
    }

    pub fn is_current(&self) -> bool {
        let mut sites = self.sites.iter();
        sites.all(|(site, time)| modified(site) == *time)
    }
}

/// A run that broke off may have done so by chance, and a test that it never got to could then
/// vanish unnoticed in every later job.
fn hides_nothing(done: &Checked) -> bool {
    let Some(seen) = &done.observed else {
        return true;
    };
    let is_whole = |report: &Report| is_all_told(report) && !report.stopped_early;
    matches!(seen.finished.ending, Ending::Exited(_))
        && (done.result.passed || seen.report.as_ref().is_some_and(is_whole))
}

/// Where the editable installs of this machine's own Pythons lead.
pub(crate) fn outer_imports(run: &CheckRun) -> Vec<PathBuf> {
    let sites = run.outer_sites();
    sites.flat_map(|site| led_to_from(site)).collect()
}
