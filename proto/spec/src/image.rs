//! The name of a container image.

use std::fmt;

use agentloop_text as text;
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_LENGTH: usize = 500;

/// Such as `python:3.12` or `registry.example:5000/team/tools@sha256:…`. It can never be read as
/// an engine's option, nor as a path on the worker.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct ImageName(String);

impl ImageName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ImageName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_part = |part: &str| {
            let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
            part.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
                && part.chars().all(is_allowed)
        };
        // Before a slash, a colon starts a port. Podman takes "dir:a/b" for a folder.
        let has_sound_port = name.rsplit_once('/').is_none_or(|(above, _)| {
            let port = above
                .split_once(':')
                .map(|(_, rest)| rest.split('/').next());
            port.flatten()
                .is_none_or(|port| port.parse::<u16>().is_ok())
        });
        if name.len() <= MAX_LENGTH && has_sound_port && name.split(['/', ':', '@']).all(is_part) {
            return Ok(Self(name));
        }
        Err(format!(
            "{} is not the name of an image, such as \"docker.io/library/python:3.12\"",
            text::quoted(text::shorten(&name, 100))
        ))
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_names_and_options_and_paths_are_not() {
        let is_name = |name: &str| ImageName::try_from(name.to_owned()).is_ok();
        for name in [
            "node",
            "python:3.12-slim",
            "host:5000/a/b_c:V1",
            "a/b@sha256:0f",
        ] {
            assert!(is_name(name), "{name}");
        }
        let paths = ["/tmp/a", "./a", "dir:/a", "dir:a/b", "docker://a"];
        for name in ["", "--privileged", "a b", "a:", "ภาพ", "a\n"]
            .into_iter()
            .chain(paths)
        {
            assert!(!is_name(name), "{name}");
        }
    }
}
