//! Report files. A script puts those of the real runners where the runners do.

use crate::bench::{Bench, assert_tests, trials};

trials! {
    each_module_has_its_own_tests,
    a_file_from_before_the_check_does_not_count,
    dotnet_is_read_from_its_results,
    any_runner_may_write_junit_xml,
    ; needing tools:
}

const MAVEN: &str = include_str!("../../fixtures/files/maven/TEST-shop.CartTest.xml");
const TRX: &str = include_str!("../../fixtures/files/dotnet/results.trx");
const COPY: &str = "
import os, shutil, sys
for path in sys.argv[1:]:
    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
    shutil.copyfile('report.txt', path)
";

fn writing(report: &str, files: &[(&str, &str)]) -> Bench {
    Bench::new(&[&[("report.txt", report), ("write.py", COPY)], files].concat())
}

fn each_module_has_its_own_tests() {
    let bench = writing(MAVEN, &[("pom.xml", ""), ("core/src/test/A.java", "")]);
    let observed = bench.observe(
        "python write.py target/surefire-reports/TEST-a.xml \
         core/build/test-results/test/TEST-a.xml",
    );
    let report = observed.report.unwrap();
    let mut names = report.tests.keys().map(|name| name.as_str());
    assert!(names.any(|name| name == "core::shop.CartTest.adds"));
    assert!(names.any(|name| name == "shop.CartTest.adds"));
    assert_eq!(report.counts.to_string(), "4 passed, 2 failed, 2 skipped");
}

fn a_file_from_before_the_check_does_not_count() {
    let old = [
        ("target/surefire-reports/TEST-a.xml", MAVEN),
        ("junit.xml", MAVEN),
    ];
    assert!(
        writing("", &old)
            .observe("python write.py")
            .report
            .is_none()
    );
}

fn dotnet_is_read_from_its_results() {
    let bench = writing(TRX, &[("Shop/Shop.csproj", "")]);
    let report = bench
        .observe("python write.py Shop/TestResults/a.trx")
        .report
        .unwrap();
    assert_eq!(report.counts.to_string(), "2 passed, 1 failed, 1 skipped");
    assert!(report.names_all);
}

fn any_runner_may_write_junit_xml() {
    let report = r#"<testsuite><testcase classname="Cart" name="a &amp; b"/>
        <testcase classname="Cart" name="c"><failure/></testcase></testsuite>"#;
    let bench = writing(report, &[]);
    assert_tests(
        &bench.observe("python write.py junit.xml"),
        &["+Cart.a & b", "-Cart.c"],
        0,
    );
    assert!(bench.observe("python write.py lint.xml").report.is_none());
}
