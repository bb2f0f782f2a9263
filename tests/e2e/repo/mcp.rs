//! `agentloop mcp`, as another agent uses it.

use agentloop_tests::McpClient;
use agentloop_tests::model::edit;
use agentloop_tests::shop::{BUGGY, SOURCE};
use serde_json::json;

use super::goals::project;
use crate::{assert_says, scene};

#[test]
fn an_agent_queues_a_job_and_reads_its_result_without_secrets() {
    let scene = scene();
    let repo = project(&scene, json!({}));
    let login = "DATABASE = 'postgres://shop:Zq81vLx0Tm4w@db.internal/shop'\n";
    scene.write(&format!("{repo}/{SOURCE}"), format!("{login}{BUGGY}"));
    scene.commit(&repo);
    scene
        .model
        .script([edit(SOURCE, "price + count", "price * count")]);
    let mut client = McpClient::start(&scene, &repo);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| &tool["name"])
        .collect();
    assert_eq!(names, ["diff", "list", "revise", "show", "submit"]);
    for (tool, arguments, why) in [
        ("submit", json!({"goal": " "}), "the goal is empty"),
        ("submit", json!({"goal": "Fix it.", "checks": []}), "checks"),
        ("answer", json!({}), "not found"),
    ] {
        assert_says(client.call(tool, arguments).unwrap_err(), why);
    }
    assert_eq!(client.call("list", json!({})).unwrap(), "[]");

    let queued = client.call("submit", json!({"goal": "คูณราคา"})).unwrap();
    assert_says(queued, "no worker is running");
    scene.drain(&[]);
    let job = json!({"job": scene.jobs()[0]["job_id"]});
    assert_says(client.call("list", json!({})).unwrap(), "คูณราคา");
    assert_says(client.call("show", job.clone()).unwrap(), "PASSED");
    let patch = client.call("diff", job.clone()).unwrap();
    assert!(
        patch.contains("price * count") && patch.contains("db.internal"),
        "{patch}"
    );
    assert!(!patch.contains("Zq81vLx0Tm4w"), "{patch}");
    assert_says(
        client.call("show", json!({"job": "none"})).unwrap_err(),
        "none",
    );

    let revision = json!({"job": job["job"], "text": "Add the tax."});
    let first = client.call("revise", revision.clone()).unwrap();
    client.call("revise", revision).unwrap();
    let jobs = scene.jobs();
    assert_eq!((jobs.len(), &jobs[0]["follows"]), (2, &job["job"]));
    assert_says(first, jobs[0]["job_id"].as_str().unwrap());

    client.close();
}
