//! The mechanisms by name, so that a supervisor can be told of one.

use serde::{Deserialize, Serialize};

use super::confinement::Confinement;
#[cfg(target_os = "linux")]
use super::linux::{landlock::Landlock, namespaces::Namespaces};
use super::plan::Plan;
use super::srt::Srt;
use crate::container::invocation::Container;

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
}

impl Sandbox {
    pub fn name(&self) -> &'static str {
        self.mechanism.confinement().name()
    }
}
