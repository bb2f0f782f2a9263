//! Whole jobs, with an instant model.

use agentloop_tests::model::calls;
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

/// The shop, with this many other files.
pub fn large_repo(scene: &Scene, files: usize) -> String {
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
    repo
}

/// `searches` calls that each search for something else, and then the fix.
fn run_with_searches(scene: &Scene, spec: &str, searches: u32) {
    let search = |number| calls([("search", json!({"pattern": format!("VALUE = 77{number}$")}))]);
    let fix = calls([shop::fix(), shop::finish()]);
    scene.model.script((0..searches).map(search).chain([fix]));
    scene.call(&["run", spec]).exits(0);
}

pub fn repo() -> Value {
    let scene = scene();
    let files = scaled(20_000, 200_000);
    let repo = large_repo(&scene, files);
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
        "search_ms": ((ms(|| run_with_searches(&scene, &spec, 8)) - later) / 8.0).round(),
    })
}

/// A repository with one large file that does not compress.
pub fn binary() -> Value {
    let scene = scene();
    let megabytes = scaled(50, 500);
    let repo = scene.repo(&shop::FILES);
    let mut bytes = vec![0; megabytes * 1_000_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    scene.write(&format!("{repo}/weights.bin"), bytes);
    let commit = ms(|| scene.commit(&repo));
    let spec = scene.spec(json!({"repo": {"path": repo}, "checks": [shop::file_check()]}));
    json!({
        "megabytes": megabytes,
        "git_commit_ms": commit,
        "first_job_ms": ms(|| run(&scene, &spec, 1, &[])),
        "later_job_ms": ms(|| run(&scene, &spec, 1, &[])),
    })
}

/// Each call reads a file of 4 KB that the model has not seen.
pub fn conversation() -> Value {
    let scene = scene();
    let seed = scene.folder(&shop::FILES);
    let note = |number| format!("notes/{number}.txt");
    for number in 0..300 {
        let text = format!("Line of the note with the number {number:06}\n").repeat(100);
        scene.write(&format!("{seed}/{}", note(number)), text);
    }
    let spec = scene.spec(json!({
        "seed_dir": seed,
        "checks": [shop::file_check()],
        "stop": {"max_llm_calls": 400},
    }));
    let with_calls = |count| {
        let read = |number| calls([("read", json!({"path": note(number)}))]);
        let fix = calls([shop::fix(), shop::finish()]);
        scene.model.script((1..count).map(read).chain([fix]));
        let whole = ms(|| scene.call(&["run", &spec]).exits(0));
        json!({"calls": scene.model.call_count(), "ms": whole})
    };
    [1, 30, 300].map(with_calls).into()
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
