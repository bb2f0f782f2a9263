//! Kills at random moments, and a full disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use agentloop_tests::model::{Reply, computed, write};
use agentloop_tests::{Scene, scaled};
use serde_json::{Value, json};

use crate::scene;

/// A job that counts to three in a file, one step a round, so each prompt shows how far the job has got.
pub fn counting_spec(name: &str) -> Value {
    let checks = json!([{"type": "file_contains", "path": "count.txt", "text": "step 3"}]);
    json!({"id": name, "goal": format!("job:{name}:"), "seed_dir": null, "checks": checks, "stop": {"max_llm_calls": 100}})
}

/// The steps that each job's prompts have shown, in order.
pub type Steps = Arc<Mutex<BTreeMap<String, Vec<u32>>>>;

pub fn counting_model(steps: &Steps, called: mpsc::Sender<()>) -> Reply {
    let steps = steps.clone();
    computed(move |prompt| {
        let step = prompt
            .split_once("<file path=\"count.txt\">\nstep ")
            .map_or(0, |(_, rest)| rest[..1].parse().unwrap());
        steps
            .lock()
            .unwrap()
            .entry(
                prompt
                    .split("job:")
                    .nth(1)
                    .unwrap()
                    .split(':')
                    .next()
                    .unwrap()
                    .into(),
            )
            .or_default()
            .push(step);
        let _ = called.send(());
        write("count.txt", &format!("step {}\n", step + 1))
    })
}

/// A prompt is sent only after the round before it was saved, so a step that falls is a finished round lost.
pub fn assert_each_job_ended_once_and_lost_nothing(scene: &Scene, steps: &Steps, count: usize) {
    let jobs = scene.jobs();
    assert_eq!(
        jobs.iter()
            .map(|job| job["goal"].as_str())
            .collect::<BTreeSet<_>>()
            .len(),
        count
    );
    assert_eq!(jobs.len(), count);
    let log = scene.read("root/state/events.log");
    let events: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, sequence)| event["sequence"] == sequence)
    );
    let passes: Vec<_> = events
        .iter()
        .filter(|event| {
            event["kind"] == "ENDED" && event["message"].as_str().unwrap().starts_with("PASSED")
        })
        .collect();
    for job in &jobs {
        assert_eq!(
            (&job["outcome"], &job["rounds"]),
            (&json!("PASSED"), &json!(3)),
            "{job:#}"
        );
        assert_eq!(
            passes
                .iter()
                .filter(|event| event["job_id"] == job["job_id"])
                .count(),
            1
        );
        assert!(
            scene
                .path(&format!(
                    "root/done/{}.result.json",
                    job["job_id"].as_str().unwrap()
                ))
                .exists()
        );
    }
    for (job, steps) in steps.lock().unwrap().iter() {
        assert!(steps.is_sorted(), "{job} went back: {steps:?}");
    }
}

/// Three kills in a row can rightly set a job aside.
pub fn resume_lost_jobs(scene: &Scene) {
    for job in scene
        .ctl(&["list", "--json", "--status", "needs_human"])
        .json()
        .as_array()
        .unwrap()
    {
        assert_eq!(job["outcome"], "WORKER_LOST");
        scene
            .ctl(&["resume", job["job_id"].as_str().unwrap()])
            .exits(0);
    }
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    let (kills, jobs) = (scaled(15, 200), scaled(45, 500));
    let (scene, steps, (called, calls)) = (scene(), Steps::default(), mpsc::channel());
    let (mut random, cap) = (fastrand::Rng::with_seed(7), jobs * 5 / 2);
    scene.model.script([counting_model(&steps, called)]);
    let (mut acknowledged, mut made) = (Vec::new(), 0);
    for kill in 1..=kills {
        let mut service = scene.serve(&["--slots", "4", "--daily-cap", &cap.to_string()]);
        let mut clients = Vec::new();
        while made < jobs * kill / kills {
            made += 1;
            let spec = counting_spec(&format!("n{made}"));
            match made % 5 {
                0 => scene.write(&format!("root/inbox/{made}.json"), spec.to_string()),
                _ => clients.push((
                    scene.start(&["ctl", "--root", "root", "submit", &scene.spec(spec.clone())]),
                    spec,
                )),
            }
        }
        // The moment is a random number of calls, and a random time after that. Now and then it outlasts the inbox's second.
        calls.try_iter().for_each(drop);
        (0..random.u32(0..9))
            .take_while(|_| calls.recv_timeout(Duration::from_millis(300)).is_ok())
            .for_each(drop);
        std::thread::sleep(Duration::from_micros(
            random.u64(0..20_000) + if kill % 8 == 0 { 1_000_000 } else { 0 },
        ));
        service.kill();
        for (client, spec) in clients {
            let done = client.finish();
            if done.code == Some(0) {
                acknowledged.push(done.stdout.trim().to_owned());
            } else if !scene.jobs().iter().any(|job| job["goal"] == spec["goal"]) {
                acknowledged.push(scene.submit(spec));
            }
        }
    }
    scene.drain(&["--slots", "4", "--daily-cap", &cap.to_string()]);
    assert!(scene.model.call_count() <= cap);
    assert!(scene.ctl(&["status"]).json()["calls_today"].as_u64() <= Some(cap as u64));
    resume_lost_jobs(&scene);
    scene.drain(&["--slots", "4", "--daily-cap", "100000"]);
    assert_each_job_ended_once_and_lost_nothing(&scene, &steps, jobs);
    let all = scene.jobs();
    assert!(
        acknowledged
            .iter()
            .all(|id| all.iter().any(|job| job["job_id"] == **id))
    );
    assert!(
        all.iter()
            .map(|job| job["llm_calls"].as_u64().unwrap())
            .sum::<u64>()
            >= scene.model.call_count() as u64
    );
    println!(
        "measured: {} leases were lost to {kills} kills",
        scene
            .read("root/state/events.log")
            .matches("LEASE_LOST")
            .count()
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_named_and_leaves_the_root_whole() {
    use agentloop_tests::model::Gate;
    use agentloop_tests::{namespaces, shop, until};

    if !namespaces::entered() {
        return;
    }
    let (scene, gate) = (scene(), Gate::default());
    namespaces::shell(&format!(
        "mkdir '{0}'; mount -t tmpfs -o size=8m tmpfs '{0}'",
        scene.path("root").display()
    ));
    scene
        .model
        .script([shop::wrong(1), gate.holding(shop::right_after(1))]);
    let (job, mut service) = (scene.submit(json!({})), scene.serve(&[]));
    gate.wait_until_reached();
    assert!(std::fs::write(scene.path("root/ballast"), vec![0; 9 << 20]).is_err());
    let refused = || {
        let done = scene.ctl(&["submit", &scene.spec(json!({}))]);
        assert!(
            done.code == Some(1) && done.stderr.contains("disk is full"),
            "{done:#?}"
        );
    };
    refused();
    gate.open();
    until("the service to say why it waits", || {
        service.stderr().contains("disk is full").then_some(())
    });
    service.kill();
    refused();
    std::fs::remove_file(scene.path("root/ballast")).unwrap();
    scene.drain(&[]);
    assert_eq!(
        (&scene.reaches(&job, "done")["rounds"], scene.jobs().len()),
        (&json!(2), 1)
    );
    namespaces::shell(&format!("umount '{}'", scene.path("root").display()));
}
