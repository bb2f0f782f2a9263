//! Jobs that are said in a line, on a machine where no root is named.

use std::fs;

use agentloop_tests::model::{Gate, write};
use agentloop_tests::shop::{SOURCE, right, wrong};
use agentloop_tests::{Output, Scene, shop, until};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// A repository whose `agentloop.json` has these keys beside `repo` and `checks`.
pub fn project(scene: &Scene, mut keys: Value) -> String {
    keys["repo"]["path"] = ".".into();
    keys["checks"] = json!([shop::file_check()]);
    let spec = format!("{keys:#}");
    scene.repo(&shop::files_with(&[("agentloop.json", &spec)]))
}

fn call_in(scene: &Scene, folder: &str, args: &[&str]) -> Output {
    Scene::output(scene.command(args).current_dir(scene.path(folder)))
}

fn goals_in_queue(scene: &Scene) -> Vec<Value> {
    let jobs = scene.call(&["ctl", "list", "--json"]).json();
    let oldest_first = jobs.as_array().unwrap().iter().rev();
    oldest_first.map(|job| job["goal"].clone()).collect()
}

#[test]
fn a_goal_replaces_the_projects_own_and_its_commit_message() {
    let scene = scene();
    let repo = project(
        &scene,
        json!({"goal": "Stale.", "repo": {"commit_message": "Stale"}}),
    );
    let below = format!("{repo}/shop");
    let summary = call_in(&scene, &below, &["run", "--goal", "Multiply ราคา"]).json();
    let (job, branch) = (
        summary["job_id"].as_str().unwrap(),
        summary["branch"].as_str().unwrap(),
    );
    assert!(job.starts_with("multiply-"), "{job}");
    assert_eq!(
        scene.git(&repo, &format!("log -1 --format=%s {branch}")),
        "Multiply ราคา"
    );
    assert_eq!(
        scene.git(&repo, "for-each-ref --format=%(refname:short)"),
        format!("{branch}\nmain")
    );
    assert_says(
        scene.call(&["ctl", "diff", "mul", "--full"]).exits(0),
        "price * count",
    );
    scene.call(&["ctl", "discard", job, "--yes"]).exits(0);
    assert!(
        !scene
            .path(&format!("home/data/runs/{job}/workspace"))
            .exists()
    );
}

#[test]
fn goals_go_to_the_default_root_which_has_the_settings_of_run() {
    let scene = scene();
    scene.write("home/data/agentloop.toml", "[ceilings]\nmax_rounds = 4\n");
    let repo = project(&scene, json!({}));
    scene.write("goals.txt", "\u{feff}#1 is wrong\r\n\r\n งานที่สอง \r\n");
    let spec = format!("{repo}/agentloop.json");
    let words = [
        "ctl",
        "submit",
        "--goal",
        "One",
        "And two",
        "สาม",
        &spec,
        "--goals",
        "goals.txt",
    ];
    let jobs = scene.call(&words).exits(0);
    assert_eq!(
        goals_in_queue(&scene),
        ["One", "And two", "สาม", "#1 is wrong", "งานที่สอง"]
    );
    scene.model.script(vec![right(); 5]);
    scene.call(&["worker", "--stop-when-idle"]).exits(0);
    for job in jobs.lines() {
        let shown = scene.call(&["ctl", "show", job, "--json"]).json();
        assert_eq!(shown["status"], "done");
        assert_eq!(shown["stop"]["max_rounds"], 4);
    }
}

