//! What the probe has written in one process: an event to a line, with tabs between its fields.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agentloop_text as text;

use crate::lines::read_lines;
use crate::names::Status;
use crate::run::{Run, Runner, one};

/// Of each kind of remark. No honest process comes near it.
const MOST_REMARKS: usize = 10_000;

/// A runner that was about to load the project's code.
#[derive(Debug)]
pub struct Sighting {
    pub runner: Runner,
    pub folder: String,
}

/// An outermost Python module.
#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub file: PathBuf,
}

#[derive(Debug, Default)]
pub struct Journal {
    pub sightings: Vec<Sighting>,
    pub runs: Vec<Run>,
    /// The runner left out the tests that were not asked for.
    pub was_narrowed: bool,
    /// What the model's code did to the runner.
    pub witnessed: Vec<String>,
    pub modules: Vec<Module>,
    /// Modules that Python could not find.
    pub missing: Vec<String>,
    /// Where Python has its packages.
    pub sites: Vec<PathBuf>,
    open: Option<OpenRun>,
    /// Python is watched, and has not got to its exit.
    owes_exit: bool,
}

#[derive(Debug)]
struct OpenRun {
    run: Run,
    tests: BTreeSet<String>,
    /// Where a runner tells only which files are under way.
    files: BTreeSet<String>,
}

impl Journal {
    pub fn read(file: &Path) -> Self {
        let mut journal = Self::default();
        if let Err(error) = read_lines(file, |line| journal.add(line)) {
            journal.witness(&format!(
                "the change: spoils the record of the tests ({error})"
            ));
        }
        journal.finish();
        journal
    }

    fn add(&mut self, line: &str) {
        let mut fields = line.split('\t');
        let mut field = || fields.next().unwrap_or_default();
        let (event, first, second) = (field(), field(), field());
        match event {
            "runner" => {
                if let Ok(runner) = first.parse() {
                    let folder = second.into();
                    remark(&mut self.sightings, Sighting { runner, folder });
                }
            }
            "begin" => {
                self.abandon_run();
                // The only error is that there is no such runner.
                self.open = first.parse().ok().map(OpenRun::new);
            }
            "end" => {
                if let Some(open) = self.open.take() {
                    remark(&mut self.runs, open.close());
                }
            }
            "narrowed" => self.was_narrowed = true,
            "witness" => self.witness(first),
            "watched" => self.owes_exit = true,
            "exit" => self.owes_exit = false,
            "module" => {
                let (name, file) = (first.into(), second.into());
                remark(&mut self.modules, Module { name, file });
            }
            "missing" => remark(&mut self.missing, first.into()),
            "site" => remark(&mut self.sites, first.into()),
            _ => {
                if let Some(open) = &mut self.open {
                    open.add(event, first);
                }
            }
        }
    }

    fn witness(&mut self, line: &str) {
        remark(&mut self.witnessed, text::one_line(line, 200));
    }

    fn finish(&mut self) {
        self.abandon_run();
        if self.owes_exit {
            self.witness("the change: ends the check's Python before it has finished");
        }
    }

    /// A run with no end has failed, whatever it has printed.
    fn abandon_run(&mut self) {
        if let Some(open) = self.open.take() {
            let is_a_tests_fault = !open.tests.is_empty();
            let mut run = open.close();
            run.add_broken(u32::from(!is_a_tests_fault));
            run.stopped_early = true;
            remark(&mut self.runs, run);
        }
    }
}

impl OpenRun {
    fn new(runner: Runner) -> Self {
        Self {
            run: Run::new(runner),
            tests: BTreeSet::new(),
            files: BTreeSet::new(),
        }
    }

    fn add(&mut self, event: &str, name: &str) {
        match event {
            "start" if self.tests.len() < MOST_REMARKS => {
                self.tests.insert(name.into());
            }
            "open" if self.files.len() < MOST_REMARKS => {
                self.files.insert(name.into());
            }
            "close" => {
                self.files.remove(name);
            }
            "passed" => self.end_test(name, Status::Passed),
            "failed" => self.end_test(name, Status::Failed),
            "skipped" => self.end_test(name, Status::Skipped),
            "also_passed" => self.run.extra = self.run.extra + one(Status::Passed),
            "also_skipped" => self.run.extra = self.run.extra + one(Status::Skipped),
            "broken" => self.run.add_broken(1),
            "stopped" => self.run.stopped_early = true,
            _ => {}
        }
    }

    fn end_test(&mut self, name: &str, status: Status) {
        self.tests.remove(name);
        self.run.add(name, status);
    }

    /// A test that started and did not end has failed.
    fn close(mut self) -> Run {
        for name in self.tests {
            self.run.add(&name, Status::Failed);
            self.run.under_way.push(name);
        }
        self.run.under_way.extend(self.files);
        self.run
    }
}

fn remark<T>(list: &mut Vec<T>, item: T) {
    if list.len() < MOST_REMARKS {
        list.push(item);
    }
}

#[cfg(test)]
impl Journal {
    pub fn of(lines: &str) -> Self {
        let mut journal = Self::default();
        lines.lines().for_each(|line| journal.add(line));
        journal.finish();
        journal
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const EVENTS: &str = "((start|passed|skipped|open|close|narrowed|exit|ก)(\t[ab]){0,3}\n){0,9}";

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_run_with_no_end_has_failed(events in EVENTS) {
            let journal = Journal::of(&format!("begin\tpytest\n{events}"));
            prop_assert!(journal.runs[0].has_failure());
        }
    }
}
