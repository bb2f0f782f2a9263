//! The owner's leave to run a model's code where nothing confines it. It is asked for once.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;
use agentloop_worker::{Host, sandbox_advice};

use crate::folders::data_folder;

const YES: [&str; 3] = ["y", "yes", "ใช่"];

/// It exists once the owner has said yes.
pub fn record() -> PathBuf {
    data_folder().join("unconfined-accepted")
}

pub fn is_missing(host: &Host) -> bool {
    host.needs_consent() && !record().exists()
}

/// Call it before a model can be called.
pub fn require(host: &Host) -> Result<()> {
    if !is_missing(host) {
        return Ok(());
    }
    let danger = format!(
        "nothing confines a model's code on this machine ({}), so it could read your files and \
         logins, change them, and use the network. {}",
        host.flaws.join("; "),
        sandbox_advice()
    );
    if io::stdin().is_terminal() && io::stderr().is_terminal() && ask(&danger)? {
        let note =
            "A model's code may run here without a sandbox. Delete this file to be asked again.\n";
        disk::replace(&record(), note)?;
        eprintln!("Delete {} to be asked again.", record().display());
        return Ok(());
    }
    let message = format!(
        "{danger}. To go on without one, give --isolation process, or answer the question that \
         this command asks at a terminal. No model was called"
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
}

fn ask(danger: &str) -> Result<bool> {
    eprint!(
        "warning: {}.\nRun a model's code without a sandbox, now and from now on? [y/N] ",
        text::printable(danger)
    );
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer);
    read.context("cannot read the answer")?;
    Ok(YES.contains(&answer.trim().to_lowercase().as_str()))
}
