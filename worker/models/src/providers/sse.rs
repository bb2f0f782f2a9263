//! The data of server-sent events, from bytes that arrive in any pieces.
//!
//! The `eventsource-stream` crate reads a long line again with each piece, cannot limit an event's
//! size, and panics on a byte order mark.

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    follows_return: bool,
}

impl Events {
    /// The data of each event that these bytes complete.
    pub fn take(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_same_line = self.follows_return && piece == b"\n";
            self.follows_return = piece.ends_with(b"\r");
            match piece {
                _ if ends_same_line => {}
                [line @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(line);
                    complete.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        complete
    }

    /// Of the event that is not complete yet.
    pub fn pending_bytes(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        if line.is_empty() {
            // The line end after its last line.
            self.data.pop()?;
            return Some(std::mem::take(&mut self.data));
        }
        if let Some(value) = line.strip_prefix(b"data:") {
            self.data.reserve(value.len() + 1);
            self.data
                .extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
            self.data.push(b'\n');
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn events_read_back_however_they_are_cut_up(
            sent in prop::collection::vec("[a: ก\n]{0,9}", 0..5),
            start in "\u{feff}?",
            line_end in "\n|\r|\r\n",
            piece_bytes in 1..20_usize,
        ) {
            let mut stream = start;
            for data in &sent {
                let lines = data.replace('\n', "\ndata: ");
                stream += &format!("data: {lines}\nevent: x\n\n: still here\n\n");
            }
            let mut events = Events::default();
            let mut read = Vec::new();
            for piece in stream.replace('\n', &line_end).as_bytes().chunks(piece_bytes) {
                read.extend(events.take(piece).into_iter().flat_map(String::from_utf8));
            }
            prop_assert_eq!(read, sent);
        }
    }
}
