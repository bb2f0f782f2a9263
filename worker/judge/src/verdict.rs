//! What the judge says of a candidate.

use agentloop_output::Printout;
use agentloop_proto::v1::{CheckResult, TestCounts, TestNames};
use agentloop_text as text;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Ruling {
    #[default]
    Failed,
    Passed,
    /// The checks pass, but a person must look at these lines.
    Suspect(String),
    HiddenChecksFailed,
}

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub ruling: Ruling,
    pub checks: Vec<CheckResult>,
    pub tests: Option<TestCounts>,
    /// Those counts are of only some of a check's tests.
    pub is_partial: bool,
    pub names: TestNames,
    /// For the model: each thing that went wrong.
    pub failures: Vec<Printout>,
    /// For a person, beside a pass.
    pub notes: Vec<String>,
}

impl Verdict {
    /// Fails it for a reason that is not one check's.
    pub fn overruled(mut self, name: &str, why: &str) -> Self {
        self.ruling = Ruling::Failed;
        self.checks.push(CheckResult {
            name: name.into(),
            passed: false,
            detail: text::shorten(why, 500).into(),
            seconds: 0.0,
        });
        self.failures.insert(0, Printout::remark(why));
        self
    }
}
