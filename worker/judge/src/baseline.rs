//! What the checks showed on the base, which every later run is measured against.

use std::collections::BTreeSet;

use agentloop_project::Project;
use agentloop_rules::is_test;
use agentloop_spec::{Check, RelPath, Spec};

use crate::checks::{CheckRun, Planned};
use crate::demand::Demand;

pub struct Baseline {
    /// One for each check.
    pub demands: Vec<Demand>,
    /// Files that the checks write even on the base, so that doing so is no sign of cheating.
    pub written: BTreeSet<RelPath>,
}

impl Baseline {
    pub fn of(run: &CheckRun) -> Self {
        let reports = run.checked.iter().map(|check| check.report.as_ref());
        let disturbance = &run.disturbance;
        let mut written = BTreeSet::new();
        for paths in [
            &disturbance.altered,
            &disturbance.touched,
            &disturbance.created,
        ] {
            written.extend(paths.iter().cloned());
        }
        Self {
            demands: reports.map(Demand::from_base).collect(),
            written,
        }
    }

    /// Every check of the spec, with what it must show for this project.
    pub fn plan<'a>(&self, spec: &'a Spec, project: &Project) -> Vec<Planned<'a>> {
        let may_have_fewer_tests = tests_may_change(spec, project);
        let no_report_on_base = self.demands.iter().all(|demand| !demand.report);
        let doubts_scripts = no_report_on_base && wrote_own_test_script(project);
        let mut plan = Vec::new();
        for (check, mut demand) in spec.checks.iter().zip(self.demands.iter().copied()) {
            if may_have_fewer_tests {
                demand.tests = 0;
            }
            demand.report |= doubts_scripts && runs_test_script(check);
            plan.push(Planned { check, demand });
        }
        plan
    }
}

/// An edit to a test of the base has been admitted only if the spec allows it.
pub fn tests_may_change(spec: &Spec, project: &Project) -> bool {
    let edits_a_test = project
        .edits
        .keys()
        .any(|path| is_test(path) && project.base.has(path));
    edits_a_test || spec.allow_test_changes == Some(true)
}

/// The model may have written the very script that `npm test` or `make test` runs. Where the base
/// has tests, only a report shows that the script runs them.
fn wrote_own_test_script(project: &Project) -> bool {
    let mut new_files = project.edits.keys().filter(|path| !project.base.has(path));
    new_files.any(|path| matches!(path.file_name(), "package.json" | "Makefile"))
        && project.base.manifest.files().any(is_test)
}

fn runs_test_script(check: &Check) -> bool {
    let Some(command) = check.command() else {
        return false;
    };
    let words = command.argv.words();
    words == ["make"]
        || words
            .iter()
            .any(|word| matches!(&**word, "test" | "t" | "check"))
}
