//! Whole jobs, with an instant model.

use agentloop_tests::{Scene, scaled, shop};
use serde_json::{Value, json};

use crate::measure::{median_ms, ms, scene};

/// `rounds` rounds, of which the last passes.
fn run(scene: &Scene, spec: &str, rounds: u32, flags: &[&str]) {
    scene
        .model
        .script((1..rounds).map(shop::wrong).chain([shop::right()]));
    scene.call(&[&["run", spec], flags].concat()).exits(0);
}

pub fn repo() -> Value {
    let scene = scene();
    let files = scaled(20_000, 200_000);
    let repo = scene.repo(&shop::FILES);
    for number in 0..files {
        scene.write(
            &format!("{repo}/lib/{}/m{number}.py", number / 100),
            format!("VALUE = {number}\n").repeat(30),
        );
    }
    scene.git(&repo, "config gc.auto 0");
    scene.commit(&repo);
    scene.git(&repo, "repack -adq");
    let spec = scene.spec(json!({
        "repo": {"path": repo},
        "checks": [{"type": "command", "argv": ["grep", "-qF", "price * count", shop::SOURCE]}],
    }));
    let worktree = ms(|| scene.git(&repo, "worktree add -q ../tree"));
    let first = ms(|| run(&scene, &spec, 1, &[]));
    let later = median_ms(3, || run(&scene, &spec, 1, &[]));
    json!({
        "files": files,
        "git_worktree_add_ms": worktree,
        "git_status_ms": median_ms(5, || scene.git(&repo, "status --short")),
        "first_job_ms": first,
        "later_job_ms": later,
        "round_ms": ((median_ms(3, || run(&scene, &spec, 9, &[])) - later) / 8.0).round(),
    })
}

pub fn sandbox() -> Value {
    let scene = scene();
    let checks = vec![json!({"type": "command", "argv": ["true"]}); 25];
    let spec = scene.spec(json!({"checks": ([checks, vec![shop::file_check()]].concat())}));
    // Each of the 25 runs on the base and after the edit.
    let each = |level| median_ms(5, || run(&scene, &spec, 1, &["--isolation", level])) / 50.0;
    json!({
        "check_ms": each("process"),
        "sandboxed_check_ms": each("sandbox"),
        "landlock_check_ms": each("landlock"),
    })
}

/// A provider reuses a prefix only up to a cache mark, so this counts what repeats a request that
/// ended in one.
pub fn cache() -> Value {
    let mut scene = scene();
    scene.model_flags = ["--provider", "anthropic", "--base-url", &scene.model.url]
        .map(String::from)
        .into();
    scene
        .env
        .insert("ANTHROPIC_API_KEY".into(), "scripted".into());
    let seed = scene.folder(&shop::FILES);
    for number in 0..20 {
        scene.write(
            &format!("{seed}/shop/m{number}.py"),
            format!("PRICE_{number:02} = 1000000000000\n").repeat(200),
        );
    }
    run(
        &scene,
        &scene.spec(json!({"seed_dir": seed, "context": ["**"]})),
        10,
        &[],
    );
    let calls = scene.model.calls();
    let mut cached = 0;
    let mut all = 0;
    for pair in calls.windows(2) {
        let [before, now] = [&pair[0], &pair[1]];
        let last_message = before.body["messages"].as_array().unwrap().last().unwrap();
        let is_marked = last_message.to_string().contains("cache_control");
        if is_marked && now.prompt.starts_with(&before.prompt) {
            cached += before.prompt.len();
        }
        all += now.prompt.len();
    }
    json!({"first_request_bytes": calls[0].bytes, "cacheable_percent": cached * 100 / all})
}
