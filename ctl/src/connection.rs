//! Reaching a root's coordinator: the one that is running, or one started in this process.

use std::time::{Duration, Instant};

use agentloop_coordinator::{Config, Coordinator, Mode};
use agentloop_disk as disk;
use agentloop_proto::link::{ConnectString, Link};
use agentloop_proto::v1::GetStatusRequest;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_text as text;

use crate::render;

/// How long to wait for other `ctl` calls that have the root open.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Target {
    Root(Box<Config>),
    Remote(ConnectString),
}

pub struct Connection {
    pub link: Link,
    /// The coordinator, if it runs in this process.
    pub hosted: Option<Coordinator>,
}

impl Target {
    pub fn root(&self) -> Option<&Root> {
        if let Self::Root(config) = self {
            Some(&config.root)
        } else {
            None
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        match self {
            Self::Root(config) => host_or_attach(config).await,
            Self::Remote(remote) => Ok(Connection {
                link: Link::remote(remote)?,
                hosted: None,
            }),
        }
    }

    /// Connects for the length of `work`.
    pub async fn with<T>(&self, work: impl AsyncFnOnce(&Link) -> Result<T>) -> Result<T> {
        let connection = self.connect().await?;
        let done = work(&connection.link).await;
        connection.close().await;
        done
    }
}

impl Connection {
    /// What was committed stands even if the root's files cannot be brought up to date now.
    pub async fn close(self) {
        if let Some(hosted) = self.hosted
            && let Err(error) = hosted.close().await
        {
            render::note(format!("warning: {error}"));
        }
    }
}

pub async fn host_or_attach(config: &Config) -> Result<Connection> {
    let root = &config.root;
    let started = Instant::now();
    loop {
        if let Some(hosted) = Coordinator::start(config.clone()).await? {
            tracing::debug!(root = %root.path().display(), "hosting the coordinator");
            return Ok(Connection {
                link: hosted.link(),
                hosted: Some(hosted),
            });
        }
        if let Some(link) = attach(root).await? {
            tracing::debug!(root = %root.path().display(), "attached to the running service");
            return Ok(Connection { link, hosted: None });
        }
        if config.mode == Mode::OneJob || started.elapsed() > PATIENCE {
            let message = format!(
                "another agentloop process has {} open and does not answer. End it",
                root.path().display()
            );
            return Err(Error::new(ErrorKind::NeedsPerson, message));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// `None` if no service answers.
async fn attach(root: &Root) -> Result<Option<Link>> {
    // A service and a `run` write their address. Without one, the root is open for another `ctl` call,
    // which is soon over.
    if !root.address_file().exists() {
        return Ok(None);
    }
    let Some(token) = disk::read_if_present(&root.operator_token())? else {
        return Ok(None);
    };
    // A damaged token is sent as an empty one, and the service's refusal is what is shown.
    let token = text::decode_exactly(&token).unwrap_or_default();
    let link = Link::by_address_file(&root.address_file(), &token)?;
    let error = match link.admin().get_status(GetStatusRequest {}).await {
        Ok(_) => return Ok(Some(link)),
        Err(status) => Error::from(status),
    };
    if error.kind != ErrorKind::Unavailable {
        return Err(error);
    }
    tracing::debug!(%error, "the service does not answer");
    Ok(None)
}
