//! What stays on the disk, and what the service frees by itself.

use std::fs;
use std::path::Path;

use agentloop_tests::model::text;
use agentloop_tests::shop::{self, right};
use agentloop_tests::{Scene, until_true};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// Calls `look` for each file. Files may come and go meanwhile.
fn walk(folder: &Path, look: &mut dyn FnMut(&Path)) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&entry.path(), look);
        } else {
            look(&entry.path());
        }
    }
}

/// Whether a pack or a workspace in the folder holds the text. Packs are not compressed.
fn is_kept(scene: &Scene, folder: &str, text: &str) -> bool {
    let mut is_found = false;
    walk(&scene.path(folder), &mut |file| {
        let in_workspace = file.iter().any(|part| part == "workspace");
        if in_workspace || file.extension().is_some_and(|ending| ending == "pack") {
            let content = fs::read(file).unwrap_or_default();
            is_found |= String::from_utf8_lossy(&content).contains(text);
        }
    });
    is_found
}

fn on(seed: &str) -> Value {
    json!({"seed_dir": seed, "checks": [shop::file_check()], "expose_to_checks": [".env"]})
}

#[test]
fn what_setup_and_checks_made_leaves_when_a_job_ends() {
    let scene = scene();
    let make =
        "import os; os.makedirs('shop/made/deep'); open('shop/made/deep/a', 'w').write('MADE')";
    let seed = scene.folder(&shop::files_with(&[(".env", "KEY=hush-4471\n")]));
    for (setup, status) in [(make.into(), "done"), (format!("{make}; 1/0"), "failed")] {
        let mut keys = on(&seed);
        keys["setup"] = json!([["python", "-c", setup]]);
        let job = scene.submit(keys);
        scene.drain(&[]);
        scene.reaches(&job, status);
        let folder = format!("root/sandboxes/{job}");
        let mut left = Vec::new();
        for part in ["workspace", ".scratch"] {
            walk(&scene.path(&format!("{folder}/{part}")), &mut |file| {
                left.push(file.file_name().unwrap().to_owned());
            });
        }
        left.sort();
        assert_eq!(left, ["price.py", "test_price.py"]);
    }
}

#[test]
fn frozen_files_go_with_their_last_job_and_verbs_read_them_again() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[
        ("notes", "both-3318"),
        ("old", "first-7790"),
    ]));
    let first = scene.submit(on(&seed));
    scene.write(&format!("{seed}/old"), "second-2264");
    let second = scene.submit(on(&seed));
    let _service = scene.serve(&[]);
    scene.reaches(&second, "done");

    scene.ctl(&["discard", &first, "--yes"]).exits(0);
    until_true("a merge", || !is_kept(&scene, "root", "first-7790"));
    scene.ctl(&["diff", &second]).exits(0);
    scene.ctl(&["discard", &second, "--yes"]).exits(0);
    until_true("the store to go", || !is_kept(&scene, "root", "both-3318"));

    scene
        .ctl(&["diff", &first])
        .fails_saying(1, "have changed since");
    assert_says(
        scene.ctl(&["diff", &second, "--full"]).exits(0),
        "price * count",
    );
    scene.ctl(&["fetch", &second, "--to", "out"]).exits(0);
    assert_eq!(scene.read("out/old"), "second-2264");
    scene.reaches(&scene.ctl(&["retry", &first]).exits(0), "done");
}

/// Keeps a folder from being moved, as Explorer or a scanner does.
#[cfg(windows)]
fn hold(folder: &Path) -> fs::File {
    use std::os::windows::fs::OpenOptionsExt;

    const SHARE_ALL_BUT_DELETE: u32 = 0x3;
    const OPEN_A_FOLDER: u32 = 0x0200_0000;
    fs::File::options()
        .read(true)
        .share_mode(SHARE_ALL_BUT_DELETE)
        .custom_flags(OPEN_A_FOLDER)
        .open(folder)
        .unwrap()
}

