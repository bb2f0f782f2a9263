//! Pull requests on a stand-in for GitHub.

use agentloop_tests::github::{Fault, GitHub, TOKEN};
use agentloop_tests::model::{calls, text, write};
use agentloop_tests::shop::{SUMMARY, finish, fix};
use agentloop_tests::{Receiver, Scene};
use serde_json::{Value, json};

use super::publishing::{Passed, clone_with_remote, commit_on, on_remote, pass, pretend_origin_is};
use crate::{assert_says, scene};

fn on_github() -> (Scene, GitHub, String) {
    let mut scene = scene();
    let github = GitHub::start();
    let host = github.url.trim_start_matches("http://");
    scene.env.insert("GH_HOST".into(), host.into());
    scene.env.insert("GH_ENTERPRISE_TOKEN".into(), TOKEN.into());
    let repo = clone_with_remote(&scene);
    pretend_origin_is(&scene, &repo, &format!("{}/team/shop.git", github.url));
    (scene, github, repo)
}

#[test]
fn the_description_tells_a_reviewer_all_and_keeps_what_people_add() {
    let (scene, github, repo) = on_github();
    scene.git(&repo, "switch -q -c release/2");
    scene.model.script([
        calls([("ask", json!({"question": "Ask @boss?", "sensitive": true}))]),
        text("No need."),
        calls([fix(), finish()]),
    ]);
    let Passed { job, branch, .. } = pass(&scene, &repo, "คูณราคา closes #1", &[]);
    let link = scene.ctl(&["publish", &job, "--draft"]).exits(0);
    assert_eq!(link, "https://hub.example/team/shop/pull/1");
    let pull = github.state().pulls[0].clone();
    assert_eq!(pull["title"], "คูณราคา closes #\u{200b}1");
    assert_eq!(pull["base"]["ref"], "release/2");
    assert_eq!(pull["draft"], true);
    let body = pull["body"].as_str().unwrap();
    for part in [
        "> คูณราคา",
        SUMMARY,
        "**PASSED**",
        "| tests | Passed",
        "Tests after: 2 passed",
        "Fixed: tests.test_price.Total.test_none",
        "**Open:** Ask @\u{200b}boss?",
        "assumed: No need.",
        "3 model calls",
    ] {
        assert_says(body, part);
    }
    assert!(
        !body.contains("#1") && !body.contains("later commits"),
        "{body}"
    );

    github.state().pulls[0]["body"] = format!("Closes #2\r\n{body}").into();
    commit_on(&scene, &repo, &branch, "mine.txt");
    assert_eq!(scene.ctl(&["publish", &job]).exits(0), link);
    let pulls = github.state().pulls.clone();
    assert_eq!(pulls.len(), 1);
    assert_says(pulls[0]["body"].clone(), "Closes #2");
    assert_says(pulls[0]["body"].clone(), "later commits");
    assert_eq!(scene.show(&job)["published"]["pull_request"], 1);
}

#[test]
fn trouble_at_the_forge_loses_nothing_and_makes_one_pull_request() {
    let (scene, github, repo) = on_github();
    let Passed { job, branch, .. } = pass(&scene, &repo, "Multiply.", &[]);
    for (fault, why) in [
        (Fault::Down, "502"),
        (Fault::RateLimited, "ends at 2027-01-15T08:00"),
    ] {
        github.state().fault = Some(fault);
        scene.ctl(&["publish", &job]).fails_saying(1, why);
        assert_eq!(on_remote(&scene), format!("{branch}\nmain"));
        assert_says(
            scene.show(&job)["published"]["url"].clone(),
            "/compare/main...",
        );
    }
    for fault in [Fault::LosesAnswer, Fault::AnswersTwice] {
        github.state().fault = Some(fault);
        let job = pass(&scene, &repo, "Multiply again.", &[]).job;
        let before = github.state().pulls.len();
        assert_says(scene.ctl(&["publish", &job]).exits(0), "/pull/");
        assert_eq!(github.state().pulls.len(), before + 1);
    }
}

#[test]
fn a_pull_request_that_is_over_is_not_brought_back() {
    let (scene, github, repo) = on_github();
    let Passed { job, branch, .. } = pass(&scene, &repo, "Multiply.", &[]);
    scene.ctl(&["publish", &job]).exits(0);
    scene.git("remote.git", &format!("branch -D {branch}"));
    github.state().pulls[0]["state"] = "closed".into();
    scene.ctl(&["publish", &job]).fails_saying(1, "was closed");
    github.state().pulls[0]["merged_at"] = "2026-01-01T00:00:00Z".into();
    scene
        .ctl(&["publish", &job])
        .fails_saying(0, "has been merged");
    assert_eq!(on_remote(&scene), "main");
    commit_on(&scene, &repo, &branch, "mine.txt");
    assert_says(scene.ctl(&["publish", &job]).exits(0), "/pull/2");
}

