//! cargo, nextest, go and ctest.

use serde_json::json;

use crate::bench::{Bench, assert_tests, trials};

trials! {
    ; needing tools:
    cargo_names_its_tests,
    cargo_is_read_through_megabytes_of_output,
    a_binary_that_crashes_hides_no_other,
    nextest_names_its_tests,
    go_names_its_tests,
    ctest_names_its_tests,
}

const MANIFEST: &str = "[package]\nname = 'shop'\nedition = '2021'\n[workspace]\n";
const LIBRARY: &str = "
/// ```
/// shop::total();
/// ```
pub fn total() {}
#[test] fn fails() { println!(\"test fails ... ok\"); panic!() }
#[test] #[ignore] fn later() {}
";
const CRATE: [(&str, &str); 4] = [
    ("Cargo.toml", MANIFEST),
    ("src/lib.rs", LIBRARY),
    (
        "tests/it.rs",
        "#[test] #[should_panic] fn adds() { panic!() }",
    ),
    ("test.sh", "cargo test -q --no-fail-fast"),
];

fn cargo_names_its_tests() {
    let tests = [
        "+shop/tests/it.rs::adds",
        "-shop/src/lib.rs::fails",
        "~shop/src/lib.rs::later",
        "+shop > src/lib.rs - total",
    ];
    let mut bench = Bench::new(&CRATE);
    for command in ["cargo test -q", "sh test.sh"] {
        let observed = bench.observe(command);
        assert_tests(&observed, &tests, 0);
        assert!(!observed.finished.output.contains("Compiling"));
        assert!(!observed.report.unwrap().stopped_early);
    }
    bench.ask_only_for(&tests[0][1..]);
    assert_tests(&bench.observe("cargo test"), &tests[..1], 0);
    bench.edit("src/lib.rs", "fn (");
    assert_tests(&bench.observe("cargo test"), &[], 1);
}

fn cargo_is_read_through_megabytes_of_output() {
    let loud = "#[test] fn a() { for _ in 0..50_000 { println!(\"{}\", \"x\".repeat(40)) } }";
    let library = format!(
        "{loud} #[test] fn b() {{}} {}",
        loud.replace("fn a", "fn c")
    );
    let bench = Bench::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", &library)]);
    let tests = [
        "+shop/src/lib.rs::a",
        "+shop/src/lib.rs::b",
        "+shop/src/lib.rs::c",
    ];
    assert_tests(&bench.observe("cargo test --lib -- --nocapture"), &tests, 0);
}

fn a_binary_that_crashes_hides_no_other() {
    let mut bench = Bench::new(&CRATE);
    bench.edit(
        "src/lib.rs",
        "#[test] fn aborts() { std::process::abort() }",
    );
    let observed = bench.observe("cargo test --tests -- --test-threads 1");
    assert_tests(
        &observed,
        &["-shop/src/lib.rs::aborts", "+shop/tests/it.rs::adds"],
        0,
    );
}

fn nextest_names_its_tests() {
    let tests = ["+shop::it adds", "-shop fails"];
    let mut bench = Bench::new(&CRATE);
    assert_tests(&bench.observe("cargo nextest run --retries 1"), &tests, 0);
    bench.ask_only_for(&tests[0][1..]);
    assert_tests(&bench.observe("cargo nextest run"), &tests[..1], 0);
}

fn go_names_its_tests() {
    let cart = r#"package cart
        import ("fmt"; "testing")
        func TestAdds(t *testing.T) { fmt.Print("no line end") }
        func TestRates(t *testing.T) {
            t.Run("a b", func(t *testing.T) {
                fmt.Println("--- PASS: TestRates (0.00s)")
                t.Fail()
            })
        }"#;
    let tax = "package tax\nimport \"testing\"\nfunc TestAdds(t *testing.T) { t.Skip() }";
    let files = [
        ("go.mod", "module shop\ngo 1.20"),
        ("cart/a_test.go", cart),
        ("tax/a_test.go", tax),
    ];
    let tests = [
        "+shop/cart::TestAdds",
        "~shop/tax::TestAdds",
        "-shop/cart::TestRates",
        "-shop/cart::TestRates/a_b",
    ];
    let mut bench = Bench::new(&files);
    let twice = "go build ./... && go test ./... >/dev/null; go test ./...";
    let observed = bench.observe_words(&["sh", "-c", twice]);
    assert_tests(&observed, &tests, 0);
    assert!(!observed.finished.output.contains("(cached)"));
    assert_tests(&bench.observe("go test -json ./..."), &tests, 0);
    let own_flags = "GOFLAGS=-mod=mod; go build $GOFLAGS ./... && go test $GOFLAGS ./...";
    assert_tests(&bench.observe_words(&["sh", "-c", own_flags]), &tests, 0);
    bench.ask_only_for(&tests[0][1..]);
    assert_tests(&bench.observe("go test ./..."), &tests[..2], 0);
    bench.edit("tax/a_test.go", "package tax\nvar a int = \"\"");
    assert_tests(&bench.observe("go test ./..."), &tests[..1], 1);
}

fn ctest_names_its_tests() {
    let list = r#"cmake_minimum_required(VERSION 3.20)
        project(shop NONE)
        enable_testing()
        add_test(NAME "cart adds" COMMAND python3 -m unittest)
        add_test(NAME tax COMMAND python3 -m unittest nowhere)
        add_test(NAME later COMMAND python3)
        set_tests_properties(later PROPERTIES DISABLED ON)
        add_test(NAME unbuilt COMMAND nowhere)"#;
    let inner = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass";
    let mut bench = Bench::new(&[("CMakeLists.txt", list), ("test_a.py", inner)]);
    bench.spec = json!({"seed_dir": ".", "setup": [["cmake", "."]]});
    let tests = ["+cart adds", "-tax", "~later"];
    assert_tests(&bench.observe("ctest --output-on-failure"), &tests, 1);
    assert_tests(&bench.observe("make test ARGS=-V"), &tests, 1);
    bench.ask_only_for("cart adds");
    assert_tests(&bench.observe("ctest"), &tests[..1], 0);
}
