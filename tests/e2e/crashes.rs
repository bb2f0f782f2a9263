//! Kills at chosen and at random moments, among bad jobs, provider faults and a disk that fills.

use std::time::Duration;

use agentloop_tests::{Running, Scene, scaled, shop};
use serde_json::{Value, json};

use crate::counting::{Counter, calls_today, counting_spec, is_bad, lost_leases, resume_lost_jobs};
use crate::{number, scene};

/// A `submit` that may be under way when the service is killed.
struct Submission {
    client: Running,
    spec: Value,
}

impl Submission {
    fn start(scene: &Scene, spec: Value) -> Self {
        let file = scene.spec(spec.clone());
        let client = scene.start(&["ctl", "--root", "root", "submit", &file]);
        Self { client, spec }
    }

    /// The id that the client was given, if any. A job that never arrived is submitted again.
    fn finish(self, scene: &Scene) -> Option<String> {
        let done = self.client.finish();
        if done.code == Some(0) {
            return Some(done.stdout.trim().to_owned());
        }
        let goal = &self.spec["goal"];
        if scene.jobs().iter().any(|job| job["goal"] == *goal) {
            return None;
        }
        Some(scene.submit(self.spec))
    }
}

/// A job that can never pass, each time for another reason.
fn bad_spec(number: usize) -> Value {
    let mut spec = counting_spec(&format!("bad{number}"));
    match number % 4 {
        0 => return counting_spec(&format!("refused400-{number}")),
        1 => return counting_spec(&format!("refused500-{number}")),
        2 => spec["setup"] = json!([["python", "-c", "1/0"]]),
        _ => {
            let flood = "open('log', 'wb').write(bytes(300_000_000))";
            spec["setup"] = json!([["python", "-c", format!("{flood}; 1/0")]]);
            spec["checks"] = json!([shop::file_check()]);
        }
    }
    spec
}

#[cfg(target_os = "linux")]
#[test]
fn kills_on_a_disk_that_fills_lose_nothing() {
    use agentloop_tests::namespaces;

    if !namespaces::entered() {
        return;
    }
    let scene = scene();
    let root = scene.path("root");
    let root = root.display();
    namespaces::shell(&format!(
        "mkdir '{root}'; mount -t tmpfs -o size=128m tmpfs '{root}'"
    ));
    kill_again_and_again(&scene, true);
    namespaces::shell(&format!("umount '{root}'"));
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    kill_again_and_again(&scene(), false);
}

