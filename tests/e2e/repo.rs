//! Repo mode, on repositories as they really are.

mod afterwards;
mod attributes;
#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod gitea;
mod github;
mod goals;
mod init;
mod mcp;
mod publishing;
mod sequels;
#[cfg(unix)]
mod stacks;

use std::fs;

use agentloop_tests::model::{calls, text, write};
use agentloop_tests::shop::{BUGGY, SOURCE, right};
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::{assert_says, scene};

fn on(repo: &str) -> Value {
    json!({"repo": {"path": repo}, "checks": [shop::file_check()]})
}

#[track_caller]
fn assert_delivers_only_the_fix(scene: &Scene, repo: &str, keys: Value) -> Value {
    let summary = scene.expect("PASSED", keys);
    let branch = summary["branch"].as_str().unwrap();
    assert_eq!(
        scene.git(repo, &format!("diff --name-only HEAD {branch}")),
        SOURCE
    );
    assert_eq!(
        scene.git(repo, &format!("rev-parse {branch} {branch}^")),
        format!(
            "{}\n{}",
            summary["commit"].as_str().unwrap(),
            scene.git(repo, "rev-parse HEAD")
        )
    );
    summary
}

#[test]
fn the_repository_gains_one_branch_and_nothing_else() {
    let scene = scene();
    let repo = scene.repo(&shop::files_with(&[
        (".env", "KEY=hush-hush"),
        ("ใบ เสร็จ.txt", "เก่า\r\n"),
        ("old.txt", "x\n"),
    ]));
    scene.git(&repo, "config user.name ทีมงาน");
    scene.git(&repo, "config user.email team@example.invalid");
    scene.write(&format!("{repo}/draft.txt"), "hush-hush");
    let index = fs::read(scene.path(&format!("{repo}/.git/index"))).unwrap();
    scene.model.script([right()
        + write("ใบ เสร็จ.txt", "ใหม่\n")
        + write("new/a.txt", "a\n")
        + text("<delete path=\"old.txt\"/>")]);
    let submitted = scene.ctl(&["submit", &scene.spec(on(&repo))]);
    assert!(
        submitted.stderr.contains("uncommitted work: draft.txt"),
        "{submitted:?}"
    );
    assert!(
        submitted.stderr.contains("stay at home: .env"),
        "{submitted:?}"
    );
    let job = submitted.exits(0);
    scene.drain(&[]);
    assert!(!scene.model.saw("hush-hush"));
    assert_eq!(
        fs::read(scene.path(&format!("{repo}/.git/index"))).unwrap(),
        index
    );
    assert_eq!(scene.read(&format!("{repo}/{SOURCE}")), BUGGY);
    assert_eq!(
        scene.git(&repo, "for-each-ref --format=%(refname)"),
        format!("refs/heads/agentloop/{job}\nrefs/heads/main")
    );
    assert_eq!(
        scene.git(&repo, &format!("log -1 --format=%an:%s agentloop/{job}")),
        "ทีมงาน:total must multiply."
    );
    scene.write("patch", scene.ctl(&["diff", &job, "--full"]).stdout);
    scene.git(&repo, "apply --index ../patch");
    assert_eq!(
        scene.git(&repo, "write-tree"),
        scene.git(&repo, &format!("rev-parse agentloop/{job}:"))
    );
    assert_eq!(scene.read(&format!("{repo}/ใบ เสร็จ.txt")), "ใหม่\r\n");
    scene.git(&repo, "fsck --strict");
}

#[cfg(unix)]
#[test]
fn unusual_kinds_of_repository_work() {
    let scene = scene();
    let origin = scene.repo(&shop::files_with(&[
        ("docs/a.txt", "a\n"),
        (".gitattributes", "*.py text eol=crlf\n"),
    ]));
    scene.git(&origin, "commit -q --allow-empty -m second");
    scene.git(&origin, "config uploadpack.allowFilter true");
    std::os::unix::fs::symlink(scene.path(&origin), scene.path("origin")).unwrap();
    let clone = |name: &str, options: &[&str]| {
        Scene::output(
            scene
                .tool("git")
                .args(["clone", "-q"])
                .args(options)
                .arg(format!("file://{}", scene.path(&origin).display()))
                .arg(name),
        )
        .exits(0);
    };
    clone("shallow", &["--depth=1"]);
    clone("bare", &["--bare"]);
    clone("sparse", &["--config=core.autocrlf=true"]);
    scene.git("sparse", "sparse-checkout set --sparse-index docs");
    scene.git(&origin, "worktree add -q ../linked");
    scene.git("", "clone -q --shared origin shared");
    let sha256 = scene.folder(&shop::FILES);
    scene.git(&sha256, "init -q --object-format=sha256");
    scene.commit(&sha256);
    for repo in ["shallow", "bare", "sparse", "linked", "shared", &sha256] {
        assert_delivers_only_the_fix(&scene, repo, on(repo));
    }
    clone("partial", &["--filter=blob:none", "--sparse"]);
    scene
        .call(&["run", &scene.spec(on("partial"))])
        .fails_saying(2, "git fetch --refetch --no-filter");
    scene.git("partial", "fetch -q --refetch --no-filter");
    assert_delivers_only_the_fix(&scene, "partial", on("partial"));
}

