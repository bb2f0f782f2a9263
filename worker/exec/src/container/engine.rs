//! Podman or Docker: finding one that answers, and asking it for an image.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use agentloop_proto::{Context, Error, Result};
use agentloop_spec::ImageName;
use agentloop_text as text;
use serde::{Deserialize, Serialize};

use crate::environment::{self, Environment};

const TIME_TO_ANSWER: Duration = Duration::from_secs(60);
const TIME_TO_PULL: Duration = Duration::from_secs(1800);

/// How Podman and Docker say that they lack an image.
const NOT_STORED: [&str; 2] = ["image not known", "no such image"];

/// The starts of the names of the variables that lead an engine to its store, daemon and logins.
const SETTINGS: [&str; 9] = [
    "CONTAINER",
    "DOCKER_",
    "PODMAN_",
    "REGISTRY_AUTH_FILE",
    "STORAGE_",
    "XDG_",
    "DBUS_",
    "TMPDIR",
    "SSL_CERT_",
];

/// `--engine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum WantedEngine {
    Podman,
    Docker,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Podman,
    Docker,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Engine {
    pub(crate) kind: Kind,
    pub(crate) program: PathBuf,
}

/// An image in the engine's store.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Stored {
    pub id: String,
    #[serde(default)]
    config: Config,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    env: Option<Vec<String>>,
}

impl Stored {
    /// What its `ENV` lines set.
    pub fn variables(&self) -> Environment {
        let lines = self.config.env.iter().flatten();
        let pairs = lines.filter_map(|line| line.split_once('='));
        pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }
}

impl Engine {
    /// The first that answers. An error says why there is none, and what to do.
    pub async fn find(wanted: Option<WantedEngine>) -> Result<Self, String> {
        let kinds: &[Kind] = match wanted {
            Some(WantedEngine::None) => return Err("--engine is none".into()),
            // This very program supervises the command inside, and folders keep their paths there.
            _ if !cfg!(target_os = "linux") => {
                return Err("containers need a worker on Linux, such as one in WSL 2".into());
            }
            Some(WantedEngine::Podman) => &[Kind::Podman],
            Some(WantedEngine::Docker) => &[Kind::Docker],
            None => &[Kind::Podman, Kind::Docker],
        };
        let mut lacks = Vec::new();
        for &kind in kinds {
            let Ok(program) = which::which(kind.name()) else {
                lacks.push(format!("{} is not on PATH", kind.name()));
                continue;
            };
            let engine = Self { kind, program };
            match engine.answers().await {
                Ok(()) => return Ok(engine),
                Err(lack) => lacks.push(lack),
            }
        }
        Err(format!("{}. Install or start one", lacks.join("; ")))
    }

    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// A client alone would answer `--version`, but this needs the daemon or the store.
    async fn answers(&self) -> Result<(), String> {
        match self.ask(&["ps", "--quiet"], TIME_TO_ANSWER).await {
            Ok(_) => Ok(()),
            Err(said) => Err(format!("{} does not answer ({said})", self.name())),
        }
    }

    /// Pulls it only if it is not there. A refusal means that it cannot be had.
    pub(crate) async fn fetch(&self, image: &ImageName) -> Result<Stored> {
        let inspect = ["image", "inspect", image.as_str()];
        let mut described = self.ask(&inspect, TIME_TO_ANSWER).await;
        // Its exit code is the same for a full disk or a stopped daemon, which are not the spec's fault.
        let is_missing =
            |said: &String| NOT_STORED.iter().any(|it| said.to_lowercase().contains(it));
        if described.as_ref().is_err_and(is_missing) {
            let pull = ["pull", "--quiet", image.as_str()];
            if let Err(said) = self.ask(&pull, TIME_TO_PULL).await {
                let engine = self.name();
                return Err(Error::refused(format!(
                    "The image {image} is not on this worker, and {engine} cannot pull it: {said}\n\
                     Correct \"image\", or build it or run `{engine} login` as the worker's user."
                )));
            }
            described = self.ask(&inspect, TIME_TO_ANSWER).await;
        }
        let failure = format!("cannot inspect the image {image}");
        let json = described.map_err(|said| Error::failed(format!("{failure}: {said}")))?;
        let [stored] = serde_json::from_str(&json).context(&failure)?;
        Ok(stored)
    }

    /// The options with which a container's files belong to this user and group.
    pub(crate) async fn identity(&self, user: u32, group: u32) -> Result<Identity> {
        let mut identity = Identity {
            user,
            group,
            namespace: None,
        };
        if self.kind == Kind::Podman {
            identity.namespace = (user != 0).then(|| "keep-id".into());
            return Ok(identity);
        }
        let asking = ["info", "--format", "{{json .SecurityOptions}}"];
        let options = self.ask(&asking, TIME_TO_ANSWER).await;
        let options = options.map_err(|said| Error::failed(format!("docker info: {said}")))?;
        if options.contains("name=rootless") {
            // Its root is the user who runs it.
            (identity.user, identity.group) = (0, 0);
        } else if options.contains("name=userns") {
            identity.namespace = Some("host".into());
        }
        Ok(identity)
    }

    /// Returns its stdout, or else the end of what it said.
    async fn ask(&self, args: &[&str], timeout: Duration) -> Result<String, String> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(args).env_clear().envs(own_settings());
        let asking = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let Ok(answer) = tokio::time::timeout(timeout, asking).await else {
            return Err(format!("no answer in {} s", timeout.as_secs()));
        };
        let answer = answer.map_err(|error| error.to_string())?;
        if answer.status.success() {
            return Ok(String::from_utf8_lossy(&answer.stdout).into());
        }
        let said = String::from_utf8_lossy(&answer.stderr);
        let mut lines = said.lines().filter(|line| !line.trim().is_empty());
        Err(text::one_line(
            lines.next_back().unwrap_or("it gave no reason"),
            500,
        ))
    }
}

/// Who a command is inside its container.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub user: u32,
    pub group: u32,
    /// For `--userns`.
    pub namespace: Option<String>,
}

/// The engine's own environment, which has none of the worker's keys.
pub(crate) fn own_settings() -> Environment {
    let mut env = environment::own_environment();
    env.retain(|name, _| {
        matches!(name.as_str(), "PATH" | "HOME" | "USER" | "LOGNAME")
            || name.to_uppercase().ends_with("_PROXY")
            || SETTINGS.iter().any(|start| name.starts_with(start))
    });
    env
}
