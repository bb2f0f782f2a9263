//! A pull request's review, as the text of a revision.

use std::collections::BTreeMap;

use agentloop_proto::v1::Publication;
use agentloop_proto::{Error, Result, digest};
use agentloop_text as text;

use crate::branch::Branch;
use crate::comments::{Comment, open_comments};
use crate::forge::Forge;
use crate::pull_request::PullRequest;
use crate::remote::Remote;
use crate::site::{Named, Site};
use crate::writers::{Access, access_of};

const MAX_COMMENT_BYTES: usize = 8000;
const LINES_OF_CONTEXT: usize = 4;

#[derive(Default)]
pub struct Review {
    /// Empty if no comment is new.
    pub text: String,
    /// The comments in the text, as a publication's `taken_comments` has them.
    pub taken: Vec<String>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The open comments of people who may write to the repository, but for those that were taken
/// before. What does not fit in `max_bytes` is left for the next time.
pub async fn read_review(
    branch: &Branch,
    published: &Publication,
    max_bytes: usize,
) -> Result<Review> {
    let remote = Remote::choose(branch, Some(&published.remote))?;
    let mut site = None;
    if let Some(address) = &remote.address {
        site = Site::of(address, &Named::in_environment()?).await?;
    }
    let Some(site) = site else {
        return Err(Error::refused(format!(
            "{} is not on GitHub or Gitea, so its comments cannot be read. Give the text instead",
            remote.name
        )));
    };
    let forge = Forge::open(&site, &remote, &branch.repository).await?;
    let Some(request) = PullRequest::open_from(&forge, &branch.name).await? else {
        return Err(Error::refused(format!(
            "{} has no open pull request on {}. `ctl publish` opens one",
            branch.name, remote.name
        )));
    };
    if !branch.holds(&request.head.sha)? {
        return Err(Error::refused(format!(
            "the pull request has commits that {1} lacks here, so a revision could not join it. \
             Look them over, and get them with: git fetch {0} {1}:{1}",
            remote.name, branch.name
        )));
    }
    let mut comments = open_comments(&forge, request.number).await?;
    comments.retain(|comment| !published.taken_comments.contains(&key_of(comment)));
    gather(&forge, &comments, max_bytes).await
}

async fn gather(forge: &Forge, comments: &[Comment], max_bytes: usize) -> Result<Review> {
    let mut review = Review::default();
    let mut authors = BTreeMap::new();
    let mut left = 0;
    for comment in comments {
        let Some(author) = comment.user.as_ref().map(|user| user.login.as_str()) else {
            continue;
        };
        if !authors.contains_key(author) {
            authors.insert(author, access_of(forge, author).await?);
        }
        if authors[author] != Access::Writes {
            continue;
        }
        let passage = passage(comment, author);
        if review.text.len() + passage.len() > max_bytes {
            left += 1;
            continue;
        }
        review.text += &passage;
        review.taken.push(key_of(comment));
    }
    for (access, why) in [
        (Access::DoesNotWrite, "who may not write to the repository"),
        (
            Access::Unknown,
            "whose rights the forge tells only to an admin's token",
        ),
    ] {
        let logins = authors.iter().filter(|(_, has)| **has == access);
        let logins = text::list(logins.map(|(login, _)| login), 10);
        if !logins.is_empty() {
            review
                .notes
                .push(format!("left out the comments of {logins}, {why}"));
        }
    }
    if left > 0 {
        let comments = text::count(left, "comment");
        review.notes.push(format!(
            "{comments} did not fit. The next --from-review takes them"
        ));
    }
    Ok(review)
}

/// A comment that was edited says something new, so it is taken again.
fn key_of(comment: &Comment) -> String {
    let body = comment.body.as_deref().unwrap_or_default();
    let is_on_line = comment.path.is_some();
    format!(
        "{}-{}",
        comment.id,
        &digest(format!("{is_on_line}{body}"))[..12]
    )
}

fn passage(comment: &Comment, author: &str) -> String {
    let body = comment
        .body
        .as_deref()
        .unwrap_or_default()
        .replace("\r\n", "\n");
    let body = text::shorten(body.trim(), MAX_COMMENT_BYTES);
    let Some(path) = &comment.path else {
        return format!("{author} wrote:\n{body}\n\n");
    };
    let hunk = comment.diff_hunk.as_deref().unwrap_or_default();
    let lines: Vec<_> = hunk
        .lines()
        .filter(|line| !line.starts_with("@@"))
        .collect();
    let mut context = String::new();
    for line in &lines[lines.len().saturating_sub(LINES_OF_CONTEXT)..] {
        context += &format!("    {}\n", text::shorten(line, 300));
    }
    if context.is_empty() {
        return format!("{author} wrote on {path}:\n{body}\n\n");
    }
    format!("On {path}, at the last of these lines:\n{context}{author} wrote:\n{body}\n\n")
}
