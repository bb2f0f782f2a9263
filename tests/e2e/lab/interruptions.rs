//! Wherever `bench` or `evolve` is stopped, the same command goes on from there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use agentloop_tests::model::{Gate, computed, write};
use agentloop_tests::{Scene, shop, until, until_true};
use serde_json::json;

use crate::lab::{goal, lab, right_if};
use crate::{assert_says, scene};

fn three_goals_and_a_held_call(scene: &Scene) -> Gate {
    let gate = Gate::default();
    for name in ["a", "b", "c"] {
        goal(scene, name, json!({}));
    }
    let replies = [shop::right(), gate.holding(shop::right()), shop::right()];
    scene.model.script(replies);
    gate
}

fn kill_at(gate: &Gate, scene: &Scene, args: &[&str]) {
    let flags = ["suite", "--root", "root", "--daily-cap", "9999"];
    let mut running = scene.start(&[args, &flags].concat());
    gate.wait_until_reached();
    running.kill();
    gate.open();
}

#[test]
fn bench_repeats_no_job() {
    let scene = scene();
    kill_at(&three_goals_and_a_held_call(&scene), &scene, &["bench"]);
    let score = lab(&scene, "bench", &["--json"]).json();
    assert_eq!(score["run_id"], 1);
    assert_eq!(score["passed"], 3);
    assert_eq!(scene.jobs().len(), 3);
    assert_eq!(scene.model.call_count(), 4);
}

#[test]
fn bench_reports_what_the_fleet_finished_meanwhile_and_only_then_starts_afresh() {
    let scene = scene();
    let gate = three_goals_and_a_held_call(&scene);
    let service = scene.serve(&[]);
    service.wait_until_it_says("serving");
    until("the worker", || {
        scene.ctl(&["workers", "--json"]).json().get(0).cloned()
    });
    let mut first = scene.start(&["bench", "suite", "--root", "root"]);
    until_true("all the jobs", || scene.jobs().len() == 3);
    first.kill();
    gate.open();
    until_true("their ends", || {
        scene.jobs().iter().all(|job| job["status"] == "done")
    });
    assert_eq!(lab(&scene, "bench", &["--json"]).json()["run_id"], 1);
    assert_eq!(scene.model.call_count(), 3);
    assert_eq!(lab(&scene, "bench", &["--json"]).json()["run_id"], 2);
}

fn suite_for_evolve(scene: &Scene) {
    goal(scene, "practice", json!({"benchmark": {"split": "train"}}));
    for number in 0..8 {
        let keys = json!({"benchmark": {"split": "held_out"}});
        goal(scene, &format!("sealed{number}"), keys);
    }
}

#[test]
fn evolve_killed_at_each_step_repeats_only_the_call_under_way() {
    const JOBS: usize = 3 + 1 + 3 + 3 + 96 + 96;
    let scene = scene();
    suite_for_evolve(&scene);
    // In training, proposing, each candidate's training and each half of the exam, and at the last
    // call. Each kill moves the later ones on by one.
    let stops = [2, 5, 7, 12, 20, 130, JOBS + 6].map(|call| (call, Gate::default()));
    let (gates, calls) = (stops.clone(), Arc::new(AtomicUsize::new(0)));
    let proposals = r#"[{"guidance": "Be brief."}, {"guidance": "Think of products."}]"#;
    scene.model.script([computed(move |prompt| {
        let reply = if prompt.contains("proposals.json") {
            write("proposals.json", proposals)
        } else {
            right_if(prompt.contains("Think of products"))
        };
        let number = calls.fetch_add(1, Ordering::Relaxed) + 1;
        match gates.iter().find(|(call, _)| *call == number) {
            Some((_, gate)) => gate.holding(reply),
            None => reply,
        }
    })]);
    for (_, gate) in &stops {
        kill_at(gate, &scene, &["evolve"]);
    }
    let last = lab(&scene, "evolve", &[]);
    assert_says(&*last.stderr, "can be used 4 more times");
    assert_says(last.exits(0), "Strategy 3 is promoted");
    assert_eq!(scene.model.call_count(), JOBS + stops.len());
}

#[test]
fn unusable_proposals_end_the_attempt() {
    let scene = scene();
    suite_for_evolve(&scene);
    scene.model.script([computed(|prompt| {
        if prompt.contains("proposals.json") {
            write("proposals.json", r#"[{"guidance": 7}]"#)
        } else {
            shop::right()
        }
    })]);
    for calls in [4, 8] {
        lab(&scene, "evolve", &[]).fails_saying(1, "no usable proposals.json");
        assert_eq!(scene.model.call_count(), calls);
    }
}
