//! Jobs for the tests of faults. Each counts to three in a file, one step a round, so every prompt
//! shows how far its job has got.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use agentloop_tests::Scene;
use agentloop_tests::model::{Gate, Reply, computed, http, text, write};
use serde_json::{Value, json};

use crate::number;

pub fn counting_spec(name: &str) -> Value {
    json!({
        "id": name,
        "goal": format!("job:{name}:"),
        "seed_dir": null,
        "checks": [{"type": "file_contains", "path": "count.txt", "text": "step 3"}],
        "stop": {"max_llm_calls": 100},
    })
}

/// The model of these jobs, and what it has seen of them.
pub struct Counter {
    jobs: Arc<Mutex<BTreeMap<String, CountingJob>>>,
    calls: mpsc::Receiver<()>,
    weather: Arc<Weather>,
}

/// The faults of the provider.
#[derive(Default)]
struct Weather {
    /// With 0, there are none.
    calls_between_faults: AtomicUsize,
    calls: AtomicUsize,
    turned_away: AtomicUsize,
}

impl Weather {
    /// Jobs whose name starts with `refused` never get a reply.
    fn fault_for(&self, name: &str) -> Option<Reply> {
        let call = self.calls.fetch_add(1, Ordering::SeqCst) + 1;
        let between = self.calls_between_faults.load(Ordering::SeqCst);
        let status = if let Some(status) = name.strip_prefix("refused") {
            status[..3].parse().unwrap()
        } else if between == 0 || !call.is_multiple_of(between) {
            return None;
        } else if (call / between).is_multiple_of(4) {
            return Some(write("count.txt", "half a reply\n").broken_off());
        } else {
            [529, 429, 500][call % 3]
        };
        self.turned_away.fetch_add(1, Ordering::SeqCst);
        Some(http(status, "error", "no", &[("retry-after", "0")]))
    }
}

#[derive(Default)]
struct CountingJob {
    calls: u32,
    /// The latest count in each of its prompts.
    shown: BTreeSet<String>,
    gates_by_step: BTreeMap<u32, Gate>,
}

impl CountingJob {
    fn reply_to(&mut self, prompt: &str) -> Reply {
        let line = count_in(prompt);
        let step: u32 = line[..1].parse().unwrap();
        self.shown.insert(line.into());
        self.calls += 1;
        let count = format!("step {} from call {}\n", step + 1, self.calls);
        let reply = write("count.txt", &count);
        match self.gates_by_step.get(&step) {
            Some(gate) => gate.holding(reply),
            None => reply,
        }
    }
}

/// `None` for a call that only tries the provider.
fn name_in(prompt: &str) -> Option<String> {
    let (_, rest) = prompt.split_once("job:")?;
    let (name, _) = rest.split_once(':')?;
    Some(name.into())
}

fn count_in(prompt: &str) -> &str {
    match prompt.rsplit_once("<file path=\"count.txt\">\nstep ") {
        Some((_, rest)) => rest.lines().next().unwrap(),
        None => "0",
    }
}

impl Counter {
    /// Becomes the script of the scene's model.
    pub fn start(scene: &Scene) -> Self {
        let (called, calls) = mpsc::channel();
        let counter = Self {
            jobs: Arc::default(),
            calls,
            weather: Arc::default(),
        };
        let weather = Arc::clone(&counter.weather);
        let jobs = Arc::clone(&counter.jobs);
        scene.model.script([computed(move |prompt| {
            // Nobody listens once the test is over.
            let _ = called.send(());
            let Some(name) = name_in(prompt) else {
                return text("OK");
            };
            if let Some(fault) = weather.fault_for(&name) {
                return fault;
            }
            let mut jobs = jobs.lock().unwrap();
            jobs.entry(name).or_default().reply_to(prompt)
        })]);
        counter
    }

    pub fn fail_one_call_in(&self, calls: usize) {
        let between = &self.weather.calls_between_faults;
        between.store(calls, Ordering::SeqCst);
    }

