//! Node's own runner, jest, vitest, mocha and tape.

use serde_json::json;

use crate::bench::{Bench, assert_prints, assert_tests, tool, trials};

trials! {
    ; needing tools:
    node_names_its_tests,
    node_says_where_it_hung,
    a_package_script_may_set_the_options,
    pnpm_keeps_namesakes_apart,
    jest_names_its_tests,
    jest_ends_well_when_a_package_puts_back_what_it_found,
    vitest_names_its_tests,
    skipped_and_todo_both_count,
    mocha_names_its_tests,
    tape_names_its_tests,
}

const CART: &str = "
describe('cart', () => {
  it('adds', () => {});
  it('adds', () => {});
  it('fails', () => { throw new Error('no'); });
  it.skip('later', () => {});
});
";
const TAX: &str = "it('is low', () => {});";
const TESTS: [&str; 5] = [
    "+test/tax.test.js > is low",
    "+test/cart.test.js > cart > adds",
    "+test/cart.test.js > cart > adds[2]",
    "-test/cart.test.js > cart > fails",
    "~test/cart.test.js > cart > later",
];
const NODE_TEST: &str = "const { describe, it } = require('node:test');";

fn with_runners(files: &[(&str, &str)]) -> Bench {
    let mut bench = Bench::new(files);
    let link = "require('fs').symlinkSync(process.argv[1], 'node_modules', 'junction')";
    let setup = json!([["node", "-e", link, tool("TEST_NODE_RUNNERS")]]);
    bench.spec = json!({"seed_dir": ".", "setup": setup});
    bench
}

/// `survivors` are the tests that still run when the other file cannot be loaded.
fn assert_names_and_narrows(imports: &str, commands: &[&str], survivors: &[&str]) {
    let (cart, tax) = (format!("{imports}{CART}"), format!("{imports}{TAX}"));
    let package = json!({"scripts": {"test": commands[0]}}).to_string();
    let files = [
        ("test/cart.test.js", &*cart),
        ("test/tax.test.js", &tax),
        ("package.json", &package),
    ];
    let mut bench = with_runners(&files);
    for command in commands {
        assert_tests(&bench.observe(command), &TESTS, 0);
    }
    bench.ask_only_for(&TESTS[0][1..]);
    let observed = bench.observe("npm test");
    assert_tests(&observed, &TESTS[..1], 0);
    assert!(observed.narrowed);

    bench.only = None;
    bench.edit("test/cart.test.js", "require('./nowhere');");
    assert_tests(&bench.observe(commands[0]), survivors, 1);
}

fn node_names_its_tests() {
    let commands = ["node --test", "node --test --test-reporter=dot"];
    assert_names_and_narrows(NODE_TEST, &commands, &TESTS[..1]);
    let bench = Bench::new(&[("test/cart.test.js", &format!("{NODE_TEST}{CART}"))]);
    assert_tests(&bench.observe("node test/cart.test.js"), &TESTS[1..], 0);
}

fn node_says_where_it_hung() {
    let test = format!("{NODE_TEST} it('spins', () => {{ for (;;); }});");
    let mut bench = Bench::new(&[("a.test.js", &test)]);
    bench.check = json!({"timeout": 5});
    assert_prints(
        &bench.observe("node --test"),
        "not ended: a.test.js > spins",
    );
}

fn a_package_script_may_set_the_options() {
    let package = r#"{"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test"}}"#;
    let tax = format!("{NODE_TEST}{TAX}");
    let bench = Bench::new(&[("test/tax.test.js", &tax), ("package.json", package)]);
    assert_tests(&bench.observe("npm test"), &TESTS[..1], 0);
}

fn pnpm_keeps_namesakes_apart() {
    let package = |name| json!({"name": name, "scripts": {"test": "node --test"}}).to_string();
    let tax = format!("{NODE_TEST}{TAX}");
    let bench = with_runners(&[
        ("pnpm-workspace.yaml", "packages: ['a', 'b']"),
        ("a/package.json", &package("a")),
        ("a/tax.test.js", &tax),
        ("b/package.json", &package("b")),
        ("b/tax.test.js", &tax),
    ]);
    let expected = ["+a/tax.test.js > is low", "+b/tax.test.js > is low"];
    assert_tests(&bench.observe("pnpm -r test"), &expected, 0);
}

fn jest_names_its_tests() {
    assert_names_and_narrows("", &["jest", "npx jest --maxWorkers=2"], &TESTS[..1]);
}

/// signal-exit does this when an older jest writes to its cache.
fn jest_ends_well_when_a_package_puts_back_what_it_found() {
    let early = "const { emit, reallyExit } = process;
        setInterval(() => Object.assign(process, { emit, reallyExit }), 1).unref();";
    let files = [
        ("early.cjs", early),
        ("a.test.js", "test('adds', () => {});"),
        ("package.json", "{}"),
    ];
    let bench = with_runners(&files);
    let jest = tool("TEST_NODE_RUNNERS").join("jest/bin/jest.js");
    let observed = bench.observe(&format!("node -r ./early.cjs {}", jest.display()));
    assert_tests(&observed, &["+a.test.js > adds"], 0);
}

fn vitest_names_its_tests() {
    let commands = [
        "vitest run --globals",
        "vitest run --globals --reporter=json",
    ];
    assert_names_and_narrows("", &commands, &TESTS[..1]);
}

fn skipped_and_todo_both_count() {
    let test = "it.skip('later', () => {}); it.todo('one day');
        (it.fails || it.failing)('is known to fail', () => { throw new Error('no'); });";
    let bench = with_runners(&[("a.test.js", test), ("package.json", "{}")]);
    let expected = [
        "~a.test.js > later",
        "~a.test.js > one day",
        "+a.test.js > is known to fail",
    ];
    for command in ["jest", "vitest run --globals"] {
        assert_tests(&bench.observe(command), &expected, 0);
    }
}

fn mocha_names_its_tests() {
    assert_names_and_narrows(
        "",
        &["mocha", "mocha --parallel --jobs 2", "mocha --reporter tap"],
        &[],
    );
}

fn tape_names_its_tests() {
    let test = "const test = require('tape');
        test('adds', (t) => { t.ok(1); t.ok(2); t.end(); });
        test('cart', (t) => { t.test('fails', (inner) => { inner.ok(0); inner.end(); }); });";
    let observed = with_runners(&[("a.js", test)]).observe("tape a.js");
    assert_tests(
        &observed,
        &["+a.js > adds", "+a.js > cart", "-a.js > cart > fails"],
        0,
    );
    assert_eq!(observed.report.unwrap().counts.passed, 3);
}
