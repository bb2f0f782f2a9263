//! The held-out goals have five uses, and none is spent on a comparison that cannot be paid for.

use std::sync::atomic::{AtomicU32, Ordering};

use agentloop_tests::model::{computed, write};
use agentloop_tests::{Output, Scene, shop};
use serde_json::json;

use crate::lab::{goal, lab};
use crate::{assert_says, scene};

/// The one candidate wins in training, which takes 10 calls. Each held-out job asks for more calls
/// than any budget here has, so `evolve` stops right after it has counted a use.
fn suite_with_a_winner() -> Scene {
    let scene = scene();
    let training = json!({"benchmark": {"split": "train"}, "stop": {"max_rounds": 2}});
    goal(&scene, "practice", training);
    for number in 0..8 {
        let keys = json!({"benchmark": {"split": "held_out"}, "stop": {"max_llm_calls": 5000}});
        goal(&scene, &format!("sealed{number}"), keys);
    }
    let rounds = AtomicU32::new(0);
    scene.model.script([computed(move |prompt| {
        if prompt.contains("proposals.json") {
            write("proposals.json", r#"[{"guidance": "Be brief."}]"#)
        } else if prompt.contains("Be brief") {
            shop::right()
        } else {
            shop::wrong(rounds.fetch_add(1, Ordering::Relaxed))
        }
    })]);
    scene
}

fn evolve(scene: &Scene, flags: &[&str]) -> Output {
    lab(scene, "evolve", &[&["--candidates", "1"], flags].concat())
}

#[test]
fn the_budget_must_cover_the_repeats_that_were_asked_for() {
    let scene = suite_with_a_winner();
    // 317 calls are left after training: enough for the default of 12 repeats, and not for 20.
    evolve(&scene, &["--repeat", "20", "--budget", "327"])
        .fails_saying(1, "cannot cover the held-out goals");
    let by_default = evolve(&scene, &["--budget", "327"]);
    assert_says(by_default.stderr, "can be used 4 more times");
}

#[test]
fn a_sixth_use_is_refused_before_any_call() {
    let scene = suite_with_a_winner();
    // Other settings make it another attempt.
    let repeats = |left: u32| (12 + left).to_string();
    for left in (0..5).rev() {
        let said = evolve(&scene, &["--repeat", &repeats(left)]).stderr;
        assert_says(said, &format!("can be used {left} more times"));
    }
    let calls = scene.model.call_count();
    evolve(&scene, &["--repeat", &repeats(5)]).fails_saying(1, "has been used 5 times");
    // The attempt that has had the last use may still go on.
    let said = evolve(&scene, &["--repeat", &repeats(0)]).stderr;
    assert_says(said, "can be used 0 more times");
    assert_eq!(scene.model.call_count(), calls);
}

#[test]
fn a_larger_budget_goes_on_and_counts_what_was_spent() {
    let scene = suite_with_a_winner();
    evolve(&scene, &["--budget", "200"]).fails_saying(1, "cannot cover the held-out goals");
    let said = evolve(&scene, &["--budget", "202"]).stderr;
    assert_says(&*said, "can be used 4 more times");
    assert_says(said, "10 calls were used");
    assert_eq!(scene.model.call_count(), 10);
}
