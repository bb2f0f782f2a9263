//! `.gitattributes`, held against what the real git program makes of the delivered branch.

use std::fs;

use agentloop_tests::model::{edit, text, write};
use agentloop_tests::shop::right;
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// Commits the attributes last, so that the files are stored as they are given.
fn repo_with(scene: &Scene, attributes: &str, files: &[(&str, &str)]) -> String {
    let repo = scene.repo(&shop::files_with(files));
    scene.write(&format!("{repo}/.gitattributes"), attributes);
    scene.git(&repo, "add .gitattributes");
    scene.git(&repo, "commit -q -m attributes");
    repo
}

fn on(repo: &str) -> Value {
    json!({"repo": {"path": repo}})
}

/// Returns the diff's lines added and removed, by file.
#[track_caller]
fn assert_workspace_is_like_a_clone(scene: &Scene, repo: &str, summary: &Value) -> String {
    let branch = summary["branch"].as_str().unwrap();
    let clone = scene.fresh_name("clone");
    scene.git("", &format!("clone -q -b {branch} {repo} {clone}"));
    for file in scene.git(&clone, "ls-files").lines() {
        let read = |top: &str| fs::read(scene.path(&format!("{top}/{file}"))).unwrap();
        assert_eq!(read("box/workspace"), read(&clone), "{file}");
    }
    // Without an index, git compares contents and not times.
    fs::remove_file(scene.path(&format!("{clone}/.git/index"))).unwrap();
    scene.git(&clone, "read-tree HEAD");
    assert_eq!(scene.git(&clone, "status --porcelain"), "");
    scene.git(&clone, "diff --numstat HEAD^").replace('\t', " ")
}

#[test]
fn a_check_that_fails_in_a_checkout_fails_here() {
    let scene = scene();
    let repo = repo_with(&scene, "*.txt eol=crlf\n", &[]);
    scene
        .model
        .script([write("new.txt", "a\n"), text("<give_up>No.</give_up>")]);
    let check = shop::python("assert open('new.txt', 'rb').read() == b'a\\n'");
    scene.expect(
        "GAVE_UP",
        json!({"repo": {"path": repo}, "checks": [check]}),
    );
}

#[test]
fn checks_see_a_checkout_and_the_commit_holds_only_the_change() {
    let scene = scene();
    let attributes = "* text=auto\n*.bat eol=crlf\n*.c ident\n\
        *.ps1 working-tree-encoding=UTF-16LE-BOM eol=crlf\n";
    let files = [
        ("edited.bat", "one\ntwo\n"),
        ("kept.bat", "one\n"),
        ("dos.txt", "one\r\ntwo\r\n"),
        ("ทัก.ps1", "สวัสดี\ntwo\n"),
        ("a.c", "// $Id$\ntwo\n"),
    ];
    let repo = repo_with(&scene, attributes, &files);
    let mut reply = right() + write("new.ps1", "ใหม่\n");
    for file in ["edited.bat", "dos.txt", "ทัก.ps1", "a.c"] {
        reply = reply + edit(file, "two", "2");
    }
    scene.model.script([reply]);
    let generate = "open('made.bat', 'wb').write(b'a\\nb\\r\\n'); \
        open('made.ps1', 'w', encoding='utf-16').write('a\\n')";
    let summary = scene.expect(
        "PASSED",
        json!({"repo": {"path": repo, "fix": [["python", "-c", generate]]}}),
    );
    assert_eq!(
        assert_workspace_is_like_a_clone(&scene, &repo, &summary),
        "1 1 a.c\n1 1 dos.txt\n1 1 edited.bat\n2 0 made.bat\n1 0 made.ps1\n1 0 new.ps1\n\
         1 1 shop/price.py\n1 1 ทัก.ps1"
    );
}

#[test]
fn a_job_may_change_the_attributes_of_files_that_it_may_change() {
    let scene = scene();
    let files = [("run.sh", "one\r\n"), ("run.bat", "one\n")];
    let repo = repo_with(&scene, "*.png binary\n", &files);
    scene.model.script([
        right() + write("tests/.gitattributes", "*.py eol=crlf\n"),
        right() + write(".gitattributes", "*.sh eol=lf\n*.bat eol=crlf\n"),
    ]);
    let job = scene.submit(on(&repo));
    scene.drain(&[]);
    assert!(
        scene
            .model
            .saw("would change the bytes of tests/test_price.py")
    );
    scene.write("patch", scene.ctl(&["diff", &job, "--full"]).stdout);
    scene.git(&repo, "apply --cached ../patch");
    let delivered = scene.git(&repo, &format!("rev-parse agentloop/{job}:"));
    assert_eq!(scene.git(&repo, "write-tree"), delivered);

    let summary = scene.expect("PASSED", on(&repo));
    assert_eq!(
        assert_workspace_is_like_a_clone(&scene, &repo, &summary),
        "2 1 .gitattributes\n1 1 run.sh\n1 1 shop/price.py"
    );
}

#[test]
fn files_under_a_filter_are_read_only_and_so_are_the_filters() {
    let scene = scene();
    let files = [("private/old.txt", "x\n"), ("notes.ipynb", "{}\n")];
    let repo = repo_with(
        &scene,
        "private/** filter=crypt\n*.bin filter=lfs\n",
        &files,
    );
    scene.write(
        &format!("{repo}/.git/info/attributes"),
        "*.ipynb filter=strip\n",
    );
    scene.model.script([
        right() + write("private/old.txt", "y\n"),
        right() + write("private/new.txt", "y\n"),
        right() + write("new.bin", "y\n"),
        right() + write("private/.gitattributes", "* -filter\n"),
        right() + write(".gitattributes", "*.bin filter=lfs\n"),
        right() + write("notes.ipynb", "{\"cells\": []}\n"),
        right(),
    ]);
    let keys = json!({"repo": {"path": repo}, "stop": {"max_stalled_rounds": 10}});
    let summary = scene.expect("PASSED", keys);
    assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
    assert!(scene.model.saw("under filter=crypt"));

    scene
        .model
        .script([right() + write("new.ipynb", "{\"cells\": []}\n")]);
    let job = scene.submit(on(&repo));
    scene.drain(&[]);
    assert_says(
        scene.ctl(&["fetch", &job]).stderr,
        "under filter=strip in this clone",
    );
}

#[test]
fn a_seed_folder_is_taken_as_it_is() {
    let scene = scene();
    let attributes = (".gitattributes", "* eol=crlf filter=crypt\n");
    let seed = scene.folder(&shop::files_with(&[attributes]));
    scene.expect("PASSED", json!({"seed_dir": seed}));
    assert_eq!(scene.read("box/workspace/shop/price.py"), shop::FIXED);
}
