//! Bad jobs among good ones, providers that fail, and jobs that are stopped in the midst of things.

use agentloop_tests::model::{Gate, Reply, computed, http};
use agentloop_tests::shop::{self, right, right_after, wrong};
use agentloop_tests::{Scene, until_true};
use serde_json::{Value, json};

use crate::queue::quick;
use crate::{assert_says, scene};

fn at_once(status: u16) -> Reply {
    http(status, "some_error", "not now", &[("retry-after", "0")])
}

/// The kinds of the lines that the service has logged for a job.
fn kinds_logged(scene: &Scene, job: &str) -> Vec<String> {
    let log = scene.read("root/state/events.log");
    let events = log.lines().map(|line| line.parse::<Value>().unwrap());
    let own = events.filter(|event| event["job_id"] == job);
    own.map(|event| event["kind"].as_str().unwrap().into())
        .collect()
}

/// Marks that it has started, and then waits for ever.
const ENDLESS_SCRIPT: &str = "import time; open('started', 'w').close(); time.sleep(3600)";

fn wait_for_script(scene: &Scene, job: &str) {
    let mark = scene.path(&format!("root/sandboxes/{job}/workspace/started"));
    until_true("the script", || mark.exists());
}

#[test]
fn prompts_that_the_provider_refuses_go_behind_the_others_and_then_need_a_person() {
    let scene = scene();
    let statuses = [400, 403, 429, 500];
    scene.model.script([computed(move |prompt| {
        let named = statuses
            .iter()
            .find(|it| prompt.contains(&format!("odd {it}")));
        named.map_or_else(right, |status| at_once(*status))
    })]);
    let odd = statuses.map(|status| {
        scene.submit(json!({"goal": format!("odd {status}"), "checks": [shop::file_check()]}))
    });
    let good = scene.submit(quick());
    scene.drain(&[]);

    scene.reaches(&good, "done");
    let log = scene.read("root/state/events.log");
    let before_pass = log.split("PASSED").next().unwrap();
    assert_eq!(before_pass.matches("BROKE_OFF").count(), odd.len());
    assert!(!log.contains("WORKER_PAUSED"));
    for job in odd {
        let shown = scene.reaches(&job, "needs_human");
        assert_eq!(shown["outcome"], "CANNOT_RUN");
        assert_says(shown["message"].clone(), "not now");
        let kinds = kinds_logged(&scene, &job);
        assert_eq!(kinds.iter().filter(|kind| *kind == "STARTED").count(), 3);
    }
}

#[test]
fn a_provider_that_refuses_everything_counts_against_no_job() {
    let scene = scene();
    let job = scene.submit(quick());
    for (status, exit_code) in [(400, 3), (529, 0), (500, 0), (400, 3)] {
        scene.model.script([at_once(status)]);
        let done = scene.call(&["worker", "--root", "root", "--stop-when-idle"]);
        done.exits(exit_code);
    }
    scene.model.script([right()]);
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 1);
}

#[test]
fn run_sits_out_more_refusals_than_a_queue_would_and_the_wait_is_not_the_jobs() {
    let scene = scene();
    let mut replies = vec![at_once(529); 5];
    replies.extend([http(529, "overloaded_error", "busy", &[]), right()]);
    scene.model.script(replies);
    let keys = json!({"checks": [shop::file_check()], "stop": {"max_seconds": 7}});
    assert_eq!(scene.expect("PASSED", keys)["llm_calls"], 1);
}

#[test]
fn a_running_job_is_cancelled_in_its_check_and_keeps_its_edits() {
    let scene = scene();
    scene.model.script([wrong(1), right()]);
    let only_for_the_edit = format!(
        "assert '9001' in open('{}').read(); {}",
        shop::SOURCE,
        ENDLESS_SCRIPT
    );
    let job = scene.submit(json!({"checks": [shop::python(&only_for_the_edit)]}));
    let next = scene.submit(quick());
    let _service = scene.serve(&[]);
    wait_for_script(&scene, &job);

    scene
        .ctl(&["cancel", &job])
        .fails_saying(1, "cancel --force");
    assert_says(
        scene.ctl(&["cancel", &job, "--force"]).exits(0),
        "cancelled",
    );
    scene.reaches(&next, "done");
    assert_says(scene.ctl(&["diff", &job, "--full"]).exits(0), "9001");
}

#[test]
fn a_hold_reaches_a_job_that_is_in_setup_or_waits_for_the_provider() {
    let scene = scene();
    let gate = Gate::default();
    let busy = http(529, "overloaded_error", "busy", &[("retry-after", "60")]);
    scene
        .model
        .script([wrong(1), gate.holding(busy), right_after(1)]);
    let setup = [["python", "-c", ENDLESS_SCRIPT]];
    let in_setup = scene.submit(json!({"setup": setup, "checks": [shop::file_check()]}));
    let waiting = scene.submit(quick());
    let _service = scene.serve(&[]);

    wait_for_script(&scene, &in_setup);
    scene.ctl(&["hold", &in_setup]).exits(0);
    scene.reaches(&in_setup, "held");

    gate.wait_until_reached();
    scene.ctl(&["hold", &waiting]).exits(0);
    gate.open();
    scene.reaches(&waiting, "held");
    scene.ctl(&["resume", &waiting]).exits(0);
    assert_eq!(scene.reaches(&waiting, "done")["rounds"], 2);
}

#[test]
fn a_worker_that_cannot_write_blames_no_job_and_goes_on_once_it_can() {
    let scene = scene();
    let job = scene.submit(quick());
    scene.write("root/state/cache", "a file in the folder's place");
    let service = scene.serve(&[]);
    service.wait_until_it_says("taking no jobs for now");
    assert_eq!(scene.show(&job)["status"], "queued");
    std::fs::remove_file(scene.path("root/state/cache")).unwrap();
    scene.reaches(&job, "done");
    assert!(!kinds_logged(&scene, &job).contains(&"BROKE_OFF".into()));
}

#[cfg(unix)]
#[test]
fn a_spec_whose_files_cannot_be_read_holds_up_no_other_in_the_inbox() {
    let scene = scene();
    let spec = |seed: &str| {
        let keys = json!({"checks": [shop::file_check()], "seed_dir": scene.path(seed)});
        scene.read(&scene.spec(keys))
    };
    // Reading a pipe that nobody writes never ends.
    let stuck = scene.repo(&shop::FILES);
    let pipe = scene.path(&format!("{stuck}/.gitignore"));
    Scene::output(scene.tool("mkfifo").arg(pipe)).exits(0);
    scene.write("root/inbox/1.json", spec(&stuck));
    let mut broken: Value = spec(&scene.folder(&shop::FILES)).parse().unwrap();
    let hidden = scene.folder(&[("ok", "")]);
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff");
    std::fs::write(scene.path(&hidden).join(name), "").unwrap();
    broken["holdout"] = json!({"dir": scene.path(&hidden), "checks": [shop::unittest()]});
    scene.write("root/inbox/2.json", broken.to_string());
    scene.write("root/inbox/3.json", spec(&scene.folder(&shop::FILES)));

    let _service = scene.serve(&[]);
    for file in ["root/failed/2.json.error.txt", "root/ingested/3.json"] {
        until_true(file, || scene.path(file).exists());
    }
}
