//! `state/events.log`: the events as JSON lines. Its own last line says how far it has got, so a
//! crash neither drops nor repeats one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use agentloop_proto::v1::Event;
use agentloop_proto::{Context, Result};

use crate::store::database::Database;

const MAX_BYTES: u64 = 10 << 20;
const OLD_FILES: u32 = 5;
/// More than the longest line.
const TAIL_BYTES: u64 = 64 << 10;
/// How many events a missing log is rebuilt with.
const REBUILT_EVENTS: i64 = 10_000;

pub struct EventsLog {
    path: PathBuf,
    /// The sequence of the file's last event, once that is known.
    written: Option<i64>,
}

impl EventsLog {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            written: None,
        }
    }

    pub async fn catch_up(&mut self, database: &Database) -> Result<()> {
        let mut db = database.read().await?;
        // Taken, so that after a failed write the file itself is asked again.
        let known = self.written.take().or_else(|| self.last_on_disk());
        let mut last = match known {
            Some(sequence) => sequence,
            None => db.last_event_sequence().await? - REBUILT_EVENTS,
        };
        loop {
            let events = db.events_after(last).await?;
            let Some(newest) = events.last() else { break };
            append(&self.path, &events).cannot("write", &self.path)?;
            last = newest.sequence;
        }
        self.written = Some(last);
        Ok(())
    }

    fn last_on_disk(&self) -> Option<i64> {
        for file in [self.path.clone(), old_file(&self.path, 1)] {
            match mend_and_find_last(&file) {
                Ok(Some(sequence)) => return Some(sequence),
                Ok(None) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => tracing::warn!(file = %file.display(), %error, "cannot read a log"),
            }
        }
        None
    }
}

fn old_file(log: &Path, number: u32) -> PathBuf {
    log.with_extension(format!("log.{number}"))
}

/// Cuts off a half-written line, and gives the sequence of the last whole one.
fn mend_and_find_last(log: &Path) -> io::Result<Option<i64>> {
    let mut file = File::options().read(true).write(true).open(log)?;
    let tail_start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(tail_start))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    let whole_bytes = match tail.iter().rposition(|byte| *byte == b'\n') {
        Some(line_end) => line_end + 1,
        None => 0,
    };
    if whole_bytes < tail.len() {
        file.set_len(tail_start + whole_bytes as u64)?;
    }
    for line in tail[..whole_bytes].rsplit(|byte| *byte == b'\n') {
        // A line that is no event was cut by the tail's start, or put there by a person.
        if let Ok(event) = serde_json::from_slice::<Event>(line) {
            return Ok(Some(event.sequence));
        }
    }
    Ok(None)
}

fn append(log: &Path, events: &[Event]) -> io::Result<()> {
    let is_full = fs::metadata(log).is_ok_and(|found| found.len() >= MAX_BYTES);
    if is_full {
        move_aside(log);
    }
    let mut lines = String::new();
    for event in events {
        lines += &format!("{}\n", serde_json::json!(event));
    }
    let mut file = File::options().create(true).append(true).open(log)?;
    file.write_all(lines.as_bytes())
}

/// On Windows a reader can block a rename. So the log itself moves first: if it cannot, no old
/// file is lost, and it grows until the next try.
fn move_aside(log: &Path) {
    if let Err(error) = fs::rename(log, old_file(log, 0)) {
        tracing::warn!(%error, "cannot move events.log aside");
        return;
    }
    for number in (0..OLD_FILES).rev() {
        if let Err(error) = fs::rename(old_file(log, number), old_file(log, number + 1))
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(number, %error, "cannot move an old events.log");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(sequence: i64, bytes: usize) -> Event {
        Event {
            sequence,
            message: "x".repeat(bytes),
            ..Event::default()
        }
    }

    #[test]
    fn a_torn_line_is_dropped_and_a_full_log_moves_aside() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("events.log");
        append(&log, &[event(1, MAX_BYTES as usize), event(2, 0)]).unwrap();
        let mut file = File::options().append(true).open(&log).unwrap();
        file.write_all(b"{\"sequence\":3,\"at").unwrap();
        drop(file);
        assert_eq!(mend_and_find_last(&log).unwrap(), Some(2));
        append(&log, &[event(3, 0)]).unwrap();
        assert_eq!(mend_and_find_last(&old_file(&log, 1)).unwrap(), Some(2));
        assert_eq!(fs::read_to_string(&log).unwrap().lines().count(), 1);
    }
}
