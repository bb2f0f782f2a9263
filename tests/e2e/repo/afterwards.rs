//! What follows a job on a repository: its branch, a retry, and the next job's workspace.

use std::fs;

use agentloop_tests::model::{Gate, text, write};
use agentloop_tests::shop;
use agentloop_tests::shop::{FIXED, SOURCE, right, wrong};
use serde_json::json;

use crate::repo::on;
use crate::scene;

#[test]
fn discard_refuses_a_branch_that_is_in_use() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let job = scene.submit(on(&repo));
    scene.drain(&[]);
    let branch = format!("agentloop/{job}");
    let discard = || scene.ctl(&["discard", &job, "--yes"]);
    scene.git(&repo, &format!("worktree add -q ../review {branch}"));
    discard().fails_saying(1, "is checked out");
    scene.git("review", "commit -q --allow-empty -m mine");
    scene.git("review", "checkout -q --detach");
    discard().fails_saying(1, "commits of your own");
    scene.git(&repo, &format!("branch -f {branch} {branch}^"));
    discard().exits(0);
    scene.drain(&[]);
    assert_eq!(scene.git(&repo, "branch --list agentloop/*"), "");
}

#[test]
fn a_branch_that_could_not_be_made_is_made_at_the_next_start() {
    let scene = scene();
    let gate = Gate::default();
    let repo = scene.repo(&shop::FILES);
    scene.model.script([gate.holding(right())]);
    let job = scene.submit(on(&repo));
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();
    fs::rename(scene.path(&repo), scene.path("away")).unwrap();
    gate.open();
    let done = scene.reaches(&job, "done");
    assert!(done["commit"].is_null());
    assert!(done["warnings"][0].as_str().unwrap().contains("fetch"));
    service.kill();
    fs::rename(scene.path("away"), scene.path(&repo)).unwrap();
    scene.drain(&[]);
    assert_eq!(
        scene.git(&repo, &format!("show agentloop/{job}:{SOURCE}")),
        FIXED.trim()
    );
}

#[test]
fn a_retry_reads_the_base_again_and_sends_only_what_changed() {
    let scene = scene();
    let repo = scene.repo(&shop::files_with(&[(
        "large.txt",
        &"unchanged\n".repeat(100_000),
    )]));
    scene.model.script([wrong(1), right()]);
    let job = scene.submit(
        json!({"repo": {"path": repo}, "checks": [shop::file_check()], "stop": {"max_rounds": 1}}),
    );
    scene.drain(&[]);
    scene.write(&format!("{repo}/new.txt"), "new\n");
    scene.commit(&repo);
    let again = scene.ctl(&["retry", &job]).exits(0);
    scene.drain(&[]);
    assert_eq!(
        scene.git(&repo, &format!("rev-parse agentloop/{again}^")),
        scene.git(&repo, "rev-parse HEAD")
    );
    let store = fs::read_dir(scene.path("root/state/objects"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let sizes = fs::read_dir(store.join("pack"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len());
    assert_eq!(sizes.filter(|size| *size > 10_000).count(), 1);
}

#[test]
fn a_large_workspace_is_reused_as_good_as_new_unless_someone_worked_in_it() {
    let scene = scene();
    let names: Vec<_> = (0..2100)
        .map(|number| format!("d{}/f{number}.txt", number % 9))
        .collect();
    let repo = scene.repo(&shop::files_with(
        &names.iter().map(|name| (&**name, "x")).collect::<Vec<_>>(),
    ));
    let pass = |reply| {
        scene.model.script([reply]);
        let job = scene.submit(json!({
            "repo": {"path": repo},
            "checks": [
                shop::python("open('junk.log', 'x').close(); import os; os.remove('junk.log')"),
                shop::file_check(),
            ],
        }));
        scene.drain(&[]);
        assert_eq!(scene.reaches(&job, "done")["rounds"], 1);
        format!("root/sandboxes/{job}/workspace")
    };
    let first = pass(right() + write("extra/a.txt", "a\n") + text("<delete path=\"d1/f1.txt\"/>"));
    scene.write(&format!("{repo}/d2/f2.txt"), "y");
    scene.git(&repo, "rm -q d3/f3.txt");
    scene.commit(&repo);
    let second = pass(right());
    assert_eq!(
        [
            &first,
            &format!("{second}/extra"),
            &format!("{second}/d3/f3.txt")
        ]
        .map(|path| scene.path(path).exists()),
        [false; 3]
    );
    assert_eq!(scene.read(&format!("{second}/d1/f1.txt")), "x");
    assert_eq!(scene.read(&format!("{second}/d2/f2.txt")), "y");
    scene.write(&format!("{second}/d4/f4.txt"), "mine");
    pass(right());
    assert_eq!(scene.read(&format!("{second}/d4/f4.txt")), "mine");
}

#[test]
fn a_run_that_gave_up_has_a_diff_and_leaves_no_ref() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    scene
        .model
        .script([wrong(1), text("<give_up>No.</give_up>")]);
    let summary = scene.expect("GAVE_UP", on(&repo));
    assert_eq!(
        scene.git(&repo, "for-each-ref --format=%(refname)"),
        "refs/heads/main"
    );
    let job = summary["job_id"].as_str().unwrap();
    let diff = scene.call(&["ctl", "--root", "box", "diff", job, "--full"]);
    assert!(diff.exits(0).contains("+    return 9001"));
}