#[test]
fn what_cannot_work_is_refused_with_its_fix() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let empty = scene.folder(&[]);
    scene.git(&empty, "init -q");
    for (keys, says) in [
        (json!({"path": scene.folder(&[])}), "git init"),
        (json!({"path": format!("{repo}/shop")}), "not its top"),
        (json!({"path": empty}), "first commit"),
        (
            json!({"path": repo, "base_ref": "nothing"}),
            "names no commit",
        ),
    ] {
        scene
            .ctl(&["submit", &scene.spec(json!({"repo": keys}))])
            .fails_saying(2, says);
    }
    scene.git(&repo, "branch agentloop");
    scene
        .ctl(&["submit", &scene.spec(on(&repo))])
        .fails_saying(2, "git branch -m");
    assert_eq!(scene.jobs().len(), 0);
}

#[cfg(unix)]
#[test]
fn submodules_and_lfs_files_come_along_read_only() {
    let scene = scene();
    let hash = "ab".repeat(32);
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 5\n");
    let library = scene.repo(&[("lib.txt", "pinned\n")]);
    let repo = scene.repo(&shop::files_with(&[
        (".gitattributes", "*.bin filter=lfs\n"),
        ("data.bin", &pointer),
    ]));
    scene.git(
        &repo,
        &format!("submodule add -q --name named ../{library} vendor/lib"),
    );
    scene.commit(&repo);
    scene.write(&format!("{repo}/vendor/lib/lib.txt"), "moved on\n");
    scene.commit(&format!("{repo}/vendor/lib"));
    scene
        .call(&["run", &scene.spec(on(&repo))])
        .fails_saying(2, "git lfs fetch");
    scene.write(&format!("{repo}/.git/lfs/objects/ab/ab/{hash}"), "large");
    scene.model.script([
        right() + write("vendor/lib/lib.txt", "x\n"),
        right() + write("data.bin", "x\n"),
        right(),
    ]);
    assert_eq!(
        assert_delivers_only_the_fix(&scene, &repo, on(&repo))["rounds"],
        3
    );
    assert_eq!(scene.read("box/workspace/vendor/lib/lib.txt"), "pinned\n");
    assert_eq!(scene.read("box/workspace/data.bin"), "large");
    scene.git("", &format!("clone -q {repo} fresh"));
    scene.write(&format!("fresh/.git/lfs/objects/ab/ab/{hash}"), "large");
    scene
        .call(&["run", &scene.spec(on("fresh"))])
        .fails_saying(2, "git submodule update --init");
}

#[cfg(unix)]
#[test]
fn modes_links_and_read_only_git_commands_work() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use crate::assert_says;

    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let outside = scene.folder(&[("keep.txt", "hush-hush")]);
    fs::set_permissions(
        scene.path(&format!("{repo}/{SOURCE}")),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    symlink(scene.path(&outside), scene.path(&format!("{repo}/link"))).unwrap();
    scene.write(
        &format!("{repo}/large.bin"),
        (0..6_000_000u32)
            .map(|number| (number % 251) as u8)
            .collect::<Vec<_>>(),
    );
    scene.commit(&repo);
    scene.model.script([
        text("<read path=\"link/keep.txt\"/>\n<search pattern=\"hush\"/>"),
        write("link/keep.txt", "x\n"),
        right(),
    ]);
    let git = json!({
        "type": "command",
        "argv": ["sh", "-c", "git status --short; git log --format=%s; git diff --stat"],
        "expect_output": "(?s)\\A M shop/price.py\nThe job's base\n.*1 file changed",
    });
    let job = scene.submit(json!({"repo": {"path": repo}, "checks": [git]}));
    scene.drain(&[]);
    assert_says(
        scene.git(
            &repo,
            &format!(
                "ls-tree {} {SOURCE}",
                scene.reaches(&job, "done")["branch"].as_str().unwrap()
            ),
        ),
        "100755",
    );
    scene.ctl(&["discard", &job, "--yes"]).exits(0);
    assert_eq!(scene.read(&format!("{outside}/keep.txt")), "hush-hush");
    assert!(!scene.model.saw("hush-hush"));
}

#[test]
fn exposed_secrets_reach_commands_but_not_the_model() {
    let scene = scene();
    let repo = scene.repo(&shop::files_with(&[
        (".env.test", "DB=hush-hush\n"),
        (".env", "other"),
    ]));
    let check = shop::python(
        "import os, shop.price
assert not os.path.exists('.env')
secret = open('.env.test').read()
open('copy.txt', 'w').write(secret)
print(secret[3:])
assert shop.price.total(2, 3) == 6",
    );
    scene.model.script([
        text("<read path=\".env.test\"/>\n<read path=\"copy.txt\"/>"),
        right(),
    ]);
    assert_delivers_only_the_fix(
        &scene,
        &repo,
        json!({"repo": {"path": repo, "expose_to_checks": [".env.test"]}, "checks": [check]}),
    );
    assert!(scene.model.saw("[secret]"));
    assert!(!scene.model.saw("hush-hush"));
}

#[test]
fn the_summary_is_the_description_and_the_commits_body() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    scene.model.script([calls([shop::fix(), shop::finish()])]);
    let summary = scene.expect("PASSED", json!({"repo": {"path": repo}}));
    assert_eq!(summary["llm_calls"], 1);
    assert_eq!(summary["description"], shop::SUMMARY);
    let branch = summary["branch"].as_str().unwrap();
    let message = scene.git(&repo, &format!("log -1 --format=%B {branch}"));
    assert_says(message, &format!("The model's summary: {}", shop::SUMMARY));
}
