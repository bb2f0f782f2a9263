//! How often the whole suite runs.

use agentloop_tests::Scene;
use agentloop_tests::model::{calls, text, write};
use agentloop_tests::shop::{self, FIXED, SOURCE, finish, right, wrong};
use serde_json::{Value, json};

use crate::{assert_says, scene};

fn module(statement: &str) -> String {
    format!(
        "import builtins, unittest\nfrom shop.price import total\n\n\n\
         class More(unittest.TestCase):\n    def test_more(self):\n        {statement}\n"
    )
}

/// The shop with one more test, which always passes and counts its runs.
fn counting_shop(scene: &mut Scene) -> Value {
    scene.set_option("ISOLATION", "process");
    let counting = module(&format!(
        "open({}, 'a').write('x')",
        json!(scene.path("tally"))
    ));
    json!({"seed_dir": scene.folder(&shop::files_with(&[("tests/test_rest.py", &counting)]))})
}

fn whole_runs(scene: &Scene) -> usize {
    scene.read("tally").len()
}

#[test]
fn a_two_round_job_runs_it_twice_and_a_later_job_once() {
    let mut scene = scene();
    let keys = counting_shop(&mut scene);
    for runs_so_far in [2, 3] {
        scene.model.script([wrong(1), right()]);
        let job = scene.submit(keys.clone());
        scene.drain(&[]);
        let shown = scene.show(&job);
        assert_eq!(
            (&shown["outcome"], &shown["rounds"]),
            (&json!("PASSED"), &json!(2))
        );
        assert_eq!(shown["tests"]["final"]["passed"], 3);
        assert_says(scene.model.prompt(1), "9001");
        assert_says(scene.model.prompt(1), "the other tests were not run");
        assert_eq!(whole_runs(&scene), runs_so_far);
    }
}

#[test]
fn the_last_round_tells_of_every_test() {
    let mut scene = scene();
    let mut keys = counting_shop(&mut scene);
    keys["stop"] = json!({"max_rounds": 2});
    scene.model.script([wrong(1), wrong(2)]);
    let summary = scene.expect("MAX_ROUNDS", keys);
    assert_eq!(summary["tests"]["final"]["passed"], 1);
    assert_eq!(whole_runs(&scene), 2);
}

#[test]
fn the_counts_of_some_tests_are_not_given_as_final() {
    let mut scene = scene();
    let keys = counting_shop(&mut scene);
    scene
        .model
        .script([wrong(1), text("<give_up>No.</give_up>")]);
    let tests = &scene.expect("GAVE_UP", keys)["tests"];
    assert_eq!(
        (&tests["base"]["passed"], &tests["final"]),
        (&json!(1), &Value::Null)
    );
}

#[test]
fn a_change_that_mends_the_failing_tests_and_breaks_another_does_not_pass() {
    let scene = scene();
    let square = module("self.assertEqual(total(2, 2), 4)");
    let seed = scene.folder(&shop::files_with(&[("tests/test_rest.py", &square)]));
    let breaking = FIXED.replace("price * count", "price * count if price > 2 else 0");
    scene.model.script([write(SOURCE, &breaking), right()]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed}));
    assert_eq!(summary["rounds"], 2);
}

#[test]
fn a_test_that_needs_another_files_tests_passes_when_the_model_insists() {
    let scene = scene();
    let first = module("builtins.price = 3");
    let second = module("self.assertEqual(total(builtins.price, 3), 9)");
    let files = [("tests/test_a.py", &*first), ("tests/test_b.py", &second)];
    let seed = scene.folder(&shop::files_with(&files));
    scene.model.script([right(), calls([finish()])]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed}));
    assert_eq!(summary["rounds"], 2);
}
