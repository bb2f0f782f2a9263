//! `state/events.log`: the events as JSON lines. Its own last line says how far it has got, so a crash neither drops
//! nor repeats one.

use std::fs;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use agentloop_proto::v1::Event;
use agentloop_proto::{Context, Result};

use crate::Core;

const MAX_BYTES: u64 = 10 << 20;
const OLD_FILES: u32 = 5;
/// How many events a missing log is rebuilt with.
const REBUILT_EVENTS: i64 = 10_000;

fn old_file(log: &Path, number: u32) -> PathBuf {
    log.with_extension(format!("log.{number}"))
}

impl Core {
    pub(super) async fn extend_events_log(&self) -> Result<()> {
        let log = self.config.root.state().join("events.log");
        let mut written = self.files.events_log.lock().await;
        let mut db = self.store.read().await?;
        // Taken, so that after a failed write the file itself is asked again.
        let mut last = match written
            .take()
            .or_else(|| resume(&log))
            .or_else(|| resume(&old_file(&log, 1)))
        {
            Some(sequence) => sequence,
            None => db.last_event().await? - REBUILT_EVENTS,
        };
        loop {
            let events = db.events_after(None, last).await?;
            let Some(newest) = events.last() else { break };
            append(&log, &events).cannot("write", &log)?;
            last = newest.sequence;
        }
        *written = Some(last);
        Ok(())
    }
}

/// Cuts off a half-written line, and gives the sequence of the last whole one.
fn resume(log: &Path) -> Option<i64> {
    let mut file = File::options().read(true).write(true).open(log).ok()?;
    let start = file
        .seek(SeekFrom::Start(
            file.metadata().ok()?.len().saturating_sub(64 << 10),
        ))
        .ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    let whole = tail
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |end| end + 1);
    if whole < tail.len() {
        file.set_len(start + whole as u64).ok()?;
    }
    let mut lines = tail[..whole].rsplit(|byte| *byte == b'\n');
    lines
        .find_map(|line| serde_json::from_slice::<Event>(line).ok())
        .map(|event| event.sequence)
}

fn append(log: &Path, events: &[Event]) -> std::io::Result<()> {
    if fs::metadata(log).is_ok_and(|found| found.len() >= MAX_BYTES) {
        // On Windows a reader can block a rename. The log then grows until the next try.
        let _ = fs::rename(log, old_file(log, 0)).map(|()| {
            (0..OLD_FILES).rev().for_each(|number| {
                drop(fs::rename(old_file(log, number), old_file(log, number + 1)))
            });
        });
    }
    let lines: String = events
        .iter()
        .map(|event| format!("{}\n", serde_json::json!(event)))
        .collect();
    File::options()
        .create(true)
        .append(true)
        .open(log)?
        .write_all(lines.as_bytes())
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
        File::options()
            .append(true)
            .open(&log)
            .unwrap()
            .write_all(b"{\"sequence\":3,\"at")
            .unwrap();
        assert_eq!(resume(&log), Some(2));
        append(&log, &[event(3, 0)]).unwrap();
        assert_eq!(
            (
                resume(&old_file(&log, 1)),
                fs::read_to_string(&log).unwrap().lines().count()
            ),
            (Some(2), 1)
        );
    }
}
