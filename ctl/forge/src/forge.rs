//! One repository on GitHub or Gitea, whose APIs mostly agree.

use std::path::Path;

use agentloop_proto::Result;
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use crate::api::Api;
use crate::login;
use crate::remote::Remote;
use crate::site::{Kind, Site};

pub struct Forge {
    pub kind: Kind,
    pub api: Api,
    pub repository: Repository,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: u64,
    /// As it is called now, which the remote may not know.
    pub full_name: String,
    pub default_branch: String,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

impl Forge {
    pub async fn open(site: &Site, remote: &Remote, clone: &Path) -> Result<Self> {
        let api = Api::new(site.api.clone(), login::find(site, remote, clone)?)?;
        let url = api.url(&format!("repos/{}", site.repository))?;
        Ok(Self {
            kind: site.kind,
            repository: api.get(url).await?,
            api,
        })
    }

    /// An address below the repository's. Each part is escaped.
    pub fn url(&self, parts: &[&str]) -> Result<Url> {
        let mut url = self.api.url("repos")?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(self.repository.full_name.split('/'))
                .extend(parts);
        }
        Ok(url)
    }

    pub fn owner_and_name(&self) -> (&str, &str) {
        self.repository
            .full_name
            .split_once('/')
            .unwrap_or_default()
    }

    pub async fn has_branch(&self, branch: &str) -> Result<bool> {
        let parts = Vec::from_iter(["branches"].into_iter().chain(branch.split('/')));
        let answer = self.api.ask(self.url(&parts)?).await?;
        match answer.status {
            StatusCode::NOT_FOUND => Ok(false),
            status if status.is_success() => Ok(true),
            _ => Err(self.api.refusal(&answer)),
        }
    }
}
