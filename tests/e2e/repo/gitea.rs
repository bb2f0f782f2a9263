//! The way from a goal to a merge, against a real Gitea.

use agentloop_tests::gitea::{Gitea, PASSWORD};
use agentloop_tests::model::write;
use agentloop_tests::shop::{self, SOURCE};
use agentloop_tests::until_true;
use serde_json::json;

use super::publishing::{Passed, pass};
use crate::{assert_says, scene};

const SHOP: &str = "repos/owner/shop";

#[test]
#[ignore = "needs Gitea"]
fn a_review_comment_becomes_a_commit_on_the_same_pull_request() {
    let scene = scene();
    let gitea = Gitea::start(&scene);
    let get = |path: &str| gitea.api("owner", &format!("GET {SHOP}/{path}"), json!(null));
    let post = |user, path: &str, body| gitea.api(user, &format!("POST {SHOP}/{path}"), body);
    gitea.api(
        "owner",
        "POST user/repos",
        json!({"name": "shop", "private": true}),
    );
    for (user, permission) in [("writer", "write"), ("reader", "read")] {
        let call = format!("PUT {SHOP}/collaborators/{user}");
        gitea.api("owner", &call, json!({"permission": permission}));
    }
    post("owner", "issues", json!({"title": "Another matter"}));

    // The login is the one that git has, of a person who is no admin.
    let repo = scene.repo(&shop::FILES);
    let login = gitea.url.replace("://", &format!("://writer:{PASSWORD}@"));
    scene.write("home/.git-credentials", format!("{login}\n"));
    scene.git(&repo, "config credential.helper store");
    scene.git(
        &repo,
        &format!("remote add origin {}/owner/shop.git", gitea.url),
    );
    scene.git(&repo, "push -q -u origin main");
    let goal = "Multiply the price.\n\nThis closes #1, says @reader. <b>[x](y)</b> $a$";
    let Passed { job, branch, .. } = pass(&scene, &repo, goal, &[]);
    let link = scene.ctl(&["publish", &job]).exits(0);
    assert_eq!(link, format!("{}/owner/shop/pulls/2", gitea.url));
    assert_eq!(scene.ctl(&["publish", &job]).exits(0), link);
    let pull = get("pulls/2");
    assert_eq!(pull["head"]["ref"], branch);
    let page = post(
        "owner",
        "markup",
        json!({"Text": pull["body"], "Mode": "comment"}),
    );
    assert_says(page.clone(), "&lt;b&gt;[x](y)&lt;/b&gt; $a$");
    let page = page.as_str().unwrap();
    assert!(
        !page.contains("/issues/1") && !page.contains("/reader"),
        "{page}"
    );

    let on_line =
        |line: u32, body: &str| json!({"path": SOURCE, "new_position": line, "body": body});
    let review = |user, event: &str, body: &str, comments| {
        post(
            user,
            "pulls/2/reviews",
            json!({"event": event, "body": body, "comments": comments}),
        )
    };
    review(
        "reader",
        "COMMENT",
        "Stranger one",
        json!([on_line(1, "Stranger two")]),
    );
    post(
        "reader",
        "issues/2/comments",
        json!({"body": "Stranger three"}),
    );
    review("owner", "APPROVED", "Looks fine", json!([]));
    review(
        "owner",
        "REQUEST_CHANGES",
        "เพิ่มภาษีด้วย",
        json!([on_line(2, "Name the rate")]),
    );
    post(
        "writer",
        "issues/2/comments",
        json!({"body": "Keep it short"}),
    );
    review(
        "writer",
        "PENDING",
        "Unsent one",
        json!([on_line(1, "Unsent two")]),
    );

    let revised = scene.ctl(&["revise", &job, "--from-review"]);
    assert_says(
        revised.stderr.clone(),
        "comments of reader, who may not write",
    );
    let revision = revised.exits(0);
    scene.model.script([write("shop/tax.py", "RATE = 7\n")]);
    scene.drain(&[]);
    let shown = scene.reaches(&revision, "done");
    let goal = shown["goal"].as_str().unwrap();
    for taken in [
        "เพิ่มภาษีด้วย",
        "price * count\nowner wrote:\nName the rate",
        "Keep it short",
    ] {
        assert_says(goal, taken);
    }
    for left_out in ["Stranger", "Looks fine", "Unsent"] {
        assert!(!goal.contains(left_out), "{goal}");
    }
    assert_eq!(
        scene.ctl(&["revise", &revision, "--from-review"]).exits(0),
        ""
    );

    assert_eq!(scene.ctl(&["publish", &job]).exits(0), link);
    until_true("the pull request to gain the commit", || {
        get("pulls/2/commits")[0]["sha"] == shown["commit"]
    });
    assert_says(get("pulls/2")["body"].clone(), "## Revision");
    assert_eq!(get("pulls?state=all").as_array().unwrap().len(), 1);
    let events = get("issues/1/timeline");
    let events = events.as_array().unwrap();
    assert!(
        events.iter().all(|event| event["type"] == "commit_ref"),
        "{events:?}"
    );
}
