//! Where an API key comes from: its variable, or the file that `VARIABLE_FILE` names.

use std::path::{Path, PathBuf};

use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;

use crate::options::variable;

const KEYS: [&str; 3] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
];

pub(crate) fn key_from(name: &str) -> Result<Option<String>> {
    match (variable(name), key_file(name)) {
        (key, None) => Ok(key),
        (None, Some(file)) => read_secret(&file).map(Some),
        (Some(_), Some(_)) => Err(Error::bad_input(format!(
            "both {name} and {name}_FILE are set. Keep one"
        ))),
    }
}

fn key_file(name: &str) -> Option<PathBuf> {
    variable(&format!("{name}_FILE")).map(PathBuf::from)
}

/// The files that hold keys, whichever provider is in use.
pub fn key_files() -> Vec<PathBuf> {
    KEYS.into_iter().filter_map(key_file).collect()
}

/// Reads a file that holds one secret and nothing else. No error quotes what is in it.
pub fn read_secret(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file)
        .cannot("read", file)
        .map_err(|error| Error::bad_input(error.message))?;
    let refusal = |why: &str| Error::bad_input(format!("{}: {why}", file.display()));
    let content = text::decode_exactly(&bytes).map_err(refusal)?;
    let secret = content.trim();
    if secret.is_empty() || secret.contains(char::is_whitespace) {
        return Err(refusal("it must hold the secret and nothing else"));
    }
    Ok(secret.into())
}
