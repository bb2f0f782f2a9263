//! `bench`, `evolve`, strategies and the record of lessons.

mod held_out;
mod interruptions;

use agentloop_tests::model::{Reply, computed, text, write};
use agentloop_tests::{Browser, Scene, shop, until};
use serde_json::{Value, json};

use crate::queue::quick;
use crate::{assert_says, in_project, scene};

fn goal(scene: &Scene, name: &str, keys: Value) {
    let mut spec = json!({
        "goal": format!("Goal {name}."),
        "checks": [shop::file_check()],
        "stop": {"max_rounds": 1},
    });
    spec.as_object_mut()
        .unwrap()
        .extend(keys.as_object().unwrap().clone());
    scene.write(&format!("suite/{name}.json"), spec.to_string());
}

fn lab(scene: &Scene, command: &str, flags: &[&str]) -> agentloop_tests::Output {
    scene.call(
        &[
            &[command, "suite", "--root", "root", "--daily-cap", "9999"],
            flags,
        ]
        .concat(),
    )
}

fn right_if(is_right: bool) -> Reply {
    if is_right {
        shop::right()
    } else {
        shop::wrong(1)
    }
}

#[test]
fn bench_scores_a_folder_and_leaves_no_branch_or_lesson() {
    let scene = scene();
    let repo = scene.folder(&shop::FILES);
    goal(&scene, "easy", json!({"seed_dir": format!("../{repo}")}));
    goal(&scene, "hard", json!({}));
    goal(
        &scene,
        "hopeless",
        json!({"benchmark": {"solvable": false}}),
    );
    scene.model.script([computed(|prompt| {
        if prompt.contains("Goal hopeless") {
            return text("<give_up>It cannot be done.</give_up>");
        }
        right_if(prompt.contains("Goal easy")) + text("<lesson>Multiply.</lesson>")
    })]);
    let score = lab(&scene, "bench", &["--json", "--repeat", "2"]).json();
    assert_eq!(score["passed"], 2);
    assert_eq!(score["total"], 4);
    assert_eq!(score["unsolvable_gave_up"], 2);
    assert_eq!(score["unsolvable_total"], 2);
    assert_eq!(score["per_solved"]["calls"], 2.0);
    assert_eq!(score["per_solved"]["tokens"], 2200.0);
    assert_eq!(scene.ctl(&["lessons", "--json"]).json(), json!([]));
}

mod repo {
    use super::*;

    #[test]
    fn a_benchmark_job_makes_no_branch() {
        let scene = scene();
        let repo = scene.repo(&shop::FILES);
        goal(
            &scene,
            "easy",
            json!({"repo": {"path": format!("../{repo}")}}),
        );
        assert_says(lab(&scene, "bench", &[]).exits(0), "1 of 1 passed");
        assert_eq!(scene.git(&repo, "branch --format=%(refname:short)"), "main");
    }
}

