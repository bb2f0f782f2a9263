//! A job's `runs/` folder: what was sent, what came back and what commands printed, by call.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_secrets::Secrets;

pub struct Records {
    folder: PathBuf,
    secrets: Arc<Secrets>,
    latest_call: Cell<u32>,
}

impl Records {
    pub fn open(folder: PathBuf, secrets: Arc<Secrets>) -> Result<Self> {
        disk::create_folder(&folder)?;
        Ok(Self {
            folder,
            secrets,
            latest_call: Cell::new(0),
        })
    }

    /// What a call's request adds to the one before it. What follows is filed under this call.
    pub fn prompt(&self, call: u32, text: &str) -> Result<()> {
        self.latest_call.set(call);
        self.write(&format!("{call:03}.prompt.txt"), text)
    }

    /// `replay_line` is the same reply in the form that `--replay` reads.
    pub fn reply(&self, text: &str, replay_line: &str) -> Result<()> {
        self.write(&format!("{:03}.reply.txt", self.latest_call.get()), text)?;
        self.append("replies.jsonl", &format!("{replay_line}\n"))
    }

    /// Output before any call, setup's included, goes to `000`.
    pub fn output(&self, heading: &str, output: &str) -> Result<()> {
        let name = format!("{:03}.checks.txt", self.latest_call.get());
        let section = format!("### {heading}\n{output}\n");
        self.append(&name, &self.secrets.hide(&section))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).cannot("write", &path)
    }

    fn append(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        let opened = File::options().create(true).append(true).open(&path);
        let mut file = opened.cannot("open", &path)?;
        file.write_all(text.as_bytes()).cannot("write", &path)
    }
}
