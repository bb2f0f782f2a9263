//! Which `claude` is run, and whose key it sends where.

use agentloop_tests::shop::right;
use serde_json::json;

use super::with_cli;
use crate::assert_says;

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_gateway_gets_its_token_or_nothing() {
    let Some(mut scene) = with_cli() else { return };
    scene.model_flags.clear();
    scene.env.remove("ANTHROPIC_API_KEY");
    scene
        .env
        .insert("ANTHROPIC_BASE_URL".into(), scene.model.url.clone().into());
    scene
        .env
        .insert("ANTHROPIC_AUTH_TOKEN".into(), "made-up-token".into());
    scene.model.script([right()]);
    scene
        .call(&["run", &scene.spec(json!({}))])
        .fails_saying(2, "--use-api-key");
    assert_says(scene.call(&["doctor"]).exits(1), "--use-api-key");
    assert_eq!(scene.model.call_count(), 0);

    scene.model_flags.push("--use-api-key".into());
    scene.expect("PASSED", json!({}));
    assert_eq!(
        scene.model.calls()[0].headers["authorization"],
        "Bearer made-up-token"
    );
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn it_connects_as_the_users_settings_say_and_so_does_doctor() {
    let Some(mut scene) = with_cli() else { return };
    scene.model_flags.clear();
    scene.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    let touch =
        json!({"type": "command", "command": format!("touch {}", scene.path("ran").display())});
    let settings = json!({
        "env": {"ANTHROPIC_BASE_URL": scene.model.url},
        "apiKeyHelper": "echo from-the-helper",
        "hooks": {"SessionStart": [{"hooks": [touch]}]},
    });
    scene.write("home/.claude/settings.json", settings.to_string());
    scene.model.script([right()]);
    scene.call(&["doctor"]).exits(0);
    assert_eq!(scene.model.call_count(), 0);
    assert!(scene.expect("PASSED", json!({}))["cost_is_estimate"].is_null());
    assert_eq!(
        scene.model.calls()[0].headers["x-api-key"],
        "from-the-helper"
    );
    assert!(!scene.path("ran").exists());

    // A call would leave this key out, so it is no login.
    let settings = json!({"env": {"ANTHROPIC_API_KEY": "made-up-key"}});
    scene.write("home/.claude/settings.json", settings.to_string());
    assert_says(scene.call(&["doctor"]).exits(1), "add --use-api-key");
    scene.call(&["doctor", "--use-api-key"]).exits(0);
}

#[cfg(unix)]
#[test]
fn doctor_asks_the_named_program_for_its_version() {
    use std::os::unix::fs::PermissionsExt;

    let mut scene = crate::scene();
    scene.env.insert("PATH".into(), scene.path("home").into());
    scene.write("old claude", "#!/bin/sh\necho '2.1.99 (Claude Code)'\n");
    let doctor = || scene.call(&["doctor", "--claude", "old claude"]).exits(1);
    assert_says(doctor(), "not a program");
    std::fs::set_permissions(scene.path("old claude"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_says(doctor(), "oldest usable version is 2.1.169");
}
