//! Reading all of a program's output while keeping only its start and its end.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::os;

const KEPT_BYTES_AT_EACH_END: usize = 512 << 10;
const LONGEST_WORD_BYTES: usize = 4096;

/// Is given all of a program's output as it comes, on a thread of its own.
pub type Listener = Box<dyn FnMut(&[u8]) + Send>;

pub struct Capture {
    ends: Arc<Mutex<Ends>>,
    /// Disconnects when the pipe has closed.
    reading: mpsc::Receiver<()>,
}

impl Capture {
    pub fn start(pipe: impl Read + Send + 'static, listener: Option<Listener>) -> Self {
        let ends = Arc::<Mutex<Ends>>::default();
        let shared = ends.clone();
        let (still_reading, reading) = mpsc::channel();
        std::thread::spawn(move || {
            read_to_end(pipe, &shared, listener);
            drop(still_reading);
        });
        Self { ends, reading }
    }

    /// Call it once the program has ended. Output is always taken as text, whatever is in it.
    pub fn finish(self) -> String {
        if self.reading.recv_timeout(Duration::from_secs(1)) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            tracing::warn!("a command's child got away with its output pipe");
        }
        let mut ends = self.ends.lock().expect("no thread panics with the lock");
        os::decode_output(&std::mem::take(&mut *ends).join())
    }
}

fn read_to_end(mut pipe: impl Read, ends: &Mutex<Ends>, mut listener: Option<Listener>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(0) => return,
            Ok(length) => {
                if let Some(listener) = &mut listener {
                    listener(&buffer[..length]);
                }
                let mut ends = ends.lock().expect("no thread panics with the lock");
                ends.push(&buffer[..length]);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot read a command's output");
                return;
            }
        }
    }
}

#[derive(Default)]
struct Ends {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let room_at_start = KEPT_BYTES_AT_EACH_END - self.start.len();
        let (start, rest) = bytes.split_at(bytes.len().min(room_at_start));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(KEPT_BYTES_AT_EACH_END);
        self.end.drain(..excess);
        self.dropped += excess;
    }

    /// The words at the gap go too, since half of a secret would not be masked.
    fn join(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            let before = word_length(self.start.iter().rev());
            let after = word_length(self.end.iter());
            self.start.truncate(self.start.len() - before);
            self.end.drain(..after);
            let dropped = self.dropped + before + after;
            self.start
                .extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        self.start.extend(self.end);
        self.start
    }
}

fn word_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let word = bytes.take_while(|byte| !byte.is_ascii_whitespace());
    word.take(LONGEST_WORD_BYTES).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_is_cut_between_words() {
        let mut ends = Ends::default();
        ends.push("secret ".repeat(200_000).as_bytes());
        let kept = String::from_utf8(ends.join()).unwrap();
        let [start, gap, end] = kept.lines().collect::<Vec<_>>()[..] else {
            panic!("there is no gap");
        };
        let dropped = 1_400_000 - start.len() - end.len();
        assert_eq!(gap, format!("[{dropped} bytes left out]"));
        assert!(start.ends_with(" secret ") && end.starts_with(" secret "));
    }
}