/// Some kills are aimed: the model holds a call of one job until the kill, so that job is surely
/// running. The others fall at random, and so can also hit a start, a submit or a delivery.
fn kill_again_and_again(scene: &Scene, has_small_disk: bool) {
    let kills = scaled(15, 200);
    let jobs = scaled(45, 500);
    let cap = jobs * 5 / 2;
    let capped = ["--slots", "4", "--daily-cap", &cap.to_string()];
    let counter = Counter::start(scene);
    counter.fail_one_call_in(11);
    let mut random = fastrand::Rng::with_seed(7);
    let mut acknowledged = Vec::new();
    let mut targets = Vec::new();
    let mut spared = Vec::new();
    let mut made = 0;

    for kill in 1..=kills {
        let last_job = jobs * kill / kills;
        let mut gate = None;
        // In the second half, the cap may keep the target's call from ever coming.
        if kill % 2 == 1 && kill <= kills / 2 {
            let target = format!("n{last_job}");
            gate = Some(counter.hold(&target, targets.len() as u32 % 3));
            targets.push(target);
        }

        if kill <= scaled(4, 40) && (has_small_disk || kill % 4 != 3) {
            scene.submit(bad_spec(kill));
            scene.write(&format!("root/inbox/bad{kill}.json"), r#"{"goal": 5}"#);
        }
        let mut service = scene.serve(&capped);
        let mut submissions = Vec::new();
        while made < last_job {
            made += 1;
            let spec = counting_spec(&format!("n{made}"));
            if made % 5 == 0 {
                scene.write(&format!("root/inbox/{made}.json"), spec.to_string());
            } else {
                submissions.push(Submission::start(scene, spec));
            }
        }

        if let Some(gate) = gate {
            gate.wait_until_reached();
            if has_small_disk && targets.len() % 3 == 1 {
                // This one is at its first step, so it has more to write after the reply.
                let ballast = scene.path("root/ballast");
                assert!(std::fs::write(&ballast, vec![0; 128 << 20]).is_err());
                gate.open();
                service.wait_until_it_says("disk is full");
                service.kill();
                std::fs::remove_file(ballast).unwrap();
                // It may have been handed back in good order before the kill.
                spared.extend(targets.last().cloned());
            }
            service.kill();
            gate.open();
        } else {
            counter.forget_calls();
            counter.wait_for_calls(random.u32(0..9), Duration::from_millis(300));
            let mut delay = Duration::from_micros(random.u64(0..20_000));
            if kill % 8 == 0 {
                // Long enough for the inbox to take a file.
                delay += Duration::from_secs(1);
            }
            std::thread::sleep(delay);
            service.kill();
        }
        for submission in submissions {
            acknowledged.extend(submission.finish(scene));
        }
    }

    scene.drain(&capped);
    let counted = calls_today(scene);
    assert!(
        scene.model.call_count() - counter.calls_turned_away() <= counted,
        "a call was not counted"
    );
    assert!(counted <= cap, "{counted} calls under a cap of {cap}");

    resume_lost_jobs(scene);
    scene.drain(&["--slots", "4", "--daily-cap", "100000"]);
    counter.assert_each_job_ended_once_and_lost_nothing(scene, jobs);
    let all = scene.jobs();
    for id in acknowledged {
        assert!(all.iter().any(|job| job["job_id"] == id), "{id} is gone");
    }
    let charged: usize = all.iter().map(|job| number(&job["llm_calls"])).sum();
    assert!(charged >= scene.model.call_count() - counter.calls_turned_away());
    let bad: Vec<_> = all.iter().filter(|job| is_bad(job)).collect();
    assert!(bad.len() >= 3);
    for job in bad {
        assert!(
            job["status"] == "failed" || job["status"] == "needs_human",
            "{job:#}"
        );
    }

    let lost = lost_leases(scene);
    targets.retain(|target| !spared.contains(target));
    assert!(targets.len() >= 2);
    for target in targets {
        let was_hit = lost.iter().any(|id| id.starts_with(&format!("{target}-")));
        assert!(
            was_hit,
            "the kill aimed at {target} cost no lease: {lost:?}"
        );
    }
    println!("measured: {} leases were lost to {kills} kills", lost.len());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_leaves_the_root_whole() {
    use agentloop_tests::model::Gate;
    use agentloop_tests::namespaces;

    if !namespaces::entered() {
        return;
    }
    let scene = scene();
    let gate = Gate::default();
    let root = scene.path("root");
    let root = root.display();
    namespaces::shell(&format!(
        "mkdir '{root}'; mount -t tmpfs -o size=8m tmpfs '{root}'"
    ));
    scene
        .model
        .script([shop::wrong(1), gate.holding(shop::right_after(1))]);
    let job = scene.submit(json!({}));
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();

    assert!(std::fs::write(scene.path("root/ballast"), vec![0; 9 << 20]).is_err());
    let submit = || scene.ctl(&["submit", &scene.spec(json!({}))]);
    submit().fails_saying(1, "disk is full");
    gate.open();
    service.wait_until_it_says("disk is full");
    service.kill();
    submit().fails_saying(1, "disk is full");

    std::fs::remove_file(scene.path("root/ballast")).unwrap();
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job, "done")["rounds"], 2);
    assert_eq!(scene.jobs().len(), 1);
    namespaces::shell(&format!("umount '{root}'"));
}