#[test]
fn runs_are_listed_among_the_default_queues_jobs() {
    let scene = scene();
    let repo = project(&scene, json!({}));
    scene.model.script(vec![right(); 2]);
    for words in [
        &["run", "--goal", "One"][..],
        &["ctl", "submit", "--goal", "Two"],
        &["run", "--goal", "Three", "--sandbox", "../elsewhere"],
        &["ctl", "submit", "--goal", "Four"],
    ] {
        call_in(&scene, &repo, words).exits(0);
    }
    assert_eq!(goals_in_queue(&scene), ["One", "Two", "Three", "Four"]);
    for (options, goals) in [
        (["--limit", "2"], ["Four", "Three"]),
        (["--status", "done"], ["Three", "One"]),
        (["--root", "home/data/queue"], ["Four", "Two"]),
    ] {
        let jobs = scene
            .call(&[&["ctl", "list", "--json"], &options[..]].concat())
            .json();
        let listed = jobs.as_array().unwrap().iter().map(|job| &job["goal"]);
        assert_eq!(Vec::from_iter(listed), goals);
    }
}

#[test]
fn a_job_can_build_on_that_of_a_run() {
    let scene = scene();
    let repo = project(&scene, json!({}));
    let first = call_in(&scene, &repo, &["run", "--goal", "One"]).json();
    let first_id = first["job_id"].as_str().unwrap();
    let submitted = call_in(
        &scene,
        &repo,
        &["ctl", "submit", "--goal", "Two", "--after", first_id],
    );
    assert_says(submitted.stderr.clone(), "waits in the folder of a run");
    let second = submitted.exits(0);
    scene.model.script([write("note.txt", "new\n")]);
    let root = format!("home/data/runs/{first_id}");
    scene
        .call(&["worker", "--stop-when-idle", "--root", &root])
        .exits(0);
    let second = scene.call(&["ctl", "show", &second, "--json"]).json();
    let parent = format!("rev-parse {}^", second["branch"].as_str().unwrap());
    assert_eq!(scene.git(&repo, &parent), first["commit"]);
}

#[test]
fn the_backup_of_a_run_has_what_that_shared_with_others() {
    let scene = scene();
    let repo = project(&scene, json!({}));
    let summary = call_in(&scene, &repo, &["run", "--goal", "One"]).json();
    let job = summary["job_id"].as_str().unwrap();
    scene.write("home/data/agentloop.toml", "daily_cap = 7");
    let folder = format!("home/data/runs/{job}");
    let backup = ["ctl", "--root", &folder, "backup", "root"];
    scene.call(&backup).exits(0);
    fs::remove_dir_all(scene.path("home/data")).unwrap();
    assert_eq!(scene.read("root/agentloop.toml"), "daily_cap = 7");
    assert_says(
        scene.ctl(&["diff", job, "--full"]).exits(0),
        "price * count",
    );
}

#[test]
fn a_slip_queues_nothing() {
    let scene = scene();
    let repo = project(&scene, json!({}));
    let bare = scene.repo(&shop::FILES);
    let mistyped = project(&scene, json!({"stpo": {}}));
    let seed = format!("../{}", scene.spec(json!({})));
    for (folder, words, why) in [
        (&repo, &["--goal", "Fix", "the", "price"][..], "in quotes"),
        (
            &repo,
            &["--goal", "Fine", "--goal", " "],
            "the goal is empty",
        ),
        (
            &repo,
            &["--goal", "Fine", "--goals", "none.txt"],
            "none.txt",
        ),
        (
            &repo,
            &["--goal", "Fine", "none.json"],
            "cannot read the spec",
        ),
        (&repo, &["--goal", "Fine", "a.json", "b.json"], "one spec"),
        (&repo, &["agentloop.json"], "--goal"),
        (&repo, &[&seed, "--uncommitted"], "seed_dir"),
        (&bare, &["--goal", "Fine"], "agentloop init"),
        (&mistyped, &["--goal", "Fine"], "agentloop.json:2:"),
    ] {
        call_in(&scene, folder, &[&["ctl", "submit"], words].concat()).fails_saying(2, why);
    }
    assert!(goals_in_queue(&scene).is_empty());
}

