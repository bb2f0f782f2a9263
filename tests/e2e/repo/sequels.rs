//! Jobs that follow another: revisions, rebases and chains.

use agentloop_tests::model::{calls, text, write};
use agentloop_tests::shop::{FIXED, SOURCE, right, right_after, wrong};
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::fleet::{coordinator, invite};
use crate::repo::on;
use crate::{assert_says, scene};

/// A repository, and a job on it that has passed.
fn passed(scene: &Scene) -> (String, String) {
    let repo = scene.repo(&shop::FILES);
    let job = scene.submit(on(&repo));
    scene.drain(&[]);
    (repo, job)
}

#[track_caller]
fn follow(scene: &Scene, verb: &[&str]) -> Value {
    let job = scene.ctl(verb).exits(0);
    scene.drain(&[]);
    scene.show(&job)
}

fn field<'a>(job: &'a Value, name: &str) -> &'a str {
    job[name].as_str().unwrap_or_else(|| panic!("{job:#}"))
}

fn commit_file(scene: &Scene, repo: &str, path: &str, content: &str) {
    scene.write(&format!("{repo}/{path}"), content);
    scene.commit(repo);
}

#[track_caller]
fn assert_is_one_commit_on_main(scene: &Scene, repo: &str, job: &Value, changed: &str) {
    let branch = field(job, "branch");
    let git = |words: String| scene.git(repo, &words);
    assert_eq!(git(format!("rev-list --count main..{branch}")), "1");
    assert_eq!(git(format!("diff --name-only main {branch}")), changed);
}

#[test]
fn a_revision_goes_above_the_owners_commit_and_a_repeat_is_the_same_job() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    let branch = format!("agentloop/{first}");
    scene.git(&repo, &format!("checkout -q {branch}"));
    commit_file(&scene, &repo, "mine.txt", "mine\n");
    let mine = scene.git(&repo, "rev-parse HEAD");
    scene.git(&repo, "checkout -q main");
    scene.model.script([write("note.txt", "ใหม่\n")]);
    let verb = ["revise", &first, "เพิ่มบันทึก"];
    let second = follow(&scene, &verb);
    assert!(scene.model.saw("เพิ่มบันทึก") && scene.model.saw("total must multiply."));
    assert_eq!(second["branch"], branch);
    assert_eq!(scene.git(&repo, &format!("rev-parse {branch}^")), mine);
    let changed = scene.git(&repo, &format!("diff --name-only {mine} {branch}"));
    assert_eq!(changed, "note.txt");
    assert_eq!(second["follows"], first);
    assert_eq!(scene.show(&first)["followed_by"], json!([second["job_id"]]));
    assert_eq!(scene.ctl(&verb).exits(0), second["job_id"]);
}

#[test]
fn a_checked_out_branch_is_left_alone_and_a_lost_one_is_refused() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    let branch = format!("agentloop/{first}");
    scene.git(&repo, &format!("checkout -q {branch}"));
    scene.git(&repo, "commit -q --amend -m reworded");
    scene.model.script([write("note.txt", "a\n")]);
    let second = follow(&scene, &["revise", &first, "More."]);
    assert_ne!(field(&second, "branch"), branch);
    assert_eq!(scene.git(&repo, "status --porcelain"), "");

    let revise = || scene.ctl(&["revise", &first, "Other."]);
    scene.git(&repo, "reset -q --hard main");
    revise().fails_saying(1, "was rewritten");
    scene.git(&repo, "checkout -q main");
    scene.git(&repo, &format!("branch -q -D {branch}"));
    revise().fails_saying(1, "is gone");
    assert_eq!(scene.jobs().len(), 2);
}

#[test]
fn a_hint_lets_a_stuck_job_go_on_and_with_it_the_job_that_waits() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let give_up = text("<give_up>No.</give_up>");
    scene.model.script([wrong(1), give_up]);
    let first = scene.submit(on(&repo));
    let later = scene.spec(json!({
        "repo": {"path": repo},
        "checks": [shop::file_check(), {"type": "file_exists", "path": "note.txt"}],
    }));
    let waiting = follow(&scene, &["submit", &later, "--after", &first]);
    assert_eq!(waiting["status"], "queued");
    assert_says(waiting["reason"].clone(), &first);

    let note = write("note.txt", "a\n");
    scene.model.script([right_after(1), note]);
    let hinted = follow(&scene, &["revise", &first, "Try again."]);
    assert_eq!(scene.show(&first)["status"], "failed");
    let last = scene.reaches(field(&waiting, "job_id"), "done");
    let parent = format!("log -1 --format=%H%n%s {}^", field(&last, "branch"));
    let parent = scene.git(&repo, &parent);
    assert_says(&*parent, field(&hinted, "commit"));
    assert_says(&*parent, "must multiply");
}

#[test]
fn a_rebase_calls_the_model_only_for_a_conflict() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    commit_file(&scene, &repo, "other.txt", "a\n");
    let clean = follow(&scene, &["rebase", &first]);
    assert_eq!(clean["llm_calls"], 0);
    assert_is_one_commit_on_main(&scene, &repo, &clean, SOURCE);

    let theirs = "def total(price, count):\n    return count + price\n";
    commit_file(&scene, &repo, SOURCE, theirs);
    assert_says(scene.show(&first)["warnings"][0].clone(), SOURCE);
    let merged = follow(&scene, &["rebase", &first]);
    assert!(scene.model.saw("<<<<<<< today's base"));
    assert_is_one_commit_on_main(&scene, &repo, &merged, SOURCE);
    let source = format!("show {}:{SOURCE}", field(&merged, "branch"));
    assert_eq!(scene.git(&repo, &source), FIXED.trim());
}