#[cfg(windows)]
#[test]
fn freeing_waits_for_a_program_that_holds_a_folder() {
    let mut scene = scene();
    let seed = scene.folder(&shop::files_with(&[("old", "first-7790")]));
    let first = scene.submit(on(&seed));
    scene.write(&format!("{seed}/old"), "second-2264");
    let second = scene.submit(on(&seed));
    let log = "agentloop_disk=debug";
    scene.env.insert("RUST_LOG".into(), log.into());
    let service = scene.serve(&[]);
    scene.reaches(&first, "done");
    scene.reaches(&second, "done");
    let is_waiting_for = |folder: &Path| {
        // The service may spell the way to the scene differently.
        let name = format!("{:?}", folder.strip_prefix(scene.path("root")).unwrap());
        service.stderr().contains(name.trim_start_matches('"'))
    };
    let key = &agentloop_disk::names_in(&scene.path("root/state/objects"))[0];
    let store = scene.path(&format!("root/state/objects/{key}"));
    let packs = store.join("pack");
    let copy = scene.path(&format!("root/state/cache/{key}"));

    let (held_packs, held_copy) = (hold(&packs), hold(&copy));
    scene.ctl(&["discard", &first, "--yes"]).exits(0);
    until_true("the merge to wait", || is_waiting_for(&packs));
    drop(held_packs);
    // Each `prune` is one more turn, in case this test has been slower than the service's patience.
    scene.ctl(&["prune"]).exits(0);
    until_true("the worker to wait", || is_waiting_for(&copy));
    drop(held_copy);
    assert!(!is_kept(&scene, "root/state/objects", "first-7790"));
    scene.ctl(&["diff", &second]).exits(0);

    let held_store = hold(&store);
    let discard = scene.start(&["ctl", "--root", "root", "discard", &second, "--yes"]);
    until_true("the removal to wait", || is_waiting_for(&store));
    drop(held_store);
    discard.finish();
    scene.ctl(&["prune"]).exits(0);
    until_true("all to go", || !is_kept(&scene, "root", "second-2264"));
}

#[test]
fn exposed_files_go_at_prune_and_come_back_for_a_resume() {
    let scene = scene();
    scene
        .model
        .script([text("<give_up>No.</give_up>"), right()]);
    let seed = scene.folder(&shop::files_with(&[(".env", "KEY=hush-4471\n")]));
    let mut keys = on(&seed);
    keys["checks"] = json!([shop::file_check(), shop::python("open('.env')")]);
    let job = scene.submit(keys);
    scene.drain(&[]);
    assert!(is_kept(&scene, "root", "hush-4471"));
    scene.ctl(&["prune", "--older-than", "0"]).exits(0);
    assert!(!is_kept(&scene, "root", "hush-4471"));

    fs::remove_file(scene.path(&format!("{seed}/.env"))).unwrap();
    scene
        .ctl(&["resume", &job])
        .fails_saying(1, "exposed files are gone");
    scene.write(&format!("{seed}/.env"), "KEY=rotated-9035\n");
    scene.write(&format!("{seed}/{}", shop::SOURCE), "changed since");
    scene.ctl(&["resume", &job]).exits(0);
    scene.drain(&[]);
    scene.reaches(&job, "done");
}

#[cfg(unix)]
#[test]
fn a_branch_is_not_called_discarded_while_its_repository_is_away() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    let job = scene.submit(json!({"repo": {"path": repo}, "checks": [shop::file_check()]}));
    scene.drain(&[]);
    fs::rename(scene.path(&repo), scene.path("away")).unwrap();
    scene
        .ctl(&["discard", &job, "--yes"])
        .fails_saying(1, "is not there");
    assert_eq!(scene.show(&job)["branch"], format!("agentloop/{job}"));
    scene
        .ctl(&["discard", &job, "--yes", "--leave-branch"])
        .exits(0);

    // The base is gone by now, and the commit gives it back whatever the checkout holds.
    fs::rename(scene.path("away"), scene.path(&repo)).unwrap();
    scene.write(&format!("{repo}/later"), "");
    scene.commit(&repo);
    assert_says(
        scene.ctl(&["diff", &job, "--full"]).exits(0),
        "price * count",
    );
}

