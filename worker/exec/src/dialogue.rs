//! A supervised program that we talk to, a line at a time.

use std::io::{BufRead, BufReader, Read};

use agentloop_proto::{Context, Result};
use tokio::sync::mpsc;

use crate::capture::Capture;
use crate::launch::{Ending, Launch, Report, StartFailure};
use crate::order::{Order, Pipes};
use crate::run::{self, Supervisor};

/// Dropping it ends the program.
pub struct Dialogue {
    supervisor: Supervisor,
    lines: mpsc::Receiver<Vec<u8>>,
    stderr: Capture,
    start_failure: Option<StartFailure>,
}

impl Dialogue {
    /// A longer line arrives in pieces of this size.
    pub const MAX_LINE_BYTES: u64 = 64 << 20;

    pub fn start(launch: &Launch) -> Result<Self> {
        let order = Order {
            launch: launch.clone(),
            sandbox: None,
            pipes: Pipes::Dialogue,
        };
        let started = run::start(&order, None).context("cannot start a command")?;
        // Few, since each may be long.
        let (sender, lines) = mpsc::channel(4);
        std::thread::spawn(move || forward_lines(started.stdout, &sender));
        Ok(Self {
            supervisor: started.supervisor,
            lines,
            stderr: started.capture,
            start_failure: None,
        })
    }

    pub fn say(&mut self, line: &str) -> Result<()> {
        self.supervisor
            .send_line(line)
            .context("the program has stopped listening")
    }

    /// The next line of its stdout, or `None` once it has ended.
    pub async fn hear(&mut self) -> Option<Vec<u8>> {
        let line = self.lines.recv().await?;
        if let Ok(Report::Ended(Ending::NotStarted(failure))) = serde_json::from_slice(&line) {
            self.start_failure = Some(failure);
            return None;
        }
        Some(line)
    }

    /// Ends the program. Returns its stderr, or why it never started.
    pub fn end(self) -> String {
        drop(self.supervisor);
        match self.start_failure {
            Some(failure) => failure.to_string(),
            None => self.stderr.finish(),
        }
    }
}

fn forward_lines(stdout: impl Read, lines: &mpsc::Sender<Vec<u8>>) {
    let mut reader = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let read = reader
            .by_ref()
            .take(Dialogue::MAX_LINE_BYTES)
            .read_until(b'\n', &mut line);
        // A broken pipe means the same as a closed one: the program has ended.
        let has_ended = !matches!(read, Ok(1..));
        if has_ended || lines.blocking_send(line).is_err() {
            return;
        }
    }
}
