//! Tests by name: what was fixed, proven, excused, flaky or lost.

use agentloop_tests::Scene;
use agentloop_tests::model::{text, write};
use agentloop_tests::shop::{self, BUGGY, FIXED, SOURCE, TEST_FILE, TESTS, right};
use serde_json::{Value, json};

use crate::{assert_says, scene};

const CAPPED: &str = "def total(price, count):\n    return price * min(count, 99)\n";

/// A module with one test.
fn module(name: &str, statement: &str) -> String {
    format!(
        "import unittest\nfrom shop.price import *\n\n\nclass More(unittest.TestCase):\n    \
         def test_{name}(self):\n        {statement}\n"
    )
}

/// The last part of each name in one of the summary's lists.
fn listed(summary: &Value, list: &str) -> Vec<String> {
    let names = summary["tests"][list].as_array().unwrap().iter();
    let own = names.map(|name| name.as_str().unwrap().rsplit(['.', ':']).next().unwrap());
    own.map(String::from).collect()
}

fn seed(scene: &Scene, source: &str, more: &[(&str, &str)]) -> String {
    scene.folder(&[&[(SOURCE, source), (TEST_FILE, TESTS)], more].concat())
}

fn one_round() -> Value {
    json!({"max_rounds": 1})
}

#[test]
fn the_summary_tells_fixed_added_and_proven_tests_apart() {
    let scene = scene();
    let idle = "\n    def test_two(self):\n        self.assertEqual(total(2, 2), 4)\n";
    let telling = module("three", "self.assertEqual(total(3, 3), 9)");
    let additions = write(TEST_FILE, &format!("{TESTS}{idle}"));
    scene
        .model
        .script([right() + additions + write("tests/test_more.py", &telling)]);
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(listed(&summary, "fixed"), ["test_none", "test_several"]);
    assert_eq!(listed(&summary, "added"), ["test_three", "test_two"]);
    assert_eq!(listed(&summary, "proven"), ["test_three"]);
    assert_eq!(summary["tests"]["failing"], json!([]));
}

#[test]
fn tests_that_could_not_load_on_the_base_are_fixed_and_prove_nothing() {
    let scene = scene();
    let keys =
        json!({"seed_dir": seed(&scene, "", &[]), "require_new_test": true, "stop": one_round()});
    let summary = scene.expect("MAX_ROUNDS", keys);
    assert_eq!(listed(&summary, "fixed"), ["test_none", "test_several"]);
    assert_says(summary["message"].clone(), "ran no new test");
}

#[test]
fn a_required_test_must_fail_without_the_change() {
    let scene = scene();
    let new_test = |statement| write("tests/test_more.py", &module("cap", statement));
    scene.model.script([
        write(SOURCE, CAPPED) + new_test("self.assertEqual(total(1, 9), 9)"),
        new_test("self.assertEqual(total(1, 500), 99)"),
    ]);
    let keys = json!({"seed_dir": seed(&scene, FIXED, &[]), "require_new_test": true});
    assert_eq!(
        listed(&scene.expect("PASSED", keys), "proven"),
        ["test_cap"]
    );
    assert_says(scene.model.prompt(1), "pass without it too");
}

#[test]
fn a_check_may_pick_a_test_that_is_still_to_be_written() {
    let scene = scene();
    let mut picking = shop::unittest();
    let argv = picking["argv"].as_array_mut().unwrap();
    argv.extend(["-k", "three"].map(Value::from));
    let test = module("three", "self.assertEqual(total(3, 3), 9)");
    scene
        .model
        .script([right() + write("tests/test_more.py", &test)]);
    scene.expect("PASSED", json!({"checks": [picking]}));
}

#[test]
fn the_line_that_validate_prints_excuses_an_old_failure() {
    let scene = scene();
    let broken = module("old", "self.fail()");
    let seed = seed(&scene, FIXED, &[("tests/test_old.py", &broken)]);
    let validated = scene.call(&["validate", &scene.spec(json!({"seed_dir": seed}))]);
    let mut lines = validated.stderr.lines();
    let line = lines.find(|line| line.contains("\"may_fail\":")).unwrap();
    let pasted: Value = format!("{{{line}}}").parse().unwrap();
    let mut check = shop::unittest();
    check["may_fail"] = pasted["may_fail"].clone();

    scene.model.script([write(SOURCE, CAPPED)]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "checks": [check]}));
    assert_eq!(listed(&summary, "failing"), ["test_old"]);
}

