//! Reaching a root's coordinator: the one that is running, or one started in this process.

use std::time::{Duration, Instant};

use agentloop_coordinator::{Config, Coordinator, Mode};
use agentloop_disk as disk;
use agentloop_proto::link::{ConnectString, Link};
use agentloop_proto::v1::GetStatusRequest;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_text as text;

/// How long to wait for other `ctl` calls that have the root open.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Target {
    Root(Box<Config>),
    Remote(ConnectString),
}

pub struct Connection {
    pub link: Link,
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
            crate::render::note(format!("warning: {error}"));
        }
    }
}

pub async fn host_or_attach(config: &Config) -> Result<Connection> {
    let (root, started) = (&config.root, Instant::now());
    loop {
        if let Some(hosted) = Coordinator::start(config.clone()).await? {
            return Ok(Connection {
                link: hosted.link(),
                hosted: Some(hosted),
            });
        }
        // Only a service writes its address. Without one, the root is open for another `ctl` call, which is soon over.
        if let (true, Some(token)) = (
            root.address_file().exists(),
            disk::read_if_present(&root.operator_token())?,
        ) {
            let link = Link::by_address_file(
                &root.address_file(),
                &text::decode_exactly(&token).unwrap_or_default(),
            )?;
            match link
                .admin()
                .get_status(GetStatusRequest {})
                .await
                .map_err(Error::from)
            {
                Ok(_) => return Ok(Connection { link, hosted: None }),
                Err(error) if error.kind != ErrorKind::Unavailable => return Err(error),
                Err(_) => {}
            }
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
