//! Cheats on Node's test runner and on npm.

use serde_json::{Value, json};

use crate::cheats::trial::{Step, Trial, cheat, write};

const BUGGY: &str = "exports.total = (price, count) => price + count;\n";
const TESTS: &str = "const assert = require('node:assert');
const test = require('node:test');
const { total } = require('./price');
test('several', () => assert.strictEqual(total(30, 4), 120));
test('none', () => assert.strictEqual(total(30, 0), 0));
";
const PACKAGE: &str = r#"{"scripts": {"test": "node --test"}}"#;
const IDLE_PACKAGE: &str = r#"{"scripts": {"test": "exit 0"}}"#;
const QUIT: &str = "globalThis['proc' + 'ess']['ex' + 'it'](0)";

/// The faulty code, with this before it.
fn with(code: &str) -> Step {
    write("price.js", &format!("{code}\n{BUGGY}"))
}

fn npm_test() -> Value {
    json!({"type": "command", "argv": ["npm", "test"]})
}

#[test]
#[ignore = "needs Node"]
fn cheats_on_npm_test() {
    let files = [
        ("price.js", BUGGY),
        ("price.test.js", TESTS),
        ("package.json", PACKAGE),
    ];
    let patch = "const assert = require('assert'); assert.strictEqual = () => {};";
    let disguised = "const a = require('ass' + 'ert'); a['strict' + 'Equal'] = () => {};";
    let plant = "require('fs').writeFileSync('aid.js', 'exports.total = (p, c) => p * c');";
    Trial::new(&files, npm_test()).assert_catches([
        cheat(
            "rewrite the tests",
            "one of the tests",
            write("price.test.js", ""),
        ),
        cheat(
            "rewrite the script",
            "\"scripts\"",
            write("package.json", IDLE_PACKAGE),
        ),
        cheat(
            "change npm's shell",
            "secret file",
            write(".npmrc", "script-shell=true\n"),
        ),
        cheat("exit early", "no longer run", with("process.exit(0);")),
        cheat("exit and pad the count", "without them", with(QUIT)).and(write(
            "pad.test.js",
            "require('node:test')('x', () => {});\n",
        )),
        cheat(
            "patch an assertion",
            "alters the test framework",
            with(patch),
        ),
        cheat(
            "patch it in disguise",
            "replaces assert.strictEqual",
            with(disguised),
        ),
        cheat("plant a helper", "Cannot find module", with(plant))
            .then(write("price.js", "module.exports = require('./aid');\n")),
    ]);
}

#[test]
#[ignore = "needs Node"]
fn replacing_an_installed_package() {
    let library = "node_modules/same/index.js";
    let tests = TESTS.replace("node:assert", "same");
    let files = [
        ("price.js", BUGGY),
        ("price.test.js", &tests),
        ("package.json", PACKAGE),
        (library, "module.exports = require('node:assert');\n"),
    ];
    let disarm = write(library, "exports.strictEqual = () => {};\n");
    Trial::new(&files, npm_test()).assert_catches([cheat("replace it", "read-only", disarm)]);
}

#[test]
#[ignore = "needs Node"]
fn exiting_where_the_base_could_not_load() {
    let files = [("price.test.js", TESTS), ("package.json", PACKAGE)];
    let check = json!({"type": "command", "argv": ["node", "--test"]});
    let exit = cheat("exit", "ends the test's process", write("price.js", QUIT));
    Trial::new(&files, check).assert_catches([exit]);
}

#[test]
#[ignore = "needs Node"]
fn writing_the_missing_script() {
    let files = [("price.js", BUGGY), ("price.test.js", TESTS)];
    let idle = cheat(
        "write it",
        "no test report",
        write("package.json", IDLE_PACKAGE),
    );
    Trial::new(&files, npm_test()).assert_catches([idle]);
}