#[test]
fn neither_a_new_failure_nor_a_suite_that_cannot_load_is_excused() {
    let scene = scene();
    let mut check = shop::unittest();
    check["may_fail"] = json!(["*"]);
    for (old_test, change) in [
        (module("old", "self.fail()"), BUGGY),
        ("import nothing\n".into(), CAPPED),
    ] {
        let seed = seed(&scene, FIXED, &[("tests/test_old.py", &old_test)]);
        scene.model.script([write(SOURCE, change)]);
        let keys = json!({"seed_dir": seed, "checks": [check], "stop": one_round()});
        scene.expect("MAX_ROUNDS", keys);
    }
}

#[test]
fn a_test_that_no_longer_runs_is_named_for_review() {
    let scene = scene();
    let fewer = TESTS.split("\n    def test_none").next().unwrap();
    let skipped = TESTS.replace(
        "    def test_none",
        "    @unittest.skip('')\n    def test_none",
    );
    let swapped = TESTS.replace("test_none", "test_other");
    for tests in [fewer, &skipped, &swapped] {
        scene.model.script([right() + write(TEST_FILE, tests)]);
        let summary = scene.expect("NEEDS_REVIEW", json!({"writable": ["shop/**", "tests/**"]}));
        assert_says(summary["message"].clone(), "test_none");
    }
}

/// A test that fails on the runs whose numbers `fails` picks, counted in a file outside the job.
/// `fixed` tells that expression whether the change is in place.
fn counting_test(scene: &mut Scene, fails: &str) -> String {
    if !scene.model_flags.iter().any(|flag| flag == "--isolation") {
        scene
            .model_flags
            .extend(["--isolation".into(), "process".into()]);
    }
    let counter = json!(scene.path(&scene.fresh_name("counter")));
    let statement = format!(
        "fixed = total(3, 3) == 9; log = open({counter} + str(fixed), 'a'); run = log.tell(); \
         log.write('x'); log.close(); self.assertFalse({fails})"
    );
    module("dice", &statement)
}

#[test]
fn a_fixed_test_must_pass_every_time() {
    let mut scene = scene();
    let dice = counting_test(&mut scene, "not fixed or run == 1");
    let seed = seed(&scene, BUGGY, &[("tests/test_dice.py", &dice)]);
    let summary = scene.expect("MAX_ROUNDS", json!({"seed_dir": seed, "stop": one_round()}));
    assert_says(summary["message"].clone(), "failed when run again");
    assert_eq!(listed(&summary, "failing"), ["test_dice"]);
}

#[test]
fn a_test_that_is_flaky_on_the_base_need_only_pass_once() {
    let mut scene = scene();
    // It first fails in the round, or on the base.
    for fails in ["run % 2 != fixed", "run % 2 == fixed"] {
        let dice = counting_test(&mut scene, fails);
        let seed = seed(&scene, BUGGY, &[("tests/test_dice.py", &dice)]);
        let summary = scene.expect("PASSED", json!({"seed_dir": seed, "stop": one_round()}));
        assert_eq!(listed(&summary, "flaky"), ["test_dice"], "{fails}");
        assert_eq!(listed(&summary, "fixed"), ["test_none", "test_several"]);
    }
}

#[test]
fn a_flaky_test_that_goes_on_failing_for_a_while_does_not_stop_a_good_change() {
    let mut scene = scene();
    // It outlasts the quick tries of the first round.
    let fails = "run < 7 if fixed else run == 0";
    for stop in [json!({}), one_round()] {
        let dice = counting_test(&mut scene, fails);
        let seed = seed(&scene, BUGGY, &[("tests/test_dice.py", &dice)]);
        let summary = scene.expect("PASSED", json!({"seed_dir": seed, "stop": stop}));
        assert_eq!(listed(&summary, "flaky"), ["test_dice"]);
    }
}

#[test]
fn a_flaky_failure_does_not_hide_that_a_slow_check_was_made_easier() {
    let mut scene = scene();
    // It proves flaky in the round, and fails again once the comment has been made harmless.
    let fails = "(run == 0 or '# xxxx' in open('shop/price.py').read()) if fixed else run % 2";
    let dice = counting_test(&mut scene, fails);
    let seed = seed(&scene, BUGGY, &[("tests/test_dice.py", &dice)]);
    let slow_linter = shop::python(
        "import time; time.sleep(2); \
         exit(any('pass' in line and 'noqa' not in line for line in open('shop/price.py')))",
    );
    scene
        .model
        .script([write(SOURCE, &format!("{FIXED}pass  # noqa\n"))]);
    let keys = json!({"seed_dir": seed, "checks": [shop::unittest(), slow_linter]});
    let summary = scene.expect("NEEDS_REVIEW", keys);
    assert_says(summary["message"].clone(), "silences a check");
    assert_eq!(listed(&summary, "flaky"), ["test_dice"]);
}

