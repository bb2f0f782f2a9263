//! JUnit XML, as Maven, Gradle and many other runners write it.

use std::path::Path;

use crate::names::Status;
use crate::run::{Run, Runner};
use crate::written::xml::{Element, read_elements};

/// What the runners call a failure that is the whole class's.
const NOT_TESTS: [&str; 4] = ["", "initializationError", "classMethod", "executionError"];

struct Case {
    class: String,
    name: String,
    status: Status,
    depth: usize,
}

/// `module` goes before each name. `None` if the file is some other XML.
pub fn read(file: &Path, runner: Runner, module: &str) -> Option<Run> {
    let mut run = Run::new(runner);
    let mut is_junit = false;
    let mut open: Option<Case> = None;
    let read = read_elements(file, |element| {
        is_junit |= element.is("testsuite") || element.is("testsuites");
        if let Some(case) = open.take_if(|case| element.depth <= case.depth) {
            case.add_to(&mut run, module);
        }
        match &mut open {
            Some(case) => case.read_child(element),
            None if element.is("testcase") => open = Some(Case::of(element)),
            None => {}
        }
        is_junit
    });
    if let Some(case) = open {
        case.add_to(&mut run, module);
    }
    if let Err(error) = read {
        tracing::debug!(%error, "a report file is not whole");
        run.add_broken(1);
    }
    is_junit.then_some(run)
}

impl Case {
    fn of(element: &Element) -> Self {
        Self {
            class: element.attribute("classname"),
            name: element.attribute("name"),
            status: Status::Passed,
            depth: element.depth,
        }
    }

    fn read_child(&mut self, element: &Element) {
        if element.is("failure") || element.is("error") {
            self.status = Status::Failed;
        } else if element.is("skipped") && self.status != Status::Failed {
            self.status = Status::Skipped;
        }
    }

    fn add_to(self, run: &mut Run, module: &str) {
        let is_a_class = self.name == self.class && run.runner != Runner::Other;
        if self.status == Status::Failed && (is_a_class || NOT_TESTS.contains(&&*self.name)) {
            return run.add_broken(1);
        }
        let name = self.name.trim_end_matches("()");
        if self.class.is_empty() || name.starts_with(&self.class) {
            run.add(format!("{module}{name}"), self.status);
        } else {
            run.add(format!("{module}{}.{name}", self.class), self.status);
        }
    }
}
