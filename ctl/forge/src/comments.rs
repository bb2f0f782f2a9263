//! The comments on a pull request that still ask for something.

use std::collections::HashSet;

use agentloop_proto::{Error, Result};
use agentloop_text as text;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::{Forge, User};
use crate::site::Kind;

/// GitHub's REST API does not tell which threads are resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { id } } }
    }
  } }
}";

/// A review, a comment on a line, or one in the conversation. Each has only some of the fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    /// Null for an account that was deleted.
    pub user: Option<User>,
    pub body: Option<String>,
    pub path: Option<String>,
    /// The patch up to the line that is meant.
    pub diff_hunk: Option<String>,
    state: String,
    pull_request_review_id: Option<u64>,
    // Only GitHub has these.
    node_id: String,
    in_reply_to_id: Option<u64>,
    minimized: Value,
    // Only Gitea has these.
    dismissed: bool,
    comments_count: u64,
    resolver: Option<User>,
    position: Option<u64>,
    original_position: Option<u64>,
}

impl Comment {
    /// For a review.
    fn is_withheld(&self) -> bool {
        self.dismissed || matches!(self.state.as_str(), "PENDING" | "DISMISSED")
    }

    /// Gitea has no threads. A conversation is all that is said of one line.
    fn line(&self) -> (Option<String>, Option<u64>, Option<u64>) {
        (self.path.clone(), self.position, self.original_position)
    }
}

/// Reviews first, then comments on lines, then the conversation, each oldest first.
pub async fn open_comments(forge: &Forge, pull_request: u64) -> Result<Vec<Comment>> {
    let number = &pull_request.to_string();
    let mut reviews: Vec<Comment> = forge
        .api
        .list(forge.url(&["pulls", number, "reviews"])?)
        .await?;
    let mut on_lines = match forge.kind {
        Kind::GitHub => unresolved_on_github(forge, pull_request).await?,
        Kind::Gitea => unresolved_on_gitea(forge, number, &reviews).await?,
    };
    let withheld = reviews.iter().filter(|review| review.is_withheld());
    let withheld: HashSet<_> = withheld.map(|review| Some(review.id)).collect();
    on_lines.retain(|comment| !withheld.contains(&comment.pull_request_review_id));
    // An approval's own words ask for nothing.
    reviews.retain(|review| !review.is_withheld() && review.state != "APPROVED");
    let conversation = forge
        .api
        .list(forge.url(&["issues", number, "comments"])?)
        .await?;

    let mut comments = Vec::from_iter([reviews, on_lines, conversation].into_iter().flatten());
    comments.retain(|comment| {
        let body = comment.body.as_deref().unwrap_or_default();
        !body.trim().is_empty() && comment.minimized.is_null()
    });
    Ok(comments)
}

async fn unresolved_on_gitea(
    forge: &Forge,
    number: &str,
    reviews: &[Comment],
) -> Result<Vec<Comment>> {
    let mut comments: Vec<Comment> = Vec::new();
    for review in reviews.iter().filter(|review| review.comments_count > 0) {
        let url = forge.url(&[
            "pulls",
            number,
            "reviews",
            &review.id.to_string(),
            "comments",
        ])?;
        comments.append(&mut forge.api.list(url).await?);
    }
    comments.sort_by_key(|comment| comment.id);
    // Only a conversation's first comment is marked, and replies join that comment's review.
    let conversation = |comment: &Comment| (comment.pull_request_review_id, comment.line());
    let resolved = comments.iter().filter(|comment| comment.resolver.is_some());
    let resolved: HashSet<_> = resolved.map(conversation).collect();
    comments.retain(|comment| !resolved.contains(&conversation(comment)));
    Ok(comments)
}

async fn unresolved_on_github(forge: &Forge, number: u64) -> Result<Vec<Comment>> {
    let url = forge.url(&["pulls", &number.to_string(), "comments"])?;
    let mut comments: Vec<Comment> = forge.api.list(url).await?;
    if comments.is_empty() {
        return Ok(comments);
    }
    let openers = openers_of_resolved_threads(forge, number).await?;
    let resolved = comments
        .iter()
        .filter(|comment| openers.contains(&comment.node_id));
    let resolved: HashSet<u64> = resolved.map(|comment| comment.id).collect();
    // A reply names the first comment of its thread.
    comments.retain(|comment| !resolved.contains(&comment.in_reply_to_id.unwrap_or(comment.id)));
    Ok(comments)
}

/// The node id of the first comment in each.
async fn openers_of_resolved_threads(forge: &Forge, number: u64) -> Result<HashSet<String>> {
    // It is `/graphql` on github.com, and `/api/graphql` beside a server's `/api/v3/`.
    let url = forge.api.url("../graphql")?;
    let (owner, name) = forge.owner_and_name();
    let mut openers = HashSet::new();
    let mut after = Value::Null;
    loop {
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        let query = json!({"query": THREADS, "variables": variables});
        let answer = forge
            .api
            .persist(Method::POST, url.clone(), Some(&query))
            .await?;
        let answer: Value = forge.api.read(answer)?;
        let threads = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
        // GraphQL's errors come with the status 200.
        let Some(page) = threads["nodes"].as_array() else {
            let said = answer["errors"][0]["message"].as_str().unwrap_or_default();
            return Err(Error::failed(format!(
                "GitHub does not tell which comments are resolved: {}",
                text::one_line(said, 500)
            )));
        };
        for thread in page.iter().filter(|thread| thread["isResolved"] == true) {
            openers.extend(
                thread["comments"]["nodes"][0]["id"]
                    .as_str()
                    .map(String::from),
            );
        }
        let next = &threads["pageInfo"]["endCursor"];
        if threads["pageInfo"]["hasNextPage"] != true || *next == after {
            return Ok(openers);
        }
        after = next.clone();
    }
}
