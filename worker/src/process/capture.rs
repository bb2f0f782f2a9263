//! Reading all of a program's output while keeping only its start and its end.

use std::collections::VecDeque;
use std::io::{ErrorKind, PipeReader, Read};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

const KEPT_BYTES_AT_EACH_END: usize = 512 << 10;

#[derive(Default)]
struct Ends {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

pub struct Capture {
    ends: Arc<Mutex<Ends>>,
    closed: mpsc::Receiver<()>,
}

impl Capture {
    pub fn start(mut pipe: PipeReader) -> Self {
        let ends = Arc::<Mutex<Ends>>::default();
        let (shared, (_open, closed)) = (ends.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let (_open, mut buffer) = (_open, vec![0; 64 << 10]);
            loop {
                match pipe.read(&mut buffer) {
                    Ok(length @ 1..) => shared
                        .lock()
                        .expect("no thread panics with the lock")
                        .push(&buffer[..length]),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    _ => return,
                }
            }
        });
        Self { ends, closed }
    }

    /// Call it once the program has ended. It does not wait long for a child that got away with the pipe.
    pub fn finish(self) -> Vec<u8> {
        let _ = self.closed.recv_timeout(Duration::from_secs(1));
        let Ends {
            mut start,
            end,
            dropped,
        } = std::mem::take(&mut *self.ends.lock().expect("no thread panics with the lock"));
        if dropped > 0 {
            start.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        start.extend(end);
        start
    }
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (start, rest) =
            bytes.split_at(bytes.len().min(KEPT_BYTES_AT_EACH_END - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(KEPT_BYTES_AT_EACH_END);
        self.end.drain(..excess);
        self.dropped += excess;
    }
}
