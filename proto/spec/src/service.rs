//! The servers that a job's tests need. The doc comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Amount, Argv};

const MAX_SERVICES: usize = 16;

/// A server that runs in the sandbox beside each check and each of the model's commands.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with \"name\", \"argv\" and \"port\""
)]
pub struct Service {
    pub name: String,
    /// It starts at the project's top. Keep its data in the temporary folder.
    pub argv: Argv,
    /// It is ready once it listens on this port of localhost.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u32,
    /// More environment variables.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Seconds until it must listen. Default: 30.
    timeout: Option<Amount>,
}

impl Service {
    pub fn timeout(&self) -> Duration {
        self.timeout
            .map_or(Duration::from_secs(30), Amount::as_seconds)
    }
}

/// What is wrong with the list, if anything.
pub(crate) fn fault(services: &[Service]) -> Option<String> {
    if services.len() > MAX_SERVICES {
        return Some(format!("a job may have at most {MAX_SERVICES}"));
    }
    for (place, service) in services.iter().enumerate() {
        let Service { name, port, .. } = service;
        if name.trim().is_empty() {
            return Some("one has an empty \"name\"".into());
        }
        if !(1..=65535).contains(port) {
            return Some(format!("the port of {name:?} must be from 1 to 65535"));
        }
        let is_unfit = |variable: &String| variable.is_empty() || variable.contains(['=', '\0']);
        if service.env.keys().any(is_unfit) || service.env.values().any(|it| it.contains('\0')) {
            return Some(format!(
                "the \"env\" of {name:?} has a variable that cannot be set"
            ));
        }
        for earlier in &services[..place] {
            if earlier.name == *name {
                return Some(format!("two are named {name:?}. Rename one"));
            }
            if earlier.port == *port {
                return Some(format!("two have port {port}. Give each its own"));
            }
        }
    }
    None
}
