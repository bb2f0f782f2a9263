//! Takes out of commands' output what the model must not see or does not need.

use std::cmp::Reverse;
use std::path::{MAIN_SEPARATOR, Path};

use agentloop_output::without_colour;

/// A shorter value, such as "true", would be masked where it is no secret.
const SHORTEST_SECRET: usize = 6;

pub struct Mask {
    /// The longest first, so that a line is masked before a value in it.
    secrets: Vec<String>,
    workspace: String,
}

impl Mask {
    /// Each line of a secret text is masked. So is the value in a `name=value` or
    /// `"name": "value"` line, and the password in an address.
    pub fn new(secret_texts: &[String], workspace: &Path) -> Self {
        let mut secrets = Vec::new();
        for line in secret_texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
        {
            secrets.push(line.to_owned());
            if let Some((_, value)) = line.split_once(['=', ':']) {
                secrets.push(value.trim().trim_matches(['"', '\'', ',']).to_owned());
            }
            if let Some((login, _)) = line.rsplit_once('@')
                && let Some((_, password)) = login.rsplit_once(':')
            {
                secrets.push(password.to_owned());
            }
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self {
            secrets,
            workspace: format!("{}{MAIN_SEPARATOR}", workspace.display()),
        }
    }

    pub fn hide_secrets(&self, mut text: String) -> String {
        for secret in &self.secrets {
            if text.contains(secret) {
                text = text.replace(secret, "[secret]");
            }
        }
        text
    }

    /// Also drops colours, and makes paths relative.
    pub fn clean_output(&self, output: &str) -> String {
        let plain = without_colour(&output.replace("\r\n", "\n").replace('\0', ""));
        self.hide_secrets(plain)
            .replace(&format!("file://{}", self.workspace), "")
            .replace(&self.workspace, "")
    }
}
