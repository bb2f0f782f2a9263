//! `ctl publish` to a remote that is no forge.

use agentloop_tests::shop::right;
use agentloop_tests::{Scene, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// A job that has passed, in a clone whose `origin` is the bare repository `remote.git`.
pub struct Passed {
    pub repo: String,
    pub job: String,
    pub branch: String,
}

pub fn clone_with_remote(scene: &Scene) -> String {
    let repo = scene.repo(&shop::FILES);
    scene.git(".", "init -q --bare -b main remote.git");
    scene.git(&repo, "remote add origin ../remote.git");
    scene.git(&repo, "push -q -u origin main");
    repo
}

pub fn pass(scene: &Scene, repo: &str, goal: &str, flags: &[&str]) -> Passed {
    let spec = scene.spec(json!({"goal": goal, "repo": {"path": repo}}));
    let job = scene.ctl(&[&["submit", &spec], flags].concat()).exits(0);
    scene.drain(&[]);
    Passed {
        repo: repo.into(),
        branch: scene.reaches(&job, "done")["branch"]
            .as_str()
            .unwrap()
            .into(),
        job,
    }
}

fn passed(scene: &Scene) -> Passed {
    pass(scene, &clone_with_remote(scene), "Multiply.", &[])
}

pub fn on_remote(scene: &Scene) -> String {
    scene.git("remote.git", "for-each-ref --format=%(refname:short)")
}

pub fn commit_on(scene: &Scene, repo: &str, branch: &str, file: &str) {
    scene.git(repo, &format!("switch -q {branch}"));
    scene.write(&format!("{repo}/{file}"), "more\n");
    scene.commit(repo);
    scene.git(repo, "switch -q main");
}

#[test]
fn only_that_branch_is_pushed_whatever_git_would_send_along() {
    let scene = scene();
    let Passed { repo, job, branch } = passed(&scene);
    scene.git(&repo, "tag -a -m private private main");
    scene.git(&repo, "branch other");
    scene.git(&repo, "config push.followTags true");
    scene.git(&repo, "config remote.origin.mirror true");
    assert_eq!(scene.show(&job)["published"], json!(null));
    for _ in 0..2 {
        scene.ctl(&["publish", &job]).exits(0);
    }
    assert_eq!(on_remote(&scene), format!("{branch}\nmain"));
    let shown = scene.show(&job);
    assert_eq!(shown["published"]["commit"], shown["commit"]);
    assert_says(
        scene.ctl(&["show", &job]).exits(0),
        "Published  origin (../remote.git)",
    );
    assert_eq!(
        scene
            .ctl(&["logs", &job])
            .exits(0)
            .matches("PUBLISHED")
            .count(),
        1
    );
}

#[test]
fn a_branch_that_was_deleted_or_rewritten_is_refused_and_comes_back() {
    let scene = scene();
    let Passed { repo, job, branch } = passed(&scene);
    scene.git(&repo, &format!("branch -f {branch} main"));
    scene
        .ctl(&["publish", &job])
        .fails_saying(1, "was rewritten");
    scene.git(&repo, &format!("branch -D {branch}"));
    scene.ctl(&["publish", &job]).fails_saying(1, "ctl fetch");
    assert_eq!(on_remote(&scene), "main");
    scene.ctl(&["fetch", &job]).exits(0);
    scene
        .ctl(&["publish", &job, "--remote", "upstream"])
        .fails_saying(2, "one of: origin");
    scene.ctl(&["publish", &job]).exits(0);
}

#[test]
fn commits_of_others_on_the_remote_are_never_lost() {
    let scene = scene();
    let Passed { repo, job, branch } = passed(&scene);
    scene.ctl(&["publish", &job]).exits(0);
    scene.git(".", "clone -q remote.git theirs");
    commit_on(&scene, "theirs", &branch, "theirs.txt");
    scene.git("theirs", &format!("push -q origin {branch}"));
    let theirs = scene.git("remote.git", &format!("rev-parse {branch}"));
    scene
        .ctl(&["publish", &job])
        .fails_saying(0, "has later commits");
    commit_on(&scene, &repo, &branch, "mine.txt");
    scene.ctl(&["publish", &job]).fails_saying(1, "git pull");
    assert_eq!(
        scene.git("remote.git", &format!("rev-parse {branch}")),
        theirs
    );
}

#[test]
fn a_refused_push_says_why_and_records_nothing() {
    let scene = scene();
    let Passed { job, .. } = passed(&scene);
    scene.git("remote.git", "config receive.hideRefs refs/heads/agentloop");
    scene.ctl(&["publish", &job]).fails_saying(1, "hidden ref");
    assert_eq!(scene.show(&job)["published"], json!(null));
    let queued = scene.submit(json!({}));
    scene
        .ctl(&["publish", &queued])
        .fails_saying(1, "has no branch (queued");
}

#[test]
fn another_forge_gets_its_link_and_its_login_is_not_recorded() {
    let scene = scene();
    let Passed { repo, job, .. } = passed(&scene);
    pretend_origin_is(
        &scene,
        &repo,
        "https://me:hush@gitlab.invalid/team/shop.git",
    );
    let link = scene.ctl(&["publish", &job]).exits(0);
    assert!(
        link.starts_with("https://gitlab.invalid/team/shop/-/merge_requests/new?"),
        "{link}"
    );
    assert!(!scene.show(&job).to_string().contains("hush"));
}

/// Pushes still go to `remote.git`.
pub fn pretend_origin_is(scene: &Scene, repo: &str, url: &str) {
    scene.git(repo, &format!("remote set-url origin {url}"));
    scene.git(repo, "remote set-url --push origin ../remote.git");
}

#[test]
fn a_secret_in_uncommitted_work_is_pushed_only_by_its_owner() {
    let scene = scene();
    let repo = clone_with_remote(&scene);
    let login = "DATABASE = 'postgres://shop:Zq81vLx0Tm4w@db.internal/shop'\n";
    scene.write(&format!("{repo}/try me.py"), login);
    scene.model.script([right()]);
    let Passed { job, branch, .. } = pass(&scene, &repo, "Multiply.", &["--uncommitted"]);
    scene
        .ctl(&["publish", &job])
        .fails_saying(1, "a secret, in try me.py");
    assert_eq!(on_remote(&scene), "main");
    scene.git(&repo, &format!("push -q origin {branch}"));
    scene.ctl(&["publish", &job]).exits(0);
}
