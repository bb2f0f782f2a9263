//! The TRX file of `dotnet test`. Results come first, and then which method each is of.

use std::collections::HashMap;
use std::path::Path;

use crate::names::Status;
use crate::run::{Run, Runner};
use crate::written::xml::{Element, read_elements};

/// How the names start of the files that we have asked for.
pub const OUR_TRX: &str = "agentloop_";

/// Leaves out the lines in which dotnet tells of those files.
pub fn without_our_trx(output: &str) -> String {
    let is_ours = |line: &str| line.starts_with("Results File: ") && line.contains(OUR_TRX);
    output
        .split_inclusive('\n')
        .filter(|line| !is_ours(line))
        .collect()
}

struct Outcome {
    test_id: String,
    name: String,
    status: Status,
}

#[derive(Default)]
struct Method {
    assembly: String,
    class: String,
}

pub fn read(file: &Path) -> Run {
    let mut outcomes = Vec::new();
    let mut methods = HashMap::new();
    let mut test_id = String::new();
    let read = read_elements(file, |element| {
        // Deeper ones are the rows of a test that is reported as a whole too.
        if element.is("UnitTestResult") && element.depth == 2 {
            outcomes.push(Outcome::of(element));
        } else if element.is("UnitTest") {
            test_id = element.attribute("id");
        } else if element.is("TestMethod") {
            methods.insert(test_id.clone(), Method::of(element));
        }
        true
    });
    let mut run = Run::new(Runner::Dotnet);
    if let Err(error) = read {
        tracing::debug!(%error, "a report file is not whole");
        run.add_broken(1);
    }
    let unknown = Method::default();
    for outcome in outcomes {
        let method = methods.get(&outcome.test_id).unwrap_or(&unknown);
        run.add(method.name_of(&outcome.name), outcome.status);
    }
    run
}

impl Outcome {
    fn of(element: &Element) -> Self {
        let status = match element.attribute("outcome").as_str() {
            "Passed" => Status::Passed,
            "NotExecuted" | "Inconclusive" => Status::Skipped,
            _ => Status::Failed,
        };
        Self {
            test_id: element.attribute("testId"),
            name: element.attribute("testName"),
            status,
        }
    }
}

impl Method {
    fn of(element: &Element) -> Self {
        let path = element.attribute("codeBase");
        let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
        Self {
            assembly: file.trim_end_matches(".dll").into(),
            class: element.attribute("className"),
        }
    }

    /// xUnit's names start with the class, and those of NUnit and MSTest do not.
    fn name_of(&self, test: &str) -> String {
        if test.starts_with(&self.class) {
            format!("{}::{test}", self.assembly)
        } else {
            format!("{}::{}.{test}", self.assembly, self.class)
        }
    }
}
