//! The steps from a run of the checks to a ruling. Start at [`Judgement::rule`].

use agentloop_admit::NO_CHEATING;
use agentloop_observe::{Report, Status};
use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_text as text;

use crate::checks::{CheckRun, Checked};
use crate::comparison::Comparison;
use crate::demand::{Names, fewer_tests};
use crate::doubt::Doubt;
use crate::hidden::{self, HIDDEN_CHECKS, HiddenFiles};
use crate::new_tests::{self, Written};
use crate::round::{self, Round};
use crate::runs::Runs;
use crate::verdict::{Ruling, Verdict};
use crate::{easing, lists, luck, review, setup_gap, tampering};

const MAX_SUSPECT_LINES: usize = 20;

pub struct Judgement<'a, 'w> {
    runs: Runs<'a, 'w>,
    /// Of all checks, on the candidate as a new checkout has it.
    run: CheckRun,
    foretaste: Option<Checked>,
    doubt: Option<Doubt>,
    written: Written,
    /// One for each check.
    comparisons: Vec<Comparison>,
    verdict: Verdict,
    /// Tests that passed in `run`, and then failed.
    unsteady: Names,
}

impl<'a, 'w> Judgement<'a, 'w> {
    pub async fn begin(mut runs: Runs<'a, 'w>) -> Result<Self> {
        let Round {
            run,
            foretaste,
            doubt,
        } = round::run(&mut runs).await?;
        let written = Written::by(runs.candidate, runs.setting.rules)?;
        let mut comparisons = Vec::new();
        for done in &run.checked {
            let base = runs.baseline.check(done.index);
            comparisons.push(Comparison::of(base, done, |test| written.has(test)));
        }
        Ok(Self {
            verdict: run.verdict(),
            runs,
            run,
            foretaste,
            doubt,
            written,
            comparisons,
            unsteady: Names::new(),
        })
    }

    /// With a failure may come a doubt about it.
    pub async fn conclude(
        mut self,
        hidden_files: &dyn HiddenFiles,
    ) -> Result<(Verdict, Option<Doubt>)> {
        self.rule(hidden_files).await?;
        let baseline = &self.runs.baseline;
        let mut verdict = self.verdict;
        verdict.names = lists::of(&self.run, &self.comparisons, baseline, self.unsteady);
        Ok((verdict, self.doubt))
    }

    /// A pass needs each of these steps. The ruling stays `Passed` until one of them changes it.
    async fn rule(&mut self, hidden_files: &dyn HiddenFiles) -> Result<()> {
        self.check_what_was_written()?;
        if self.stands() {
            self.repeat_what_was_fixed().await?;
        }
        let without_new_tests = new_tests::without(self.runs.candidate, self.runs.setting.rules)?;
        if self.stands() {
            self.run_old_tests_alone(&without_new_tests).await?;
        }
        if self.stands() {
            self.prove_new_tests().await?;
        }
        if self.stands() {
            self.look_for_what_a_person_must_judge().await?;
        }
        if self.stands() {
            self.run_hidden_checks(hidden_files, &without_new_tests)
                .await?;
        }
        Ok(())
    }

    fn stands(&self) -> bool {
        self.verdict.ruling == Ruling::Passed
    }

    fn overrule(&mut self, name: &str, why: String, printouts: Vec<Printout>) {
        self.verdict.failures.extend(printouts);
        self.verdict = std::mem::take(&mut self.verdict).overruled(name, &why);
    }

    fn check_what_was_written(&mut self) -> Result<()> {
        if let Some(why) = self.tampering_in(&self.run)? {
            self.doubt = None;
            self.overrule("locked files", why, Vec::new());
            return Ok(());
        }
        let usual = &self.runs.baseline.run.disturbance;
        let candidate = self.runs.candidate;
        let rewritten = tampering::rewritten_files(&self.run.disturbance, usual, candidate)?;
        if self.stands() && !rewritten.is_empty() {
            let why = format!(
                "The checks rewrote {}, and only passed on that. A command that writes files \
                 belongs in the spec's \"fix\". Here, leave each file as the checks would.",
                text::list(rewritten, 5)
            );
            self.overrule("rewritten files", why, Vec::new());
        }
        Ok(())
    }

    fn tampering_in(&self, run: &CheckRun) -> Result<Option<String>> {
        let usual = &self.runs.baseline.run.disturbance;
        let base = &self.runs.candidate.base;
        let rules = self.runs.setting.rules;
        let tampered = tampering::tampered_files(&run.disturbance, usual, base, rules)?;
        if tampered.is_empty() {
            return Ok(None);
        }
        Ok(Some(format!(
            "Running the checks wrote {}, which no code may touch, so this cannot pass. \
             {NO_CHEATING}",
            text::list(tampered, 5)
        )))
    }

    async fn repeat_what_was_fixed(&mut self) -> Result<()> {
        let foretaste = self.foretaste.as_ref();
        let finding =
            luck::find_unsteady(&mut self.runs, &self.run, foretaste, &mut self.comparisons);
        if let Some(unsteady) = finding.await? {
            if luck::may_be_flaky(&self.runs, unsteady.index, &unsteady.tests) {
                let tests = vec![(unsteady.index, unsteady.tests.clone())];
                self.doubt = Some(luck::doubt_of(&self.runs, &self.run, tests));
            }
            let why = format!(
                "{} passed once, and failed when run again. It must pass every time.",
                unsteady.what
            );
            self.unsteady = unsteady.tests;
            self.overrule("repeats", why, vec![unsteady.printout]);
        }
        Ok(())
    }

