//! A setting that is never printed.

use serde::Deserialize;

use crate::notify::undelivered::Undelivered;

/// `env:NAME` reads it from the service's environment.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn as_written(&self) -> &str {
        &self.0
    }

    pub fn reveal(&self) -> Result<String, Undelivered> {
        let Some(name) = self.0.strip_prefix("env:") else {
            return Ok(self.0.clone());
        };
        match std::env::var(name) {
            Ok(value) => Ok(value.trim().into()),
            // The error could show the value.
            Err(_) => Err(Undelivered::for_now(format!(
                "the variable {name} is not set"
            ))),
        }
    }
}