#[test]
fn many_packs_become_one_and_old_history_goes_but_results_stay() {
    let scene = scene();
    let seed = scene.folder(&shop::FILES);
    let mut jobs = Vec::new();
    let mut service = scene.serve(&[]);
    for number in 0..33 {
        scene.write(&format!("{seed}/version"), number.to_string());
        jobs.push(scene.submit(on(&seed)));
    }
    let shown = scene.reaches(&jobs[0], "done");
    scene.reaches(&jobs[32], "done");
    scene.ctl(&["prune", "--older-than", "0"]).exits(0);
    service.kill();

    scene.write("root/agentloop.toml", "keep_days = 0");
    let _service = scene.serve(&[]);
    let records = scene.path(&format!("root/sandboxes/{}", jobs[0]));
    until_true("the records to go", || !records.exists());
    until_true("the log to go", || {
        scene.ctl(&["logs", &jobs[0]]).exits(0).lines().count() == 1
    });
    until_true("one pack", || {
        let mut files = 0;
        walk(&scene.path("root/state/objects"), &mut |_| files += 1);
        files == 2
    });
    assert_eq!(scene.show(&jobs[0]), shown);
    scene.ctl(&["fetch", &jobs[7], "--to", "out"]).exits(0);
    assert_eq!(scene.read("out/version"), "7");
    assert_eq!(scene.read(&format!("out/{}", shop::SOURCE)), shop::FIXED);
}

/// With `LONG=1`, 1,000 jobs whose setup makes 100 MB each.
#[test]
fn the_root_stays_small_however_much_setup_makes() {
    use agentloop_tests::scaled;

    let (jobs, megabytes) = (scaled(6, 1000), scaled(5, 100));
    let scene = scene();
    let make = format!("open('packages', 'wb').write(b'x' * {megabytes} * 10**6)");
    let spec =
        scene.spec(json!({"setup": [["python", "-c", make]], "checks": [shop::file_check()]}));
    let submit: Vec<&str> = ["submit"].into_iter().chain(vec![&*spec; jobs]).collect();
    scene.ctl(&submit).exits(0);
    scene.drain(&["--slots", "2", "--daily-cap", "100000"]);
    assert_eq!(scene.ctl(&["status"]).json()["jobs"]["done"], jobs);
    let mut bytes = 0;
    walk(&scene.path("root"), &mut |file| {
        bytes += file.metadata().unwrap().len()
    });
    println!(
        "measured: the root holds {} MB after {jobs} jobs",
        bytes / 1_000_000
    );
    assert!(bytes < megabytes as u64 * 2_000_000);
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_that_is_too_large_for_the_disk_needs_a_person_and_the_others_pass() {
    use agentloop_tests::namespaces;

    if !namespaces::entered() {
        return;
    }
    let scene = scene();
    let folder = scene.path("root/sandboxes");
    let folder = folder.display();
    let large = scene.folder(&shop::FILES);
    for number in 0..400 {
        scene.write(&format!("{large}/data/{number}"), "");
    }
    let large = scene.submit(on(&large));
    // Together, the workspaces that these leave are too much as well.
    let small: Vec<_> = (0..30)
        .map(|_| scene.submit(crate::queue::quick()))
        .collect();
    namespaces::shell(&format!(
        "mkdir '{folder}'; mount -t tmpfs -o size=32m,nr_inodes=300 tmpfs '{folder}'"
    ));
    scene.drain(&[]);
    for job in &small {
        scene.reaches(job, "done");
    }
    let shown = scene.reaches(&large, "needs_human");
    assert_says(shown["message"].clone(), "disk is full");
    namespaces::shell(&format!("umount '{folder}'"));
}