#[test]
fn a_token_goes_only_to_its_own_forge() {
    let (mut scene, github, repo) = on_github();
    let Passed { job, .. } = pass(&scene, &repo, "Multiply.", &[]);
    let other = Receiver::start(|_| (200, r#"{"version": "1.25.0"}"#.into()));
    github.state().fault = Some(Fault::RedirectsTo(other.url.clone()));
    scene.ctl(&["publish", &job]).fails_saying(1, "301");
    assert!(other.requests().is_empty());

    github.state().fault = None;
    scene.env.remove("GH_ENTERPRISE_TOKEN");
    for name in ["GH_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN"] {
        scene.env.insert(name.into(), "of-another-site".into());
    }
    scene
        .ctl(&["publish", &job])
        .fails_saying(3, "Set GH_ENTERPRISE_TOKEN");
    assert_eq!(github.state().logins.len(), 1);
    scene
        .env
        .insert("GH_ENTERPRISE_TOKEN".into(), "expired".into());
    scene
        .ctl(&["publish", &job])
        .fails_saying(3, "Bad credentials");

    pretend_origin_is(&scene, &repo, &format!("{}/team/shop.git", other.url));
    scene
        .ctl(&["publish", &job])
        .fails_saying(3, "Set GITEA_URL");
    let asked: Vec<_> = other
        .requests()
        .into_iter()
        .map(|request| request.path)
        .collect();
    assert_eq!(asked, ["/api/v1/version"]);
}

#[test]
fn a_review_gives_only_what_is_new_open_and_from_a_writer() {
    let (scene, github, repo) = on_github();
    let Passed { job, .. } = pass(&scene, &repo, "Multiply.", &[]);
    let from_review = || scene.ctl(&["revise", &job, "--from-review"]);
    from_review().fails_saying(1, "has not been published");
    scene.ctl(&["publish", &job]).exits(0);
    let by = |id: u64, login: &str, body: &str, more: Value| {
        let mut comment =
            json!({"id": id, "node_id": format!("N{id}"), "user": {"login": login}, "body": body});
        comment
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        comment
    };
    let mut state = github.state();
    state.reviews = vec![
        by(1, "writer", "No: approval", json!({"state": "APPROVED"})),
        by(2, "writer", "No: dismissed", json!({"state": "DISMISSED"})),
        by(
            3,
            "writer",
            "Yes: review",
            json!({"state": "CHANGES_REQUESTED"}),
        ),
    ];
    let on_line = json!({"path": "a.py", "diff_hunk": "@@ -1 +1 @@\n+a = 1", "position": null});
    state.line_comments = vec![
        by(4, "writer", "Yes: line", on_line.clone()),
        by(5, "writer", "No: resolved", on_line),
        by(
            6,
            "writer",
            "No: its reply",
            json!({"path": "a.py", "in_reply_to_id": 5}),
        ),
    ];
    state.resolved = vec!["N5"];
    state.conversation = vec![
        by(7, "reader", "No: reader", json!({})),
        by(8, "helper[bot]", "No: bot", json!({})),
        by(9, "gone", "No: deleted account", json!({"user": null})),
        by(
            10,
            "writer",
            "No: hidden",
            json!({"minimized": {"reason": "outdated"}}),
        ),
        by(11, "writer", "Yes: conversation", json!({})),
    ];
    state.pulls[0]["head"]["sha"] = "1".repeat(40).into();
    drop(state);
    from_review().fails_saying(1, "git fetch origin");
    github.state().pulls[0]["head"]["sha"] = scene.show(&job)["commit"].clone();

    let first = from_review().exits(0);
    let goal = scene.show(&first)["goal"].to_string();
    assert_eq!(
        (goal.matches("Yes: ").count(), goal.matches("No: ").count()),
        (3, 0),
        "{goal}"
    );
    from_review().fails_saying(0, "no comment is new");
    github.state().conversation[4]["body"] = "Edited since".into();
    from_review().fails_saying(1, "is still queued");
    scene.model.script([write("shop/tax.py", "RATE = 7\n")]);
    scene.drain(&[]);
    let second = scene.show(&from_review().exits(0));
    assert_eq!(second["follows"], first);
    assert_says(
        second["goal"].clone(),
        "writer wrote:\nEdited since\n\nThe earlier goal",
    );

    scene.ctl(&["publish", &job]).exits(0);
    let body = github.state().pulls[0]["body"].to_string();
    assert_eq!(body.matches("> Multiply.").count(), 1, "{body}");
    assert!(
        body.contains("> Yes: line") && !body.contains("later commits"),
        "{body}"
    );
}