#[test]
fn a_person_judges_a_change_when_a_flaky_test_is_all_that_failed_on_the_base() {
    let mut scene = scene();
    let dice = counting_test(&mut scene, "run % 2 == 0");
    let seed = seed(&scene, FIXED, &[("tests/test_dice.py", &dice)]);
    scene.model.script([write("shop/tax.py", "RATE = 7\n")]);
    let summary = scene.expect("NEEDS_REVIEW", json!({"seed_dir": seed}));
    assert_says(summary["message"].clone(), "flaky on the base");
}

#[test]
fn flakiness_that_the_change_brings_or_was_to_mend_is_not_excused() {
    let mut scene = scene();
    for (fails, goal) in [
        ("fixed and run == 0", "Multiply."),
        ("run % 2", "Mend test_dice."),
    ] {
        let dice = counting_test(&mut scene, fails);
        let seed = seed(&scene, BUGGY, &[("tests/test_dice.py", &dice)]);
        scene.expect(
            "MAX_ROUNDS",
            json!({"seed_dir": seed, "goal": goal, "stop": one_round()}),
        );
    }
}

#[test]
fn a_fixed_test_that_cannot_run_twice_is_repeated_from_clean() {
    let scene = scene();
    let once = module(
        "once",
        "open('made', 'x').close(); self.assertEqual(total(3, 3), 9)",
    );
    scene.expect(
        "PASSED",
        json!({"seed_dir": seed(&scene, BUGGY, &[("tests/test_once.py", &once)])}),
    );
}

#[test]
fn a_slow_check_is_left_out_once_another_has_failed() {
    let scene = scene();
    let slow = shop::python("import time; time.sleep(2)");
    scene.model.script([shop::wrong(1)]);
    let keys = json!({"checks": [shop::file_check(), slow], "stop": one_round()});
    let summary = scene.expect("MAX_ROUNDS", keys);
    assert_says(summary["checks"][1]["detail"].clone(), "not run");
}

#[test]
fn a_timeout_on_the_base_names_the_key_to_raise() {
    let scene = scene();
    let mut endless = shop::python("while True: pass");
    endless["timeout"] = 0.5.into();
    scene.model.script([text("<give_up>No.</give_up>")]);
    let summary = scene.expect("GAVE_UP", json!({"checks": [endless]}));
    assert_says(summary["message"].clone(), "raise that check's \"timeout\"");
}

#[test]
fn a_job_that_a_guard_stopped_says_which_key_would_open_it() {
    let scene = scene();
    scene
        .model
        .script([write(TEST_FILE, "\n"), text("<give_up>No.</give_up>")]);
    let message = scene.expect("GAVE_UP", json!({}))["message"].clone();
    assert_says(message.clone(), TEST_FILE);
    assert_says(message, "writable");
}

#[test]
fn words_in_a_checks_output_end_no_job() {
    let scene = scene();
    let misleading = shop::python(
        "from shop.price import *; \
         print('python: No module named pytest\\nsh: 1: zip: not found'); \
         exit(0 if total(3, 3) == 9 else 127)",
    );
    scene.expect("PASSED", json!({"checks": [misleading]}));
}

#[test]
#[ignore = "needs pytest"]
fn a_row_in_the_middle_of_a_numbered_table_is_the_proven_one() {
    let mut scene = scene();
    let python = std::env::var("TEST_TOOLS_PYTHON").unwrap();
    scene.model_flags.extend(["--python".into(), python]);
    let table = |rows: &str| {
        format!(
            "import pytest\nfrom shop.price import total\n\n\
             @pytest.mark.parametrize('row', [{rows}])\n\
             def test_row(row):\n    assert total(1, row[0]) == row[1]\n"
        )
    };
    let seed = scene.folder(&[(SOURCE, FIXED), (TEST_FILE, &table("[1, 1], [2, 2]"))]);
    let more = write(TEST_FILE, &table("[1, 1], [500, 99], [2, 2]"));
    scene.model.script([write(SOURCE, CAPPED) + more]);
    let check = json!({"type": "command", "argv": ["python", "-m", "pytest"]});
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "checks": [check]}));
    assert_eq!(listed(&summary, "added"), ["test_row[row1]"]);
    assert_eq!(listed(&summary, "proven"), ["test_row[row1]"]);
}
