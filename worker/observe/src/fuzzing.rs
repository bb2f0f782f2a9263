//! What holds for anything that a command prints or writes. `tests/fuzz` looks for exceptions.

use std::path::Path;

use strum::IntoEnumIterator;

use crate::journal::Journal;
use crate::names::Status;
use crate::printed::Printed;
use crate::report::Report;
use crate::run::{Run, Runner};
use crate::written::{junit, trx};

/// `scratch` is a file that may be overwritten.
pub fn check(bytes: &[u8], scratch: &Path) {
    // The length picks the runner, so that each fixture is a seed as it is.
    let named = Runner::iter().cycle().nth(bytes.len() % 64);
    for named in [None, named] {
        let whole = printed(bytes, named, usize::MAX);
        let in_pieces = printed(bytes, named, 7);
        assert_eq!(format!("{whole:?}"), format!("{in_pieces:?}"));
        check_sum(&whole);
    }
    std::fs::write(scratch, bytes).unwrap();
    check_sum(junit::read(scratch, Runner::Maven, "").as_slice());
    check_sum(&[trx::read(scratch)]);
    check_sum(&Journal::read(scratch).runs);
}

fn printed(bytes: &[u8], named: Option<Runner>, piece_bytes: usize) -> Vec<Run> {
    let mut printed = Printed::new(named);
    for piece in bytes.chunks(piece_bytes) {
        printed.push(piece);
    }
    printed.take_runs()
}

fn check_sum(runs: &[Run]) {
    let Some(report) = Report::of(runs, str::to_owned) else {
        return;
    };
    assert_eq!(report.counts.failed > 0, runs.iter().any(Run::has_failure));
    if let [run] = runs {
        assert_eq!(report.tests.len(), run.cases.len(), "tests share a name");
    }
    for (name, status) in &report.tests {
        assert!(name.as_str().starts_with(name.family()));
        assert!(!name.as_str().contains('\n'));
        assert!(*status != Status::Passed || report.counts.passed > 0);
    }
}

#[test]
fn it_holds_for_a_failing_test() {
    let scratch = tempfile::NamedTempFile::new().unwrap();
    let output = b"not ok 1 - adds\n1..1\n# tests 1\n# pass 0\n# fail 1\n";
    check(output, scratch.path());
}
