//! The report files in `fixtures/files`, which the real runners wrote.

use std::path::{Path, PathBuf};

use crate::run::{Run, Runner};
use crate::written::{junit, trx};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/files")
        .join(name)
}

fn cases(run: &Run) -> Vec<String> {
    let cases = run
        .cases
        .iter()
        .map(|case| format!("{} {:?}", case.name, case.status));
    let mut cases: Vec<_> = cases.collect();
    cases.sort();
    cases
}

#[test]
fn maven_and_gradle_name_tests_alike() {
    for (folder, runner) in [("maven", Runner::Maven), ("gradle", Runner::Gradle)] {
        let read = |class| {
            let file = fixture(&format!("{folder}/TEST-shop.{class}.xml"));
            junit::read(&file, runner, "core::").unwrap()
        };
        let expected = [
            "core::shop.CartTest.adds Passed",
            "core::shop.CartTest.empties Passed",
            "core::shop.CartTest.fails Failed",
            "core::shop.CartTest.later Skipped",
        ];
        assert_eq!(cases(&read("CartTest")), expected);
        let class_that_cannot_load = read("TaxTest");
        assert!(class_that_cannot_load.cases.is_empty() && class_that_cannot_load.broken == 1);
    }
}

#[test]
fn dotnet_names_have_their_assembly_and_class() {
    let expected = [
        "Shop.TestAdapter::Shop.Cart.Adds(count: 1) Passed",
        "Shop.TestAdapter::Shop.Cart.Empties Passed",
        "Shop.TestAdapter::Shop.Cart.Fails Failed",
        "Shop.TestAdapter::Shop.Cart.Later Skipped",
    ];
    assert_eq!(cases(&trx::read(&fixture("dotnet/results.trx"))), expected);
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_no_pass() {
    let whole = std::fs::read_to_string(fixture("gradle/TEST-shop.CartTest.xml")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for length in (0..whole.trim_end().len()).step_by(7) {
        std::fs::write(&file, &whole.as_bytes()[..length]).unwrap();
        let run = junit::read(file.path(), Runner::Gradle, "");
        assert!(run.is_none_or(|run| run.broken > 0), "{length}");
    }
}
