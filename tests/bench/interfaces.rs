//! What a person waits for, through the CLI, the inbox and the web page, in a small root and a
//! large one.

use std::time::Duration;

use agentloop_tests::{Browser, scaled, until_true};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::load::run_jobs;
use crate::measure::{cpu_ticks, median_ms, mib};
use crate::service::{SPEC, Service};

#[tokio::main]
pub async fn idle() -> Value {
    let service = Service::start("worker");
    service.scene.write("a.json", SPEC);
    let whole_job = median_ms(21, || {
        service.scene.ctl(&["submit", "a.json", "--wait"]).exits(0)
    });
    let before = cpu_ticks(&service.process);
    std::thread::sleep(Duration::from_secs(10));
    let cpu_percent = cpu_ticks(&service.process)
        .zip(before)
        .map(|(after, before)| (after - before) as f64 / 10.0);
    json!({
        "submit_wait_ms": whole_job,
        "mib": mib(&service.process, "VmRSS"),
        "cpu_percent": cpu_percent,
    })
}

pub fn all() -> Value {
    let runtime = Runtime::new().unwrap();
    let service = runtime.block_on(async { Service::start("coordinator") });
    let worker = runtime.block_on(service.join(0));
    let with_stored = |count| {
        runtime.block_on(run_jobs(&service, &worker, count));
        json!({"jobs_added": count, "ms": time_each(&service)})
    };
    [100, scaled(10_000, 100_000)].map(with_stored).into()
}

fn time_each(Service { scene, .. }: &Service) -> Value {
    scene.write("a.json", SPEC);
    let job = scene.ctl(&["submit", "a.json"]).exits(0);
    let mut times = json!({});
    let show = format!("show {job}");
    for words in [
        "submit a.json",
        "list",
        "list --status failed",
        &show,
        "workers",
    ] {
        let words: Vec<_> = words.split(' ').collect();
        times[words.join(" ").replace(&job, "JOB")] =
            median_ms(11, || scene.ctl(&words).exits(0)).into();
    }
    let browser = Browser::sign_in(scene);
    for (name, path) in [
        ("web queue", String::new()),
        ("web job", format!("job/{job}")),
    ] {
        times[name] = median_ms(11, || assert_eq!(browser.get(&path).status, 200)).into();
    }
    times["inbox"] = median_ms(5, || {
        let file = format!("root/inbox/{}.json", scene.fresh_name("dropped"));
        scene.write(&file, SPEC);
        until_true("the inbox", || !scene.path(&file).exists());
    })
    .into();
    times
}