    pub fn calls_turned_away(&self) -> usize {
        self.weather.turned_away.load(Ordering::SeqCst)
    }

    /// Holds the call that this job makes at this step.
    pub fn hold(&self, name: &str, step: u32) -> Gate {
        let mut jobs = self.jobs.lock().unwrap();
        let job = jobs.entry(name.into()).or_default();
        job.gates_by_step.entry(step).or_default().clone()
    }

    pub fn forget_calls(&self) {
        while self.calls.try_recv().is_ok() {}
    }

    /// Returns false as soon as one of the calls takes longer to come than `patience`.
    pub fn wait_for_calls(&self, count: u32, patience: Duration) -> bool {
        (0..count).all(|_| self.calls.recv_timeout(patience).is_ok())
    }

    /// A prompt is sent only after the round before it was saved, so a step that is shown from
    /// two different calls is a finished round lost. The order of prompts says nothing: one from a
    /// worker that was cut off can arrive late.
    pub fn assert_each_job_ended_once_and_lost_nothing(&self, scene: &Scene, count: usize) {
        let mut jobs = scene.jobs();
        jobs.retain(|job| !is_bad(job));
        let goals: BTreeSet<_> = jobs.iter().map(|job| job["goal"].as_str()).collect();
        assert_eq!(goals.len(), count);
        assert_eq!(jobs.len(), count);

        let events = events(scene);
        for (index, event) in events.iter().enumerate() {
            assert_eq!(event["sequence"], index + 1);
        }
        for job in &jobs {
            assert_eq!(job["outcome"], "PASSED", "{job:#}");
            assert_eq!(job["rounds"], 3, "{job:#}");
            let id = job["job_id"].as_str().unwrap();
            let passes = events.iter().filter(|event| is_pass_of(event, id));
            assert_eq!(passes.count(), 1, "{id}");
            assert!(scene.path(&format!("root/done/{id}.result.json")).exists());
        }

        let seen = self.jobs.lock().unwrap();
        assert_eq!(seen.len(), count);
        for (name, job) in seen.iter() {
            let steps: Vec<_> = job.shown.iter().map(|line| &line[..1]).collect();
            assert_eq!(steps, ["0", "1", "2"], "{name} showed {:?}", job.shown);
        }
    }
}

/// Whether it is one that was made never to pass.
pub fn is_bad(job: &Value) -> bool {
    let id = job["job_id"].as_str().unwrap();
    id.starts_with("refused") || id.starts_with("bad")
}

fn is_pass_of(event: &Value, job: &str) -> bool {
    let message = event["message"].as_str().unwrap();
    event["job_id"] == job && event["kind"] == "ENDED" && message.starts_with("PASSED")
}

fn events(scene: &Scene) -> Vec<Value> {
    let log = scene.read("root/state/events.log");
    log.lines().map(|line| line.parse().unwrap()).collect()
}

/// The job's id for each lease that was lost.
pub fn lost_leases(scene: &Scene) -> Vec<String> {
    let mut jobs = Vec::new();
    for event in events(scene) {
        if event["kind"] == "LEASE_LOST" {
            jobs.push(event["job_id"].as_str().unwrap().to_owned());
        }
    }
    jobs
}

pub fn calls_today(scene: &Scene) -> usize {
    number(&scene.ctl(&["status"]).json()["calls_today"])
}

/// Three kills in a row can rightly set a job aside.
pub fn resume_lost_jobs(scene: &Scene) {
    let set_aside = scene.ctl(&["list", "--json", "--status", "needs_human"]);
    for job in set_aside.json().as_array().unwrap() {
        if is_bad(job) {
            continue;
        }
        assert_eq!(job["outcome"], "WORKER_LOST");
        let id = job["job_id"].as_str().unwrap();
        scene.ctl(&["resume", id]).exits(0);
    }
}
