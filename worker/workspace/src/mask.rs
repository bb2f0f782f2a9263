//! Takes out of commands' output what the model must not see or does not need.

use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;

use agentloop_output::without_colour;
use agentloop_secrets::Secrets;

pub struct Mask {
    secrets: Arc<Secrets>,
    workspace: String,
}

impl Mask {
    pub fn new(secrets: Arc<Secrets>, workspace: &Path) -> Self {
        Self {
            secrets,
            workspace: format!("{}{MAIN_SEPARATOR}", workspace.display()),
        }
    }

    pub fn hide_secrets(&self, text: String) -> String {
        self.secrets.hide_in_output(&text)
    }

    /// Also drops colours, and makes paths relative.
    pub fn clean_output(&self, output: &str) -> String {
        let plain = without_colour(&output.replace("\r\n", "\n").replace('\0', ""));
        self.hide_secrets(plain)
            .replace(&format!("file://{}", self.workspace), "")
            .replace(&self.workspace, "")
    }
}
