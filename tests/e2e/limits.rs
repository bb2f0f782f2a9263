//! A command that takes too much dies alone, and the model hears why. Each one here would also end
//! by itself, soon after the limit.

use agentloop_tests::model::{calls, write};
use agentloop_tests::shop::{BUGGY, SOURCE, right};
use agentloop_tests::{Scene, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// It takes 400 MB, a little at a time.
const HOARD: &str = "hoard = [b'x' * (20 << 20) for _ in range(20) if not time.sleep(0.02)]";

/// The default, the other mechanism of Linux, and none.
fn at_each_level(test: impl Fn(Scene)) {
    test(scene());
    let test_with = |isolation| {
        let mut scene = scene();
        scene.set_option("ISOLATION", isolation);
        test(scene);
    };
    test_with("process");
    #[cfg(target_os = "linux")]
    if agentloop_tests::namespaces::has_landlock() {
        test_with("landlock");
    }
}

/// The first reply's code does this when it is imported, and the second reply is right.
#[track_caller]
fn assert_is_stopped(scene: &Scene, deed: &str, why: &str) {
    let code = format!(
        "import os, subprocess, sys, time\n{deed}\ntime.sleep(20)\nprint('still', 'here')\n{BUGGY}"
    );
    scene.model.script([write(SOURCE, &code), right()]);
    assert_eq!(scene.expect("PASSED", json!({}))["rounds"], 2);
    assert_says(scene.model.prompt(1), why);
    assert!(!scene.model.saw("still here"));
}

#[test]
fn memory_is_counted_for_all_of_a_commands_processes_together() {
    at_each_level(|mut scene| {
        scene.set_option("MEMORY_LIMIT", "200");
        let children = "for _ in range(4): subprocess.Popen([sys.executable, '-c', \
                        'import time; hoard = b\"x\" * (70 << 20); time.sleep(20)'])";
        assert_is_stopped(&scene, children, "using more than 200 MB of memory");
    });
}

#[test]
#[ignore = "needs sandbox-runtime"]
fn memory_is_limited_in_srt() {
    let mut scene = scene();
    scene.set_option("ISOLATION", "srt");
    scene.set_option("MEMORY_LIMIT", "200");
    assert_is_stopped(&scene, HOARD, "using more than 200 MB of memory");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_that_is_shared_or_only_reserved_is_not_counted_again() {
    let mut scene = scene();
    scene.set_option("MEMORY_LIMIT", "200");
    let forks = shop::python(
        "import mmap, os, time
reserved = mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE, prot=0)
shared = b'x' * (100 << 20)
os.fork(), os.fork()
time.sleep(0.6)",
    );
    scene.expect("PASSED", json!({"checks": [forks, shop::file_check()]}));
}

#[cfg(target_os = "linux")]
#[test]
fn a_private_temporary_folder_counts_as_memory() {
    if !agentloop_tests::namespaces::are_allowed() {
        return;
    }
    let mut scene = scene();
    scene.set_option("MEMORY_LIMIT", "100");
    let deed = "f = open('/tmp/x', 'wb', 0)\nfor _ in range(150): f.write(bytes(1 << 20))";
    assert_is_stopped(&scene, deed, "100 MB of memory");
}

#[test]
fn processes_are_counted() {
    at_each_level(|mut scene| {
        scene.set_option("PROCESS_LIMIT", "4");
        let deed = "for _ in range(6): \
                    subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(20)'])";
        assert_is_stopped(&scene, deed, "having more than 4 processes");
    });
}

#[test]
fn a_person_hears_which_limit_setup_or_the_base_needs_raised() {
    let mut scene = scene();
    scene.set_option("MEMORY_LIMIT", "200");
    let code = format!("import time\n{HOARD}\ntime.sleep(20)");
    let summary = scene.expect("SETUP_FAILED", json!({"setup": [["python", "-c", code]]}));
    assert_says(summary["message"].clone(), "--memory-limit");
    let spec = scene.spec(json!({"checks": [shop::python(&code)]}));
    assert_says(scene.call(&["validate", &spec]).stderr, "--memory-limit");
}

#[test]
fn what_a_command_wrote_past_the_disk_limit_is_not_kept() {
    let mut scene = scene();
    scene.set_option("DISK_LIMIT", "5");
    // Others on this disk may free as much as it takes, so it does not stop just past the limit.
    let script = "import time\nf = open('data.txt', 'w')\n\
                  for _ in range(300): f.write('x' * (1 << 20)); time.sleep(0.02)\n";
    let seed = scene.folder(&shop::files_with(&[("fill.py", script)]));
    if cfg!(unix) {
        let fill = calls([("run", json!({"command": "python fill.py"}))]);
        scene.model.script([fill, right()]);
        let summary = scene.expect("PASSED", json!({"seed_dir": seed, "shell": true}));
        assert_says(
            scene.model.prompt(1),
            "writing more than 5 MB to disk; all of its changes",
        );
        assert_eq!(summary["files_changed"], json!([SOURCE]));
    }
    assert_is_stopped(&scene, script, "writing more than 5 MB to disk");
}

#[cfg(target_os = "linux")]
mod on_a_small_disk {
    use agentloop_tests::model::computed;
    use agentloop_tests::{namespaces, until_true};

    use super::*;

    /// The root is a disk of its own.
    fn small_root(scene: &Scene, options: &str) {
        let root = scene.path("root");
        let root = root.display();
        namespaces::shell(&format!(
            "mkdir '{root}'; mount -t tmpfs -o {options} x '{root}'"
        ));
    }

    fn free_mb(root: &std::path::Path) -> u64 {
        let mut df = std::process::Command::new("df");
        let printed = Scene::output(df.args(["-m", "--output=avail"]).arg(root)).exits(0);
        printed.lines().last().unwrap().trim().parse().unwrap()
    }

    #[test]
    fn a_check_that_writes_without_end_leaves_room_for_the_queue() {
        if !namespaces::entered() {
            return;
        }
        let scene = scene();
        small_root(&scene, "size=80m,nr_inodes=4000");
        for (deed, why) in [
            (
                "f = open('log', 'wb', 0)\nwhile True: f.write(bytes(1 << 20))",
                "MB to disk",
            ),
            (
                "for n in range(99): os.posix_fallocate(os.open(str(n), 65), 0, 1 << 20); time.sleep(0.005)",
                "MB to disk",
            ),
            (
                "for n in range(9999): open(f'{n}.txt', 'w'); time.sleep(0.0002)",
                " files",
            ),
        ] {
            let root = scene.path("root");
            scene.model.script([
                write(SOURCE, &format!("import os, time\n{deed}\n{BUGGY}")),
                computed(move |_| {
                    // The room is back while the model thinks.
                    if free_mb(&root) > 60 {
                        right()
                    } else {
                        shop::wrong(1)
                    }
                }),
            ]);
            let job = scene.submit(json!({}));
            scene.drain(&[]);
            assert_eq!(scene.show(&job)["outcome"], "PASSED", "{deed}");
            assert_says(scene.model.prompt(1), why);
        }
    }

    #[test]
    fn a_check_is_not_blamed_for_what_another_wrote_meanwhile() {
        if !namespaces::entered() {
            return;
        }
        let scene = scene();
        small_root(&scene, "size=200m");
        let waits = shop::python(
            "import os, time
open('own', 'wb').write(bytes(3 << 20))
while os.statvfs('.').f_bavail * 4096 > 45 << 20: time.sleep(0.01)
time.sleep(0.3)",
        );
        let job = scene.submit(json!({"checks": [waits, shop::file_check()]}));
        let _worker = scene.serve(&[]);
        let own = scene.path(&format!("root/sandboxes/{job}/workspace/own"));
        until_true("the check to start", || own.exists());
        scene.write("root/of-another", vec![0; 160 << 20]);
        scene.reaches(&job, "done");
        assert!(!scene.ctl(&["logs", &job]).stdout.contains("stopped for"));
    }
}
