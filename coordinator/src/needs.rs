//! What a job needs of a worker, and what a worker offers.

use agentloop_proto::v1::WorkerInfo;
use agentloop_spec::{Isolation, Os, Spec};
use agentloop_text as text;
use serde::{Deserialize, Serialize};

/// The stored form of a spec's [`Os`], and what a worker says that it runs on.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    Linux,
    Macos,
    Windows,
}

impl Platform {
    /// `None` for a system that no spec can ask for.
    pub fn of_worker(worker: &WorkerInfo) -> Option<Self> {
        worker.os.parse().ok()
    }
}

impl From<Os> for Platform {
    fn from(os: Os) -> Self {
        match os {
            Os::Linux => Self::Linux,
            Os::Macos => Self::Macos,
            Os::Windows => Self::Windows,
        }
    }
}

/// Stored as JSON with each job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    pub os: Option<Platform>,
    pub labels: Vec<String>,
    pub sandbox: bool,
    pub python: bool,
    pub private_loopback: bool,
    pub engine: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Offer {
    pub os: Option<Platform>,
    pub labels: Vec<String>,
    pub sandbox: bool,
    pub python: bool,
    pub private_loopback: bool,
    pub engine: bool,
}

impl Offer {
    pub fn of(worker: &WorkerInfo) -> Self {
        Self {
            os: Platform::of_worker(worker),
            labels: worker.labels.clone(),
            sandbox: worker.isolation.parse() == Ok(Isolation::Sandbox),
            python: worker.has_python,
            private_loopback: worker.has_private_loopback,
            engine: worker.has_engine,
        }
    }
}

impl Needs {
    pub fn of(spec: &Spec) -> Self {
        Self {
            os: spec.requires.os.map(Platform::from),
            labels: spec.requires.labels.clone(),
            sandbox: spec.needs_sandbox(),
            python: spec.needs_python(),
            private_loopback: spec.needs_private_loopback(),
            engine: spec.image.is_some(),
        }
    }

    /// `Db::job_for_worker` has the same rule in SQL, and a test holds the two together.
    pub fn are_met_by(&self, offer: &Offer) -> bool {
        let has_os = self.os.is_none() || self.os == offer.os;
        let has_labels = self.labels.iter().all(|label| offer.labels.contains(label));
        let has_sandbox = offer.sandbox || !self.sandbox;
        let has_python = offer.python || !self.python;
        let has_loopback = offer.private_loopback || !self.private_loopback;
        let has_engine = offer.engine || !self.engine;
        has_os && has_labels && has_sandbox && has_python && has_loopback && has_engine
    }

    /// For a person. Empty if any worker will do.
    pub fn describe(&self) -> String {
        let mut phrases = Vec::new();
        for label in &self.labels {
            phrases.push(format!("the label {}", text::quoted(label)));
        }
        if let Some(os) = self.os {
            phrases.push(format!("the OS {os}"));
        }
        if self.sandbox {
            phrases.push("a sandbox".into());
        }
        if self.python {
            phrases.push("Python".into());
        }
        if self.private_loopback {
            phrases.push("a private loopback for its services".into());
        }
        if self.engine {
            phrases.push("Podman or Docker for its image".into());
        }
        phrases.join(" and ")
    }
}
