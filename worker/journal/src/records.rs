//! A job's `runs/` folder: what was sent, what came back and what commands printed, by call.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_secrets::Secrets;
use serde::Serialize;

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

    /// A reply may be large, so it comes in pieces that need no copy. `replay_line` is the same
    /// reply in the form that `--replay` reads.
    pub fn reply(&self, pieces: &[&str], replay_line: &impl Serialize) -> Result<()> {
        let name = format!("{:03}.reply.txt", self.latest_call.get());
        self.write(&name, "")?;
        self.append(&name, |file| {
            pieces
                .iter()
                .try_for_each(|piece| file.write_all(piece.as_bytes()))
        })?;
        self.append("replies.jsonl", |file| {
            serde_json::to_writer(&mut *file, replay_line)?;
            writeln!(file)
        })
    }

    /// Output before any call, setup's included, goes to `000`.
    pub fn output(&self, heading: &str, output: &str) -> Result<()> {
        let name = format!("{:03}.checks.txt", self.latest_call.get());
        let section = format!("### {heading}\n{output}\n");
        self.append(&name, |file| {
            file.write_all(self.secrets.hide(&section).as_bytes())
        })
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).cannot("write", &path)
    }

    fn append(
        &self,
        name: &str,
        add: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.folder.join(name);
        let opened = File::options().create(true).append(true).open(&path);
        let mut file = BufWriter::new(opened.cannot("open", &path)?);
        add(&mut file)
            .and_then(|()| file.flush())
            .cannot("write", &path)
    }
}
