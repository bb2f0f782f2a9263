//! The mechanisms by name, so that a supervisor can be told of one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::confinement::Confinement;
#[cfg(target_os = "linux")]
use super::linux::{landlock::Landlock, namespaces::Namespaces};
use super::plan::Plan;
use super::srt::Srt;
use crate::container::invocation::Container;
use crate::spare::Spare;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Mechanism {
    #[cfg(target_os = "linux")]
    Namespaces,
    #[cfg(target_os = "linux")]
    Landlock,
    Srt(Srt),
    Container(Box<Container>),
}

impl Mechanism {
    pub fn confinement(&self) -> &dyn Confinement {
        match self {
            #[cfg(target_os = "linux")]
            Self::Namespaces => &Namespaces,
            #[cfg(target_os = "linux")]
            Self::Landlock => &Landlock,
            Self::Srt(srt) => srt,
            Self::Container(container) => container.as_ref(),
        }
    }
}

/// A mechanism, and the rules that it is to carry out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sandbox {
    pub(crate) mechanism: Mechanism,
    pub plan: Plan,
    /// Shared by the copies that one job's commands get.
    #[serde(skip)]
    spare: Option<Arc<Spare>>,
}

impl Sandbox {
    pub(crate) fn new(mechanism: Mechanism, plan: Plan) -> Self {
        Self {
            mechanism,
            plan,
            spare: None,
        }
    }

    /// From now on a supervisor is kept ready, until the last copy of this is dropped.
    pub(crate) fn keep_a_spare(&mut self) {
        if self.mechanism.confinement().starts_ahead() {
            let mechanism = serde_json::json!(self.mechanism).to_string();
            self.spare = Some(Arc::new(Spare::start(mechanism)));
        }
    }

    /// `None` for a command that needs the network, which a spare has left.
    pub(crate) fn spare(&self) -> Option<&Spare> {
        self.spare.as_deref().filter(|_| !self.plan.network)
    }

    pub fn name(&self) -> &'static str {
        self.mechanism.confinement().name()
    }
}
