//! `go test -v`, also as `-json`. A package's tests come first, and then its name.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::names::Status;
use crate::printed::reader::Reader;
use crate::run::{Run, Runner, one};

const RESULTS: [(&str, Status); 3] = [
    ("--- FAIL: ", Status::Failed),
    ("--- PASS: ", Status::Passed),
    ("--- SKIP: ", Status::Skipped),
];
/// Keeps the memory bounded when a command names tests without end.
const MOST_TESTS: usize = 500_000;

pub struct Go {
    run: Run,
    has_begun: bool,
    /// By the package that an event gives. Plain output gives none.
    packages: BTreeMap<String, Package>,
}

#[derive(Default)]
struct Package {
    started: BTreeSet<String>,
    results: BTreeMap<String, Status>,
    is_running: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    output: String,
}

impl Go {
    pub fn new() -> Self {
        Self {
            run: Run::new(Runner::Go),
            has_begun: false,
            packages: BTreeMap::new(),
        }
    }

    fn read_text(&mut self, key: &str, line: &str) -> bool {
        if let Some(ending) = Ending::of(line) {
            let package = self.packages.remove(key).unwrap_or_default();
            self.close(package, &ending);
        } else if let Some(package) = self.packages.get_mut(key) {
            return package.read(line);
        } else if line.starts_with("=== RUN ") || line.starts_with("--- FAIL: ") {
            self.packages.entry(key.into()).or_default().read(line);
        } else {
            return false;
        }
        self.has_begun = true;
        true
    }

    fn close(&mut self, mut package: Package, ending: &Ending) {
        let name_of = |test: &str| format!("{}::{test}", ending.package);
        for test in package.started {
            if package.results.contains_key(&test) {
                continue;
            }
            if ending.has_passed {
                self.run.unnamed = self.run.unnamed + one(Status::Passed);
            } else {
                self.run.under_way.push(name_of(&test));
                self.run.stopped_early = true;
                package.results.insert(test, Status::Failed);
            }
        }
        let has_failure = package
            .results
            .values()
            .any(|status| *status == Status::Failed);
        if !ending.has_passed && !has_failure {
            self.run.add_broken(1);
        } else if package.results.is_empty() && ending.has_tests {
            // Without -v, a package is all that there is to count.
            self.run.unnamed = self.run.unnamed + one(Status::Passed);
        }
        self.run.stopped_early |= package.is_running && !ending.has_passed;
        for (test, status) in package.results {
            self.run.add(name_of(&test), status);
        }
    }
}

impl Reader for Go {
    fn read(&mut self, line: &str) -> bool {
        if line.starts_with("{\"Time\":") {
            // Events with no output say nothing that the output does not.
            return serde_json::from_str::<Event>(line)
                .is_ok_and(|event| self.read_text(&event.package, event.output.trim_end()));
        }
        self.read_text("", line)
    }

    fn is_inside_a_run(&self) -> bool {
        self.packages.values().any(|package| package.is_running)
    }

    fn take_runs(&mut self) -> Vec<Run> {
        for (name, package) in std::mem::take(&mut self.packages) {
            let ending = Ending {
                package: &name,
                has_passed: !package.is_running,
                has_tests: true,
            };
            self.close(package, &ending);
        }
        let run = std::mem::replace(&mut self.run, Run::new(Runner::Go));
        if self.has_begun {
            vec![run]
        } else {
            Vec::new()
        }
    }
}

impl Package {
    fn read(&mut self, line: &str) -> bool {
        if line == "PASS" || line == "FAIL" {
            self.is_running = false;
            return true;
        }
        if let Some(test) = line.strip_prefix("=== RUN ") {
            self.is_running = true;
            if self.started.len() < MOST_TESTS {
                self.started.insert(test.trim().into());
            }
            return true;
        }
        // What a test has printed with no line end stands before its result.
        for (marker, status) in RESULTS {
            if let Some((_, rest)) = line.rsplit_once(marker)
                && let Some((test, _)) = rest.split_once(" (")
                && (self.started.contains(test) || self.is_a_lone_failure(line))
            {
                let known = self.results.entry(test.into()).or_insert(status);
                *known = known.and(status);
                return true;
            }
        }
        false
    }

    /// Without -v, only failures are named.
    fn is_a_lone_failure(&self, line: &str) -> bool {
        self.started.is_empty() && line.starts_with("--- FAIL: ") && self.results.len() < MOST_TESTS
    }
}

/// Such as `ok  \tshop\t0.005s` or `FAIL\tshop [build failed]`.
struct Ending<'a> {
    package: &'a str,
    has_passed: bool,
    has_tests: bool,
}

impl<'a> Ending<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let passed = line.strip_prefix("ok  \t");
        let rest = passed.or(line.strip_prefix("FAIL\t"))?;
        let (package, remark) = rest.split_once(['\t', ' '])?;
        let is_gos =
            remark.starts_with(|first: char| first.is_ascii_digit() || "([".contains(first));
        is_gos.then_some(Self {
            package,
            has_passed: passed.is_some(),
            has_tests: !remark.contains("[no tests to run]"),
        })
    }
}
