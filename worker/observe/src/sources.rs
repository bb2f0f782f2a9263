//! Which runs count, where several sources tell of the same tests.

use std::collections::BTreeSet;

use agentloop_proto::v1::TestCounts;

use crate::journal::Journal;
use crate::run::{Language, Run, Runner};

pub struct Sources {
    /// The runner that the command starts directly. Any other is then a part of its tests.
    pub named: Option<Runner>,
    pub succeeded: bool,
    pub printed: Vec<Run>,
    pub written: Vec<Run>,
}

pub struct Chosen {
    pub runs: Vec<Run>,
    /// False if the output shows runs that the probe was not in.
    pub is_complete: bool,
}

impl Sources {
    /// Takes the runs out of the journals.
    pub fn choose(mut self, journals: &mut [Journal]) -> Chosen {
        let mut chosen = Chosen {
            runs: Vec::new(),
            is_complete: true,
        };
        for language in [Language::Python, Language::JavaScript] {
            self.take_from_probe(language, journals, &mut chosen);
        }
        for runner in [Runner::Dotnet, Runner::Maven, Runner::Gradle] {
            chosen.runs.extend(self.take_from_files(runner));
        }
        chosen.runs.append(&mut self.printed);
        // A runner that we know may write such a file too, and a test may write one as its data.
        if chosen.runs.is_empty() && journals.iter().all(|journal| journal.sightings.is_empty()) {
            chosen.runs = self.written;
        }
        chosen
    }

    fn allows(&self, runner: Runner) -> bool {
        self.named.is_none_or(|named| named == runner)
    }

    /// Where the probe was in a runner, nothing that is printed in that language counts.
    fn take_from_probe(
        &mut self,
        language: Language,
        journals: &mut [Journal],
        chosen: &mut Chosen,
    ) {
        let is_ours = |runner: Runner| runner.language() == Some(language);
        let sightings = journals.iter().flat_map(|journal| &journal.sightings);
        let folders: BTreeSet<String> = sightings
            .filter(|sighting| is_ours(sighting.runner) && self.allows(sighting.runner))
            .map(|sighting| sighting.folder.clone())
            .collect();
        if folders.is_empty() {
            return;
        }
        let shown: Vec<Run> = self
            .printed
            .extract_if(.., |run| is_ours(run.runner))
            .collect();
        let prefixes: BTreeSet<&str> = shown.iter().map(|run| run.prefix.as_str()).collect();
        chosen.is_complete &= prefixes.len() <= folders.len();

        // A script may want tests to fail, as when it tries them on code that it has spoilt.
        let wants_failures =
            self.named.is_none() && self.succeeded && !shown.iter().any(Run::has_failure);
        for journal in journals {
            for run in journal.runs.extract_if(.., |run| is_ours(run.runner)) {
                if self.allows(run.runner) && !(wants_failures && run.has_failure()) {
                    chosen.runs.push(run);
                }
            }
        }
    }

    /// Report files have the names. The output may show that some tests are in none of them.
    fn take_from_files(&mut self, runner: Runner) -> Vec<Run> {
        let is_ours = |run: &mut Run| run.runner == runner;
        let mut runs: Vec<Run> = self.written.extract_if(.., is_ours).collect();
        let shown: Vec<Run> = self.printed.extract_if(.., is_ours).collect();
        let (written, printed) = (Run::sum(runner, &runs), Run::sum(runner, &shown));
        if runs.is_empty() {
            // Behind a wrapper, a compiler's error may be from a build that runs no tests.
            let is_only_a_build = self.named.is_none() && printed.counts() == TestCounts::default();
            return if is_only_a_build { Vec::new() } else { shown };
        }
        let (in_files, in_output) = (written.counts(), printed.counts());
        let failures_in_files = in_files.failed.saturating_add(written.broken);
        runs.push(Run {
            cases: Vec::new(),
            unnamed: TestCounts {
                passed: in_output.passed.saturating_sub(in_files.passed),
                failed: in_output.failed.saturating_sub(failures_in_files),
                skipped: 0,
            },
            ..printed
        });
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::printed::Printed;
    use crate::report::Report;

    const FAILING: &str = "runner\tunittest\t.\nbegin\tunittest\nfailed\ta\nend\n";
    const OK: &str = "Ran 5 tests in 0.1s\n\nOK\n";

    fn behind_a_wrapper(journal: &str, output: &str, succeeded: bool) -> Chosen {
        let sources = Sources {
            named: None,
            succeeded,
            printed: Printed::runs_in(output, None),
            written: Vec::new(),
        };
        sources.choose(&mut [Journal::of(journal)])
    }

    fn counts(chosen: &Chosen) -> Option<String> {
        Report::of(&chosen.runs, str::to_owned).map(|report| report.counts.to_string())
    }

    #[test]
    fn what_is_printed_does_not_count_where_the_probe_was() {
        let chosen = behind_a_wrapper(FAILING, OK, false);
        assert_eq!(counts(&chosen).unwrap(), "0 passed, 1 failed");
        assert_eq!(
            counts(&behind_a_wrapper("runner\tunittest\t.\n", OK, true)),
            None
        );
    }

    #[test]
    fn a_failure_that_a_script_hides_and_accepts_is_no_report() {
        assert_eq!(counts(&behind_a_wrapper(FAILING, "", true)), None);
        let shown = "Ran 1 test in 0.1s\n\nFAILED (failures=1)\n";
        assert!(counts(&behind_a_wrapper(FAILING, shown, true)).is_some());
    }

    #[test]
    fn a_package_that_the_probe_missed_is_noticed() {
        let output = "a test: 1 passed in 0.1s\nb test: 1 passed in 0.1s\n";
        assert!(!behind_a_wrapper(FAILING, output, false).is_complete);
    }
}
