//! Takes out of commands' output what the model must not see or does not need.

use std::path::Path;

/// A shorter value, such as "true", would be masked where it is no secret.
const SHORTEST_SECRET: usize = 6;

pub struct Mask {
    /// The longest first, so that a line is masked before a value in it.
    secrets: Vec<String>,
    workspace: String,
}

impl Mask {
    /// Each line of a secret text is masked, and so is the value in a `name=value` or `"name": "value"` line.
    pub fn new(secret_texts: impl IntoIterator<Item = String>, workspace: &Path) -> Self {
        let mut secrets = Vec::new();
        for text in secret_texts {
            for line in text.lines().map(str::trim) {
                let value = line
                    .split_once(['=', ':'])
                    .map(|(_, value)| value.trim().trim_matches(['"', '\'', ',']));
                let password = line
                    .rsplit_once('@')
                    .and_then(|(start, _)| start.rsplit_once(':'))
                    .map(|(_, password)| password);
                secrets.extend(
                    [Some(line), value, password]
                        .into_iter()
                        .flatten()
                        .filter(|part| part.len() >= SHORTEST_SECRET)
                        .map(String::from),
                );
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self {
            secrets,
            workspace: format!("{}{}", workspace.display(), std::path::MAIN_SEPARATOR),
        }
    }

    pub fn hide_secrets(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secret| {
            if text.contains(secret) {
                text.replace(secret, "[secret]")
            } else {
                text
            }
        })
    }

    /// Also drops colours, and makes paths relative.
    pub fn clean_output(&self, output: &str) -> String {
        let plain = if output.contains('\x1b') {
            console::strip_ansi_codes(output)
        } else {
            output.into()
        };
        self.hide_secrets(plain.replace("\r\n", "\n").replace('\0', ""))
            .replace(&format!("file://{}", self.workspace), "")
            .replace(&self.workspace, "")
    }
}
