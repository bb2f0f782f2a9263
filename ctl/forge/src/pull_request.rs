//! Finding, opening and updating a branch's pull request.

use agentloop_proto::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::description::{Description, replace_in};
use crate::forge::Forge;
use crate::site::Kind;

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    state: String,
    merged_at: Option<String>,
    body: Option<String>,
    pub head: Head,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    branch: String,
    pub sha: String,
    /// Null for a fork that was deleted.
    #[serde(default)]
    repo: Value,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    pub async fn numbered(forge: &Forge, number: u64) -> Result<Self> {
        let url = forge.url(&["pulls", &number.to_string()])?;
        forge.api.get(url).await
    }

    /// The open one from this branch, whoever opened it. A fork may have a branch of the same name.
    pub async fn open_from(forge: &Forge, branch: &str) -> Result<Option<Self>> {
        let mut url = forge.url(&["pulls"])?;
        url.query_pairs_mut().append_pair("state", "open");
        if forge.kind == Kind::GitHub {
            let (owner, _name) = forge.owner_and_name();
            url.query_pairs_mut()
                .append_pair("head", &format!("{owner}:{branch}"));
        }
        let open: Vec<Self> = forge.api.list(url).await?;
        Ok(open.into_iter().find(|request| {
            request.head.branch == branch && request.head.repo["id"] == forge.repository.id
        }))
    }

    pub async fn create(forge: &Forge, new: NewPullRequest<'_>) -> Result<Self> {
        let Description { title, body } = new.description;
        let mut fields =
            json!({"title": title, "body": body, "head": new.branch, "base": new.base});
        match forge.kind {
            Kind::GitHub if new.is_draft => fields["draft"] = true.into(),
            Kind::Gitea if new.is_draft => fields["title"] = format!("WIP: {title}").into(),
            _ => {}
        }
        let sent = forge
            .api
            .send(Method::POST, forge.url(&["pulls"])?, Some(&fields))
            .await;
        let error = match sent.and_then(|answer| forge.api.read(answer)) {
            Ok(created) => return Ok(created),
            Err(error) => error,
        };
        // The request may have arrived although its answer did not, or arrived twice.
        match Self::open_from(forge, new.branch).await {
            Ok(Some(created)) => Ok(created),
            _ => Err(error),
        }
    }

    /// The title, and whatever people wrote around our part of the body, stay.
    pub async fn update(&self, forge: &Forge, description: &Description) -> Result<()> {
        let old = self.body.as_deref().unwrap_or_default();
        let new = replace_in(old, &description.body);
        if new == old {
            return Ok(());
        }
        let url = forge.url(&["pulls", &self.number.to_string()])?;
        let fields = json!({"body": new});
        let answer = forge.api.persist(Method::PATCH, url, Some(&fields)).await?;
        forge.api.read::<Value>(answer)?;
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub description: &'a Description,
    pub is_draft: bool,
}
