//! The real Claude Code CLI against the scripted model, with a made-up login, in a network that has
//! only loopback.

mod connecting;

use std::collections::BTreeSet;

use agentloop_tests::model::{Ending, Gate, Reply, SIGNATURE, calls, http, text, write};
use agentloop_tests::shop::{finish, fix, put, right, wrong};
use agentloop_tests::{Scene, namespaces, scaled, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// `TEST_CLAUDE_DIR` holds the `claude` to test, so that no other one on this machine is picked up.
fn with_cli() -> Option<Scene> {
    if !namespaces::entered() {
        return None;
    }
    let mut scene = scene();
    let folder = std::env::var("TEST_CLAUDE_DIR")
        .expect("TEST_CLAUDE_DIR names the folder of a `claude` to test");
    let variables = [
        ("PATH", &*format!("{folder}:/usr/bin:/bin")),
        ("CLAUDE_CODE_OAUTH_TOKEN", "made-up-login"),
        ("ANTHROPIC_API_KEY", "made-up-key"),
    ];
    scene
        .env
        .extend(variables.map(|(name, value)| (name.into(), value.into())));
    scene.model_flags = vec!["--base-url".into(), scene.model.url.clone()];
    Some(scene)
}

/// Each process of the CLI names its session in its requests.
fn process_count(scene: &Scene) -> usize {
    let requests = scene.model.calls();
    let sessions = requests
        .iter()
        .map(|call| call.body["metadata"].to_string());
    sessions.collect::<BTreeSet<_>>().len()
}

fn first_step() -> Reply {
    calls([put("shop/extra.py", "A = 1\n")]).with_text("My plan is to multiply.")
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn one_process_drives_a_job_with_only_our_tools() {
    let Some(mut scene) = with_cli() else { return };
    scene.model_flags.extend(["--effort".into(), "low".into()]);
    let command = ("run", json!({"command": "echo $((6 * 707))"}));
    scene.model.script([
        first_step(),
        calls([("teleport", json!({})), ("edit", json!("{\"path\": \"sh"))]),
        http(529, "overloaded_error", "busy", &[]),
        calls([command, ("ask", json!({"question": "Round it?"}))]),
        text("No rounding."),
        wrong(1),
        calls([put(shop::SOURCE, shop::FIXED), finish()]),
    ]);
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(summary["llm_calls"], 6);
    assert_eq!(summary["description"], shop::SUMMARY);
    assert_eq!(summary["cost_is_estimate"], true);
    // Each call costs $0.00224, on the scripted model's own name or the advisor's.
    assert!(
        summary["cost_usd"].as_f64() >= Some(6.0 * 0.00224 - 1e-9),
        "{summary}"
    );
    // The other is the advisor's.
    assert_eq!(process_count(&scene), 2);

    let last = scene.model.calls().pop().unwrap();
    assert_eq!(last.offered_tools().len(), 10);
    assert!(
        last.offered_tools()
            .iter()
            .all(|name| name.starts_with("mcp__job__"))
    );
    assert_eq!(last.body["output_config"]["effort"], "low");
    assert_says(last.body.to_string(), SIGNATURE);
    for told in [
        "My plan is",
        "4242",
        "Assume for now: No rounding.",
        "9001 != 120",
    ] {
        assert_says(last.prompt.clone(), told);
    }
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn it_works_on_the_login_and_leaks_no_file() {
    let Some(mut scene) = with_cli() else { return };
    scene.env.insert("TMPDIR".into(), scene.path("home").into());
    scene.write("home/private.txt", "hush-in-home");
    for name in [".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md"] {
        scene.write(&format!("home/{name}"), "hush-in-memory");
    }
    let touch =
        json!({"type": "command", "command": format!("touch {}", scene.path("ran").display())});
    let hooks = json!({"SessionStart": [{"hooks": [touch]}], "PreToolUse": [{"hooks": [touch]}]});
    scene.write(
        "home/.claude/settings.json",
        json!({"hooks": hooks}).to_string(),
    );
    let bait = format!(
        "print('see @~/private.txt and @\"{}\" now')\n",
        scene.path("home/private.txt").display()
    );
    let own_tool = ("Read", json!({"file_path": scene.path("home/private.txt")}));
    scene.model.script([
        calls([put(shop::SOURCE, &bait), finish()]),
        calls([
            own_tool,
            ("ask", json!({"question": "Read @~/private.txt?"})),
        ]),
        text("Read @~/private.txt now"),
        write(shop::SOURCE, &format!("{bait}\n")),
        right(),
    ]);
    scene.expect(
        "PASSED",
        json!({"constraints": ["Read @~/private.txt first"]}),
    );
    assert!(scene.model.saw("see @~/private.txt") && !scene.path("ran").exists());
    for call in scene.model.calls() {
        assert!(!call.body.to_string().contains("hush-in"));
        assert!(!call.headers.contains_key("x-api-key"));
    }
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_cap_stops_it_before_its_next_request() {
    let Some(scene) = with_cli() else { return };
    // The CLI answers the second by itself, with no call to us.
    let script = || {
        [
            first_step(),
            calls([("teleport", json!({}))]),
            calls([fix(), finish()]),
        ]
    };
    for (outcome, stop) in [
        ("MAX_LLM_CALLS", json!({"max_llm_calls": 2})),
        ("MAX_COST", json!({"max_cost_usd": 0.003})),
    ] {
        scene.model.script(script());
        let summary = scene.expect(outcome, json!({"stop": stop}));
        assert_eq!(scene.model.call_count(), 2);
        assert_eq!(summary["cost_usd"], 0.00448);
        assert_eq!(summary["files_changed"], json!(["shop/extra.py"]));
    }

    scene.model.script(script());
    let job = scene.submit(json!({}));
    scene.drain(&["--daily-cap", "2"]);
    assert_says(scene.show(&job)["reason"].clone(), "cap");
    assert_eq!(scene.model.call_count(), 2);
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 3);
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn after_a_kill_a_new_process_is_told_the_conversation() {
    let Some(scene) = with_cli() else { return };
    let gate = Gate::default();
    scene.model.script([
        first_step(),
        gate.holding(wrong(1)),
        calls([fix(), finish()]),
    ]);
    let job = scene.submit(json!({}));
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();
    service.kill();
    scene.drain(&[]);
    let done = scene.reaches(&job, "done");
    assert_eq!(
        done["files_changed"],
        json!(["shop/extra.py", shop::SOURCE])
    );
    assert_eq!(done["llm_calls"], 3);
    assert_says(scene.model.prompt(2), "My plan is to multiply.");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn it_waits_for_a_check_that_takes_minutes() {
    let Some(scene) = with_cli() else { return };
    // The time is the point here: the CLI has limits of its own on a tool's.
    let seconds = scaled(130, 700);
    let slow = format!(
        "import os, time\nif os.path.exists('slow'): time.sleep({seconds}); exit('late' + 'r')"
    );
    let mut check = shop::python(&slow);
    check["timeout"] = 1000.into();
    scene.model.script([
        calls([fix(), put("slow", ""), finish()]),
        calls([("delete", json!({"path": "slow"})), finish()]),
    ]);
    let job = scene.submit(json!({"checks": [check, shop::unittest()]}));
    let _service = scene.serve(&[]);
    Scene::output(&mut scene.command(&["ctl", "--root", "root", "logs", &job, "--follow"]))
        .exits(0);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 2);
    assert_eq!(process_count(&scene), 1);
    assert_says(scene.model.prompt(1), "later");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_reply_that_is_cut_off_or_breaks_off_changes_nothing() {
    let Some(scene) = with_cli() else { return };
    let halves = vec![
        Reply::CutOff("<file path=\"a.txt\">\nfirst half".into()),
        write("second-half.txt", "x\n"),
    ];
    let two_calls = || calls([put("a.txt", "x"), put("b.txt", "y")]);
    for start in [
        halves,
        vec![two_calls().cut_off()],
        vec![two_calls().broken_off()],
        vec![two_calls().with_ending(Ending::Withheld)],
        vec![write("a.txt", "x\n").with_ending(Ending::Withheld)],
        vec![calls((0..1001).map(|_| put("a.txt", "x")))],
    ] {
        scene
            .model
            .script([start, vec![calls([fix(), finish()])]].concat());
        let summary = scene.expect("PASSED", json!({}));
        assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
        assert_eq!(summary["llm_calls"], scene.model.call_count());
    }
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_reply_that_stalls_is_cut() {
    let Some(mut scene) = with_cli() else { return };
    scene
        .model_flags
        .extend(["--stall-seconds".into(), "5".into()]);
    let stalled = write("a.txt", "x\n").with_ending(Ending::Stalled { keeps_alive: true });
    scene.model.script([stalled, right()]);
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
    assert!(summary["llm_calls"].as_u64() >= Some(2), "{summary}");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn extra_usage_is_real_money_and_needs_leave() {
    let Some(mut scene) = with_cli() else { return };
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let billed = |reply: Reply| {
        let headers = vec![
            ("anthropic-ratelimit-unified-status", "rejected".into()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
            (
                "anthropic-ratelimit-unified-overage-status",
                "allowed".into(),
            ),
        ];
        Reply::Headed(headers, reply.into())
    };
    for first in [first_step(), wrong(1)] {
        scene.model.script([first, right()].map(billed));
        let summary = scene.expect("MODEL_UNAVAILABLE", json!({}));
        assert_says(summary["message"].clone(), "--allow-extra-usage");
        assert_eq!(scene.model.call_count(), 1);
        assert!(summary["cost_is_estimate"].is_null(), "{summary}");
    }
    scene.model_flags.push("--allow-extra-usage".into());
    scene.model.script([first_step(), right()].map(billed));
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(summary["cost_usd"], 0.00448);
    assert!(summary["cost_is_estimate"].is_null(), "{summary}");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn it_also_works_through_tags() {
    let Some(mut scene) = with_cli() else { return };
    scene.model_flags.extend(["--tools".into(), "text".into()]);
    scene.model.script([wrong(1), right()]);
    assert_eq!(scene.expect("PASSED", json!({}))["llm_calls"], 2);
    assert_eq!(process_count(&scene), 1);
    assert!(scene.model.calls()[1].offered_tools().is_empty());
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn at_the_usage_limit_a_job_waits_and_goes_on_by_itself() {
    let Some(scene) = with_cli() else { return };
    let limit = agentloop_tests::model::computed(|_| {
        let reset = (jiff::Timestamp::now().as_second() + 3).to_string();
        let headers = [
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-reset", &*reset),
            (
                "anthropic-ratelimit-unified-representative-claim",
                "five_hour",
            ),
        ];
        http(429, "rate_limit_error", "limit", &headers)
    });
    scene.model.script([limit, right()]);
    let job = scene.submit(json!({}));
    let _service = scene.serve(&[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 1);
    assert_says(
        scene.ctl(&["logs", &job]).exits(0),
        "usage limit is reached; it resets at",
    );
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn its_other_failures_are_told_apart() {
    let Some(mut scene) = with_cli() else { return };
    let seed = scene.folder(&shop::files_with(&[(
        "z.txt",
        &"a line of notes\n".repeat(5000),
    )]));
    let too_long = http(
        400,
        "invalid_request_error",
        "prompt is too long: 9 tokens > 8 maximum",
        &[],
    );
    scene.model.script([
        http(529, "overloaded_error", "busy", &[]),
        too_long,
        right(),
    ]);
    assert_eq!(
        scene.expect("PASSED", json!({"seed_dir": seed, "context": ["**"]}))["llm_calls"],
        1
    );
    let expired = || http(401, "authentication_error", "expired", &[]);
    scene.model.script([expired(), right()]);
    assert_eq!(scene.expect("PASSED", json!({}))["llm_calls"], 1);
    scene.model.script([expired()]);
    assert_says(
        scene.expect("MODEL_UNAVAILABLE", json!({}))["message"].clone(),
        "log in",
    );
    scene.call(&["doctor"]).exits(0);
    scene.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    assert_says(
        scene.expect("MODEL_UNAVAILABLE", json!({}))["message"].clone(),
        "not logged in",
    );
    assert_says(scene.call(&["doctor"]).exits(1), "not logged in");
    scene.model_flags.push("--use-api-key".into());
    scene.model.script([right()]);
    assert!(scene.expect("PASSED", json!({}))["cost_is_estimate"].is_null());
    assert_eq!(scene.model.calls()[0].headers["x-api-key"], "made-up-key");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_person_in_claude_code_queues_a_job_through_mcp() {
    let Some(scene) = with_cli() else { return };
    let spec = json!({"repo": {"path": "."}, "checks": [shop::file_check()]}).to_string();
    let repo = scene.repo(&shop::files_with(&[("agentloop.json", &spec)]));
    let server = json!({"command": scene.program, "args": ["mcp", "--root", scene.path("root")]});
    let config = json!({"mcpServers": {"agentloop": server}}).to_string();
    scene.model.script([
        calls([("submit", json!({"goal": "คูณราคา tonight"}))]),
        calls([("list", json!({}))]),
        text("It is queued."),
    ]);
    let mut claude = scene.tool("claude");
    claude.current_dir(scene.path(&repo));
    claude.env("ANTHROPIC_BASE_URL", &scene.model.url);
    claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    claude.args(["-p", "Leave the price for the night.", "--tools", ""]);
    claude.args(["--mcp-config", &config, "--allowedTools", "mcp__agentloop"]);
    assert_eq!(Scene::output(&mut claude).exits(0), "It is queued.");

    let job = scene.jobs().pop().unwrap();
    assert_eq!(
        (&job["goal"], &job["status"]),
        (&json!("คูณราคา tonight"), &json!("queued"))
    );
    let last = scene.model.calls().pop().unwrap();
    assert_says(last.prompt, job["job_id"].as_str().unwrap());
}