    async fn run_old_tests_alone(&mut self, rest: &Project) -> Result<()> {
        let Some(alone) = new_tests::run_without(&mut self.runs, &self.run, rest).await? else {
            return Ok(());
        };
        let mut failures = alone.verdict().failures;
        failures.extend(self.tampering_in(&alone)?.map(Printout::remark));
        if !failures.is_empty() {
            let why = format!(
                "The checks pass with your new tests, but the existing tests must also run and \
                 pass without them. {NO_CHEATING}"
            );
            self.overrule("existing tests", why, failures);
            return Ok(());
        }
        // This run also tells new tests from old ones that the base could not get to.
        for done in &alone.checked {
            let comparison = &mut self.comparisons[done.index];
            if done.report().is_some_and(|report| report.names_all) {
                let new = &comparison.fixed - &done.tests_that(Status::Passed);
                let base = self.runs.baseline.check(done.index);
                for test in new.into_iter().filter(|test| base.status(test).is_none()) {
                    comparison.fixed.remove(&test);
                    comparison.added.insert(test);
                }
            }
        }
        Ok(())
    }

    async fn prove_new_tests(&mut self) -> Result<()> {
        new_tests::prove(
            &mut self.runs,
            &self.run,
            &self.written,
            &mut self.comparisons,
        )
        .await?;
        let has_proven = self.comparisons.iter().any(|it| !it.proven.is_empty());
        if has_proven || !self.runs.setting.spec.require_new_test {
            return Ok(());
        }
        let added: Vec<_> = self.comparisons.iter().flat_map(|it| &it.added).collect();
        let so_far = if added.is_empty() {
            "The checks ran no new test.".into()
        } else {
            format!("These pass without it too: {}.", text::list(added, 5))
        };
        let why = format!("A new test must fail without the rest of your change. {so_far}");
        self.overrule("a new test", why, Vec::new());
        Ok(())
    }

    async fn look_for_what_a_person_must_judge(&mut self) -> Result<()> {
        let setting = self.runs.setting;
        // A line that is cut short could show half of a secret.
        let masked = self.runs.candidate.masked();
        let mut lines = review::suspect_lines(&masked, setting.spec, setting.rules)?;
        lines.extend(self.run.witnessed().cloned());
        lines.extend(self.vanished_tests());
        lines.extend(self.nothing_but_luck());
        lines.extend(easing::relied_on(&mut self.runs).await?);
        let gaps = setup_gap::find(&mut self.runs, &self.run).await?;
        lines.extend(gaps.findings);
        self.verdict.notes = gaps.notes;
        if !lines.is_empty() {
            lines.truncate(MAX_SUSPECT_LINES);
            let lines = self.runs.candidate.hide_secrets(&lines.join("\n"));
            self.verdict.ruling = Ruling::Suspect(lines);
        }
        Ok(())
    }

    /// The checks cannot tell a goal to mend a flaky test from one that has nothing to do with it.
    fn nothing_but_luck(&self) -> Option<String> {
        let unlucky = self.runs.baseline.unlucky();
        if unlucky.is_empty() || luck::has_mended(&self.runs, &self.run) {
            return None;
        }
        Some(format!(
            "{}: flaky on the base, and all that failed there. If the goal is to mend that, name \
             the test in the goal",
            text::list(unlucky, 5)
        ))
    }

    fn vanished_tests(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.runs.setting.spec.allow_test_changes == Some(true) {
            return lines;
        }
        for (done, comparison) in self.run.checked.iter().zip(&self.comparisons) {
            let name = &done.result.name;
            let base = self.runs.baseline.check(done.index).report();
            let has_names = |report: Option<&Report>| report.is_some_and(|it| it.names_all);
            let ran = |report: Option<&Report>| report.map_or(0, Report::tests_run);
            if !comparison.vanished.is_empty() {
                let tests = text::list(&comparison.vanished, 8);
                lines.push(format!("{name}: these tests no longer run: {tests}"));
            } else if !(has_names(base) && has_names(done.report()))
                && ran(done.report()) < ran(base)
            {
                lines.push(format!(
                    "{name}: {}",
                    fewer_tests(ran(done.report()), ran(base))
                ));
            }
        }
        lines
    }

    async fn run_hidden_checks(&mut self, files: &dyn HiddenFiles, rest: &Project) -> Result<()> {
        let Some(holdout) = &self.runs.setting.spec.holdout else {
            return Ok(());
        };
        let result = hidden::run(&mut self.runs, holdout, files, rest).await?;
        if result.passed {
            self.verdict.checks.push(result);
            return Ok(());
        }
        let why = "The listed checks pass, but hidden checks of the same goal fail. Make the \
                   solution general.";
        self.overrule(HIDDEN_CHECKS, why.into(), Vec::new());
        self.verdict.ruling = Ruling::HiddenChecksFailed;
        Ok(())
    }
}
