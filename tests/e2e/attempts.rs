//! Jobs with several tries side by side, and jobs that need none.

use agentloop_tests::model::{Gate, write};
use agentloop_tests::shop;
use agentloop_tests::shop::{FIXED, SOURCE, right, wrong};
use serde_json::json;

use crate::{assert_says, scene};

#[test]
fn the_first_pass_is_the_result_while_another_attempt_still_waits() {
    let scene = scene();
    let gate = Gate::default();
    scene.model.script([gate.holding(wrong(1)), right()]);
    let job = scene.submit(json!({"attempts": 2, "checks": [shop::file_check()]}));
    let _service = scene.serve(&["--slots", "2"]);
    gate.wait_until_reached();
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 2);
    gate.open();
    assert_eq!(scene.jobs().len(), 1);
    let diff = scene.ctl(&["diff", &job, "--full"]).exits(0);
    assert_says(diff, "+    return price * count");
}

#[test]
fn attempts_share_the_jobs_calls() {
    let scene = scene();
    scene.model.script((1..20).map(wrong));
    let stop = json!({"max_llm_calls": 4});
    let job = scene.submit(json!({"attempts": 3, "checks": [shop::file_check()], "stop": stop}));
    scene.drain(&["--slots", "3"]);
    assert_eq!(scene.show(&job)["outcome"], "MAX_LLM_CALLS");
    assert_eq!(scene.model.call_count(), 4);
}

#[test]
fn attempts_give_no_further_guesses_at_the_hidden_checks() {
    let scene = scene();
    let guess = |number| write(SOURCE, &format!("{FIXED}# guess {number}\n"));
    scene.model.script((1..20).map(guess));
    let hidden = scene.folder(&[("hidden.txt", "a\n")]);
    let never = json!({"type": "file_exists", "path": "never.txt"});
    let job = scene.submit(json!({
        "attempts": 4,
        "checks": [shop::file_check()],
        "holdout": {"dir": hidden, "checks": [never]},
    }));
    scene.drain(&["--slots", "1"]);
    assert_eq!(scene.show(&job)["outcome"], "HOLDOUT_FAILED");
    assert_eq!(scene.model.call_count(), 2);
}

#[test]
fn a_job_that_is_only_for_failing_checks_costs_nothing_while_they_pass() {
    let scene = scene();
    let submit = |source| {
        let seed = scene.folder(&[(SOURCE, source)]);
        let checks = [shop::file_check()];
        scene.submit(json!({"only_if_failing": true, "seed_dir": seed, "checks": checks}))
    };
    let (quiet, needed) = (submit(FIXED), submit(shop::BUGGY));
    let log = scene
        .call(&["worker", "--root", "root", "--stop-when-idle"])
        .stderr;
    assert_says(
        log.clone(),
        &format!("{quiet} is not needed: the checks pass"),
    );
    assert_says(log, &format!("{needed} ended as PASSED"));
    assert_says(scene.reaches(&quiet, "cancelled")["reason"].clone(), "pass");
    scene.reaches(&needed, "done");
    assert_eq!(scene.model.call_count(), 1);
}