#[test]
fn a_rebase_of_a_job_with_its_revisions_has_the_jobs_own_subject() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    let subject = |job: &Value| {
        scene.git(
            &repo,
            &format!("log -1 --format=%s {}", field(job, "commit")),
        )
    };
    for name in ["a.txt", "b.txt"] {
        scene.model.script([write(name, "new\n")]);
        let wish = format!("Add {name}");
        assert_eq!(subject(&follow(&scene, &["revise", &first, &wish])), wish);
    }
    commit_file(&scene, &repo, "other.txt", "a\n");
    let rebased = follow(&scene, &["rebase", &first]);
    assert_eq!(subject(&rebased), subject(&scene.show(&first)));
}

#[test]
fn a_rebase_does_not_pass_work_that_the_model_never_finished() {
    let scene = scene();
    let repo = scene.repo(&shop::files_with(&[("kept.txt", "a\n")]));
    let give_up = || text("<give_up>No.</give_up>");
    let half = calls([shop::put("half.txt", "a\n")]);
    scene.model.script([half, give_up()]);
    let checks = json!([{"type": "file_exists", "path": "kept.txt"}]);
    let first = scene.submit(json!({"repo": {"path": repo}, "checks": checks}));
    scene.drain(&[]);
    commit_file(&scene, &repo, "other.txt", "a\n");
    assert_eq!(follow(&scene, &["rebase", &first])["outcome"], "GAVE_UP");
}

#[test]
fn a_rebase_leaves_out_what_was_merged_already() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    scene.git(&repo, &format!("merge -q --no-ff agentloop/{first} -m it"));
    scene
        .ctl(&["rebase", &first])
        .fails_saying(1, "nothing to rebase");
    scene.model.script([write("note.txt", "a\n")]);
    follow(&scene, &["revise", &first, "More."]);
    let rebased = follow(&scene, &["rebase", &first]);
    assert_is_one_commit_on_main(&scene, &repo, &rebased, "note.txt");
}

#[test]
fn a_chain_has_no_conflict_with_its_own_squashed_start() {
    let scene = scene();
    let (repo, first) = passed(&scene);
    let rounded = FIXED.replace("price * count", "round(price * count)");
    let checks = json!([{"type": "file_contains", "path": SOURCE, "text": "round("}]);
    let later = scene.spec(json!({"repo": {"path": repo}, "checks": checks}));
    scene.model.script([write(SOURCE, &rounded)]);
    let second = follow(&scene, &["submit", &later, "--after", &first]);
    commit_file(&scene, &repo, SOURCE, FIXED);
    let rebased = follow(&scene, &["rebase", field(&second, "job_id")]);
    assert_eq!(rebased["llm_calls"], 0);
    assert_is_one_commit_on_main(&scene, &repo, &rebased, SOURCE);
}

#[test]
fn a_remote_operator_revises_and_rebases() {
    let scene = scene();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let connect = invite(&scene, "worker");
    let _worker = scene.start(&["worker", "--root", "far", "--connect", &connect]);
    let operator = invite(&scene, "operator");
    let remote = |args: &[&str]| {
        let words = [&["ctl", "--connect", &operator], args].concat();
        scene.call(&words).exits(0)
    };
    let finish = |args: &[&str]| {
        let job = remote(args);
        scene.reaches(&job, "done");
        remote(&["fetch", &job]);
        scene.show(&job)
    };
    let repo = scene.repo(&shop::FILES);
    scene.model.script([right(), write("note.txt", "a\n")]);
    let first = finish(&["submit", &scene.spec(on(&repo))]);
    let second = finish(&["revise", field(&first, "job_id"), "More."]);
    assert_eq!(second["branch"], first["branch"]);
    commit_file(&scene, &repo, "other.txt", "a\n");
    let rebased = finish(&["rebase", field(&first, "job_id")]);
    assert_is_one_commit_on_main(&scene, &repo, &rebased, &format!("note.txt\n{SOURCE}"));
}

#[test]
fn setup_on_a_models_work_is_as_confined_as_the_checks() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let mark = scene.path("mark");
    let code = "import sys\ntry: open(sys.argv[1], 'w')\nexcept OSError: pass";
    let setup = json!([["python", "-c", code, mark]]);
    let spec =
        |check| scene.spec(json!({"repo": {"path": repo, "setup": setup}, "checks": [check]}));
    let first = follow(&scene, &["submit", &spec(shop::file_check())]);
    std::fs::remove_file(&mark).unwrap();
    scene.model.script([write("note.txt", "a\n")]);
    let later = spec(json!({"type": "file_exists", "path": "note.txt"}));
    let second = follow(
        &scene,
        &["submit", &later, "--after", field(&first, "job_id")],
    );
    assert_eq!(second["outcome"], "PASSED");
    assert_eq!(mark.exists(), field(&second, "confinement") == "none");
}
