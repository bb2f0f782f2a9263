//! The way from a goal to a merge, against a real Gitea.

use agentloop_tests::gitea::{Gitea, PASSWORD};
use agentloop_tests::shop;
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
    let events = get("issues/1/timeline");
    assert!(
        events
            .as_array()
            .unwrap()
            .iter()
            .all(|event| event["type"] == "commit_ref"),
        "{events}"
    );
}
