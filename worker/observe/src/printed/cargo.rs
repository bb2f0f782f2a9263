//! `cargo test`, which runs one test binary after another.

use crate::printed::libtest::{Binary, announcement};
use crate::printed::reader::{Reader, number};
use crate::run::{Run, Runner};

pub struct Cargo {
    is_named: bool,
    run: Run,
    has_begun: bool,
    /// The crate whose unit tests came last. Cargo does not say whose an integration test is.
    package: String,
    /// What stands before the names of the next binary's tests.
    target: String,
    binary: Option<Binary>,
}

impl Cargo {
    pub fn new(is_named: bool) -> Self {
        Self {
            is_named,
            run: Run::new(Runner::Cargo),
            has_begun: false,
            package: String::new(),
            target: String::new(),
            binary: None,
        }
    }

    /// Such as `Running unittests src/lib.rs (target/debug/deps/shop-1a2b)`.
    fn read_heading(&mut self, line: &str) -> Option<()> {
        if let Some(package) = line.strip_prefix("   Doc-tests ") {
            self.close_binary();
            self.target = format!("{package} > ");
            return Some(());
        }
        let rest = line.strip_prefix("     Running ")?.replace('\\', "/");
        let (source, binary) = rest.split_once(" (").unwrap_or(("", &rest));
        let binary = binary
            .split(' ')
            .find(|word| word.contains("/deps/"))
            .unwrap_or(binary);
        let name = binary.rsplit('/').next()?.rsplit_once('-')?.0;
        self.close_binary();
        if matches!(source, "unittests src/lib.rs" | "unittests src/main.rs") {
            self.package = format!("{name}/");
        }
        self.target = match source.trim_start_matches("unittests ") {
            "" => format!("{name}::"),
            source => format!("{}{source}::", self.package),
        };
        Some(())
    }

    fn read_between_binaries(&mut self, line: &str) -> bool {
        if let Some(announced) = announcement(line) {
            self.close_binary();
            self.binary = Some(Binary::new(announced));
            self.has_begun = true;
            return true;
        }
        match line.strip_prefix("error: ") {
            Some(error) => self.read_error(error),
            None => self.read_heading(line).is_some(),
        }
    }

    fn read_crash(&mut self, line: &str) -> bool {
        let has_crashed = line.starts_with("  process didn't exit successfully")
            && self
                .binary
                .as_ref()
                .is_some_and(Binary::is_running_its_own_tests);
        if has_crashed {
            self.close_binary();
        }
        has_crashed
    }

    fn read_error(&mut self, error: &str) -> bool {
        if error.starts_with("test failed") || error.starts_with("doctest failed") {
            let has_failure = self.binary.as_ref().is_some_and(Binary::has_failure);
            self.close_binary();
            // It has its own harness, or it failed after its summary.
            self.run.add_broken(u32::from(!has_failure));
            self.run.stopped_early = true;
        } else if number(error).is_some() && error.ends_with(" failed:") {
            // Only with --no-fail-fast does cargo list the targets that failed.
            self.run.stopped_early = false;
        } else if error.starts_with("could not compile") && (self.is_named || self.has_begun) {
            self.run.broken = self.run.broken.max(1);
        } else {
            return false;
        }
        true
    }

    fn close_binary(&mut self) {
        if let Some(binary) = self.binary.take() {
            let mut run = binary.close();
            for case in &mut run.cases {
                case.name = format!("{}{}", self.target, steady(&case.name));
            }
            for name in &mut run.under_way {
                *name = format!("{}{}", self.target, steady(name));
            }
            self.run.absorb(run);
        }
    }
}

impl Reader for Cargo {
    fn read(&mut self, line: &str) -> bool {
        // While a binary runs, cargo's own lines are from a cargo that a test has started.
        let is_known = if self.is_inside_a_run() {
            self.read_crash(line)
        } else {
            self.read_between_binaries(line)
        };
        is_known || self.binary.as_mut().is_some_and(|binary| binary.read(line))
    }

    fn is_inside_a_run(&self) -> bool {
        self.binary
            .as_ref()
            .is_some_and(|binary| !binary.has_ended())
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.close_binary();
        let run = std::mem::replace(&mut self.run, Run::new(Runner::Cargo));
        let is_a_report = self.has_begun || (self.is_named && run.broken > 0);
        if is_a_report { vec![run] } else { Vec::new() }
    }
}

/// A documentation test's name ends in its line number.
fn steady(name: &str) -> String {
    match name.split_once("(line ") {
        Some((bare, _)) => bare.trim_end_matches([' ', '-']).replace('\\', "/"),
        None => name.into(),
    }
}

/// Leaves out the lines that `-q` would have.
pub fn as_quiet_cargo(output: &str) -> String {
    let is_loud = |line: &str| {
        let is_status = [
            "   Compiling ",
            "    Finished ",
            "     Running ",
            "   Doc-tests ",
        ]
        .iter()
        .any(|status| line.starts_with(status));
        is_status || (line.starts_with("test ") && line.ends_with(" ... ok\n"))
    };
    output
        .split_inclusive('\n')
        .filter(|line| !is_loud(line))
        .collect()
}