#[test]
fn a_fleet_runs_two_strategies_and_they_are_compared() {
    let mut scene = scene();
    for name in ["a", "b", "c", "d", "e"] {
        goal(&scene, name, json!({}));
    }
    scene
        .model
        .script([computed(|prompt| right_if(prompt.contains("คูณ")))]);
    let service = scene.serve(&[]);
    service.wait_until_it_says("serving");
    until("the worker", || {
        scene.ctl(&["workers", "--json"]).json().get(0).cloned()
    });
    scene.model_flags.clear();
    scene.write("cheat.json", r#"{"guidance": "g", "checks": []}"#);
    scene
        .ctl(&["strategy", "add", "cheat.json"])
        .fails_saying(2, "no key \"checks\"");
    scene.write("new.json", r#"{"guidance": "คูณ", "note": "<b>"}"#);
    assert_eq!(scene.ctl(&["strategy", "add", "new.json"]).exits(0), "2");
    assert_says(lab(&scene, "bench", &[]).exits(0), "0 of 5 passed");
    assert_says(
        lab(&scene, "bench", &["--strategy", "2"]).exits(0),
        "5 of 5 passed",
    );
    let verdict = "The second is better: +100 points over 5 goals";
    assert_says(scene.ctl(&["compare", "1", "2"]).exits(0), verdict);
    assert_says(Browser::sign_in(&scene).get("runs").body, verdict);

    for (version, status) in [(2, "done"), (1, "failed")] {
        scene
            .ctl(&["strategy", "use", &version.to_string()])
            .exits(0);
        let job = scene.submit(json!({"checks": [shop::file_check()], "stop": {"max_rounds": 1}}));
        assert_eq!(scene.reaches(&job, status)["strategy"], version);
    }
}

#[test]
fn evolve_promotes_on_held_out_goals_that_the_proposer_never_sees() {
    let scene = scene();
    goal(&scene, "practice", json!({"benchmark": {"split": "train"}}));
    let hold_out = |number| {
        let seed = scene.folder(&[("note.txt", "SEALED file")]);
        let keys = json!({"benchmark": {"split": "held_out"}, "seed_dir": format!("../{seed}")});
        goal(&scene, &format!("SEALED{number}"), keys);
    };
    for number in 0..7 {
        hold_out(number);
    }
    lab(&scene, "evolve", &[]).fails_saying(1, "too small to tell");
    hold_out(7);
    lab(&scene, "evolve", &["--budget", "100"]).fails_saying(1, "Nothing was spent");
    assert_eq!(scene.model.call_count(), 0);

    // An earlier run on the held-out goals is in the same root, and must not leak either.
    let is_proposer = |prompt: &str| prompt.contains("proposals.json");
    let proposals = r#"[{"guidance": "Be brief."}, {"guidance": "Think of products."}]"#;
    scene.model.script([computed(move |prompt| {
        if is_proposer(prompt) {
            return write("proposals.json", proposals);
        }
        right_if(prompt.contains("Think of products"))
    })]);
    lab(&scene, "bench", &[]).exits(0);
    assert_says(
        lab(&scene, "evolve", &["--slots", "2"]).exits(0),
        "Strategy 3 is promoted",
    );
    assert_eq!(
        scene.ctl(&["strategy", "show"]).json()["guidance"],
        "Think of products."
    );
    let asked: Vec<_> = scene
        .model
        .calls()
        .into_iter()
        .filter(|call| is_proposer(&call.prompt))
        .collect();
    assert!(asked.len() == 1);
    assert!(asked[0].prompt.contains("Goal practice"));
    assert!(
        !asked[0].body.to_string().to_uppercase().contains("SEALED"),
        "{}",
        asked[0].prompt
    );
    assert_says(
        lab(&scene, "evolve", &[]).exits(0),
        "the held-out goals were not used",
    );
}

#[test]
fn evolve_stops_at_its_budget() {
    let scene = scene();
    for (number, split) in ["train"].into_iter().chain(["held_out"; 8]).enumerate() {
        let stop = json!({"max_llm_calls": 70});
        goal(
            &scene,
            &number.to_string(),
            json!({"benchmark": {"split": split}, "stop": stop}),
        );
    }
    let rounds = std::sync::atomic::AtomicU32::new(0);
    scene.model.script([computed(move |prompt| {
        if prompt.contains("proposals.json") {
            write("proposals.json", r#"[{"guidance": "Be brief."}]"#)
        } else if prompt.contains("Be brief") {
            shop::right()
        } else {
            shop::wrong(rounds.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
        }
    })]);
    lab(&scene, "evolve", &["--budget", "210", "--candidates", "1"])
        .fails_saying(1, "Nothing was promoted");
    assert!(scene.model.call_count() <= 210);
    assert_eq!(scene.ctl(&["strategy", "show"]).json()["version"], 1);
}

#[test]
fn a_lesson_that_does_not_help_is_retired_and_a_persons_stays() {
    let scene = scene();
    scene.write("root/lessons.md", "- Mine.\n");
    scene.model.script([
        shop::right() + text("<lesson>Harmful.</lesson>\n<lesson>Helpful.</lesson>"),
        computed(|prompt| right_if(prompt.contains("Helpful.") && !prompt.contains("Harmful."))),
    ]);
    let _service = scene.serve(&["--daily-cap", "9999"]);
    scene.reaches(&scene.submit(quick()), "done");
    let spec = json!({"goal": "g", "checks": [shop::file_check()], "stop": {"max_rounds": 1}});
    scene.write("one.json", spec.to_string());
    let lessons = until("the trials to end", || {
        for _ in 0..4 {
            // Whether it passes depends on the lessons that it is shown.
            scene.ctl(&["submit", "one.json", "--wait"]);
        }
        let lessons = scene.ctl(&["lessons", "--json"]).json();
        let is_decided = !lessons.to_string().contains("on trial");
        is_decided.then_some(lessons)
    });
    let standings = [0, 1, 2]
        .map(|index| ["text", "standing"].map(|key| lessons[index][key].as_str().unwrap()));
    assert_eq!(
        standings,
        [
            ["Mine.", "yours"],
            ["Helpful.", "kept"],
            ["Harmful.", "retired"]
        ]
    );
    assert!(lessons[1]["shown"].as_u64() >= Some(30), "{lessons:#}");
    assert!(lessons[2]["passed"] == 0, "{lessons:#}");
}

#[test]
#[ignore = "needs Node"]
fn each_goal_of_the_suite_fails_on_its_base_and_ends_rightly_with_its_solution() {
    let scene = scene();
    let suite = in_project("goals/suite");
    let names = agentloop_disk::names_in(&suite);
    let names: Vec<_> = names
        .iter()
        .filter_map(|name| name.strip_suffix(".json"))
        .collect();
    assert!(names.len() >= 24);
    for name in names {
        let spec = suite.join(format!("{name}.json"));
        let keys: Value = serde_json::from_slice(&std::fs::read(&spec).unwrap()).unwrap();
        let solution = std::fs::read_to_string(suite.join(name).join("solution.txt")).unwrap();
        scene.model.script([text(&solution)]);
        let summary = scene.run(spec.to_str().unwrap());
        let right = if keys["benchmark"]["solvable"] == false {
            "GAVE_UP"
        } else {
            "PASSED"
        };
        assert!(summary["outcome"] == right, "{name}: {summary:#}");
        assert!(keys["holdout"].is_object(), "{name}: {summary:#}");
        assert!(!scene.model.saw("solution.txt"));
        scene.model.script([
            write("unrelated.txt", "1\n"),
            text("<give_up>No.</give_up>"),
        ]);
        let summary = scene.run(spec.to_str().unwrap());
        assert!(
            summary["checks"]
                .as_array()
                .unwrap()
                .iter()
                .any(|check| check["passed"] == false),
            "{name}"
        );
    }
}