#[test]
fn a_run_answers_ctl_while_it_works_and_leaves_no_reference() {
    let scene = scene();
    let repo = project(&scene, json!({"stop": {"max_rounds": 1}}));
    let gate = Gate::default();
    scene.model.script([gate.holding(wrong(1))]);
    let spec = format!("{repo}/agentloop.json");
    let run = scene.start(&["run", &spec, "--goal", "Slow one", "--sandbox", "box"]);
    until("the job to run", || {
        let shown = scene.call(&["ctl", "show", "slow-one", "--json"]);
        (shown.code == Some(0) && shown.json()["status"] == "running").then_some(())
    });
    gate.open();
    assert_eq!(run.finish().json()["outcome"], "MAX_ROUNDS");
    assert_eq!(
        scene.git(&repo, "for-each-ref --format=%(refname:short)"),
        "main"
    );

    let retried = scene.call(&["ctl", "retry", "slow-one"]);
    assert_says(
        retried.stderr.clone(),
        "agentloop worker --stop-when-idle --root",
    );
    scene.model.script([right()]);
    scene
        .call(&["worker", "--stop-when-idle", "--root", "box"])
        .exits(0);
    let again = retried.exits(0);
    assert_eq!(
        scene.call(&["ctl", "show", &again, "--json"]).json()["status"],
        "done"
    );
    assert_says(scene.read(&format!("box/workspace/{SOURCE}")), "9001");
}

#[test]
fn uncommitted_work_is_a_commit_of_its_own_and_the_checkout_is_not_touched() {
    let scene = scene();
    let repo = scene.repo(&shop::files_with(&[
        (".gitignore", "*.log\nlocal.cfg\n"),
        (".gitattributes", "*.txt text\n"),
        (".env", "KEY=old\n"),
        ("local.cfg", "shared\n"),
        ("gone.txt", "x\n"),
        ("was_a_file", "x\n"),
        ("kept.txt", "x\n"),
    ]));
    let at = |path: &str| format!("{repo}/{path}");
    fs::remove_file(scene.path(&at("gone.txt"))).unwrap();
    fs::remove_file(scene.path(&at("was_a_file"))).unwrap();
    scene.git(&repo, "rm -q --cached local.cfg kept.txt");
    for path in [
        "was_a_file/ร่าง 1.txt",
        "debug.log",
        ".env",
        "id_rsa",
        "local.cfg",
        "db.cfg",
    ] {
        scene.write(&at(path), "new\r\n");
    }
    scene.git(&repo, "init -q inner");
    scene.write(&at("inner/a.txt"), "a\n");
    let state = || {
        let index = fs::read(scene.path(&at(".git/index"))).unwrap();
        (
            index,
            scene.git(&repo, "--no-optional-locks status --porcelain -- . :!queue"),
        )
    };
    let before = state();
    let keys = json!({"path": repo, "expose_to_checks": ["db.cfg"]});
    let spec = scene.spec(json!({"repo": keys, "checks": [shop::file_check()]}));
    let root = at("queue");
    let ctl = |words: &[&str]| {
        scene
            .call(&[&["ctl", "--root", &root], words].concat())
            .exits(0)
    };
    let first = ctl(&["submit", &spec, "--uncommitted"]);
    ctl(&["cancel", &first]);
    let job = ctl(&["retry", &first]);
    scene
        .call(&["worker", "--stop-when-idle", "--root", &root])
        .exits(0);

    let branch = format!("agentloop/{job}");
    assert_eq!(
        scene.git(
            &repo,
            &format!("diff --name-status --no-renames main {branch}^")
        ),
        "D\tgone.txt\nD\tlocal.cfg\nD\twas_a_file\nA\twas_a_file/ร่าง 1.txt"
    );
    assert!(!scene.git(&repo, &format!("show {branch}^")).contains('\r'));
    assert_eq!(
        scene.git(&repo, &format!("diff --name-only {branch}^ {branch}")),
        SOURCE
    );
    assert_eq!(state(), before);
}
