//! A job's `runs/` folder: what was sent, what came back and what the checks printed, numbered by call.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};

use crate::model::{Completion, Recorded};
use crate::prompt::Prompt;

pub struct Records {
    folder: Option<PathBuf>,
    latest_call: Cell<u32>,
}

impl Records {
    pub fn open(folder: PathBuf) -> Result<Self> {
        disk::create_folder(&folder)?;
        Ok(Self {
            folder: Some(folder),
            latest_call: Cell::new(0),
        })
    }

    #[cfg(test)]
    pub fn none() -> Self {
        Self {
            folder: None,
            latest_call: Cell::new(0),
        }
    }

    fn write(&self, name: &str, text: &str, append: bool) -> Result<()> {
        let Some(file) = self.folder.as_ref().map(|folder| folder.join(name)) else {
            return Ok(());
        };
        let opened = File::options()
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .open(&file);
        opened
            .and_then(|mut opened| opened.write_all(text.as_bytes()))
            .cannot("write", &file)
    }

    pub fn prompt(&self, call: u32, prompt: &Prompt) -> Result<()> {
        self.latest_call.set(call);
        self.write(
            &format!("{call:03}.prompt.txt"),
            &format!("{prompt}\n"),
            false,
        )
    }

    pub fn reply(&self, call: u32, completion: &Completion, advisor: bool) -> Result<()> {
        self.write(&format!("{call:03}.reply.txt"), &completion.text, false)?;
        let recorded = Recorded {
            reply: completion.text.clone(),
            stop: completion.stop,
            advisor,
        };
        self.write(
            "replies.jsonl",
            &format!("{}\n", serde_json::json!(recorded)),
            true,
        )
    }

    /// Output before any call, setup's included, goes to `000`.
    pub fn output(&self, heading: &str, output: &str) -> Result<()> {
        self.write(
            &format!("{:03}.checks.txt", self.latest_call.get()),
            &format!("### {heading}\n{output}\n"),
            true,
        )
    }
}
