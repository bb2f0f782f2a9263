//! unittest and pytest, for a Python that did not load the probe.

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{Reader, Summaries, after, before, number};
use crate::run::{Run, Runner};

pub struct Unittest {
    runs: Summaries,
    /// From `Ran 3 tests in 0.1s`, until the line that says how they ended.
    total: Option<u32>,
    /// Those of the broken ones that unittest counts among its tests.
    unloaded: u32,
}

impl Unittest {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Unittest),
            total: None,
            unloaded: 0,
        }
    }

    /// Such as `test_adds (tests.Cart.test_adds)`. Before 3.11, the brackets hold only the class.
    fn name_in(text: &str) -> Option<String> {
        let (method, rest) = text.split_once(" (")?;
        let (place, _) = rest.split_once(')')?;
        if method.contains(' ') || place.contains(' ') {
            return None;
        }
        let class = place.strip_suffix(&format!(".{method}")).unwrap_or(place);
        Some(format!("{class}.{method}"))
    }

    fn read_test(&mut self, line: &str) -> Option<()> {
        let run = &mut self.runs.current;
        let Some(text) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")) else {
            let (text, result) = line.split_once(" ... ")?;
            let status = match result.split(' ').next()? {
                "ok" => Status::Passed,
                "skipped" | "expected" => Status::Skipped,
                _ => return None,
            };
            run.add(Self::name_in(text)?, status);
            return Some(());
        };
        let name = Self::name_in(text)?;
        if name.starts_with("unittest.loader.") {
            self.unloaded += 1;
            run.add_broken(1);
        } else if text.starts_with("setUp") || text.starts_with("tearDown") {
            run.add_broken(1);
        } else if run.cases.last().is_none_or(|case| case.name != name) {
            // Each of its subtests that failed has a line.
            run.add(name, Status::Failed);
        }
        Some(())
    }

    fn read_ending(&mut self, total: u32, line: &str) {
        let count = |label| after(line, label).unwrap_or(0);
        let expected = count("expected failures=");
        let failures = count("(failures=").saturating_add(count("errors="));
        let unexpected = count("unexpected successes=");
        let run = &mut self.runs.current;
        let skipped = count("skipped=").saturating_add(expected);
        let to_run = total
            .saturating_sub(std::mem::take(&mut self.unloaded))
            .saturating_sub(skipped);
        let named = run.counts().failed;
        let failed = match named {
            0 => failures.saturating_sub(run.broken),
            _ => named.min(failures),
        };
        let failed = failed.saturating_add(unexpected);
        self.runs.end_run(TestCounts {
            passed: to_run.saturating_sub(failed),
            failed,
            skipped,
        });
    }
}

impl Reader for Unittest {
    fn read(&mut self, line: &str) -> bool {
        if let Some(rest) = line.strip_prefix("Ran ")
            && (rest.contains(" test in ") || rest.contains(" tests in "))
        {
            self.total = number(rest);
            return self.total.is_some();
        }
        let is_ending = ["OK", "FAILED", "NO TESTS RAN"]
            .iter()
            .any(|word| line.starts_with(word));
        if is_ending && let Some(total) = self.total.take() {
            self.read_ending(total, line);
            return true;
        }
        self.read_test(line).is_some()
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.runs.take()
    }
}

pub struct Pytest {
    is_named: bool,
    runs: Summaries,
    /// With -qq there is only a row of marks.
    marks: Option<TestCounts>,
}

impl Pytest {
    pub fn new(is_named: bool) -> Self {
        Self {
            is_named,
            runs: Summaries::new(Runner::Pytest),
            marks: None,
        }
    }

    fn read_summary(&mut self, line: &str) -> Option<()> {
        let (counts, duration) = line.trim_start_matches(['=', ' ']).rsplit_once(" in ")?;
        number(duration)?;
        let is_count = |part: &str| {
            let words = [
                "passed",
                "failed",
                "error",
                "skipped",
                "xfailed",
                "xpassed",
                "deselected",
                "warning",
            ];
            let word = part.split(' ').nth(1).unwrap_or_default();
            number(part).is_some() && words.iter().any(|known| word.starts_with(known))
        };
        if line.starts_with(' ') || (counts != "no tests ran" && !is_count(counts)) {
            return None;
        }
        self.marks = None;
        self.runs.current.add_broken(before(counts, &["error"]));
        self.runs.end_run(TestCounts {
            passed: before(counts, &["passed", "xpassed"]),
            failed: before(counts, &["failed"]),
            skipped: before(counts, &["skipped", "xfailed"]),
        });
        Some(())
    }

    /// `FAILED a.py::test_b - message` after the run, or `a.py::test_b PASSED` with -v.
    fn read_test(&mut self, line: &str) -> Option<()> {
        let (name, status) = match line.strip_prefix("FAILED ") {
            Some(rest) => (rest.split(" - ").next()?, Status::Failed),
            None if !line.contains(".py::") => return None,
            None => match line.split_once(" PASSED") {
                Some((name, _)) => (name, Status::Passed),
                None => (line.split_once(" SKIPPED")?.0, Status::Skipped),
            },
        };
        let (file, _) = name.split_once(".py::")?;
        (!file.contains([':', '|', ']'])).then(|| self.runs.current.add(name, status))
    }

    fn read_marks(&mut self, line: &str) -> Option<()> {
        let row = line.split(" [").next()?.trim_end();
        // The other marks are those of subtests and of reruns.
        let is_row = row.contains(['.', 'F', 'E', 's', 'x', 'X'])
            && row.chars().all(|mark| ".FEsxXuy,-R".contains(mark));
        if !self.is_named || !is_row {
            return None;
        }
        let count = |marks: &[char]| row.matches(marks).count() as u32;
        let counts = TestCounts {
            passed: count(&['.', 'X']),
            failed: count(&['F', 'E']),
            skipped: count(&['s', 'x']),
        };
        // A lone `E` also starts a line of a failure's text.
        (row != "E" || row != line)
            .then(|| self.marks = Some(self.marks.unwrap_or_default() + counts))
    }
}

impl Reader for Pytest {
    fn read(&mut self, line: &str) -> bool {
        let read = self.read_summary(line).or_else(|| self.read_test(line));
        read.or_else(|| self.read_marks(line)).is_some()
    }

    fn take_runs(&mut self) -> Vec<Run> {
        let mut runs = self.runs.take();
        if let Some(marks) = self.marks.take().filter(|_| runs.is_empty()) {
            self.runs.end_run(marks);
            runs = self.runs.take();
        }
        runs
    }
}
