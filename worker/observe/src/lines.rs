//! Cutting a stream of any length into lines, in bounded memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use agentloop_text as text;

/// Of a longer line, the middle is dropped.
const KEPT_AT_EACH_END: usize = 8 << 10;
const LARGEST_FILE: u64 = 1 << 30;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            let length = self.unfinished.len();
            if length > 2 * KEPT_AT_EACH_END {
                self.unfinished
                    .drain(KEPT_AT_EACH_END..length - KEPT_AT_EACH_END);
            }
            if piece.ends_with(b"\n") {
                self.finish(&mut each);
            }
        }
    }

    /// Gives what is left as a line, although it has no line end.
    pub fn finish(&mut self, mut each: impl FnMut(&str)) {
        if self.unfinished.contains(&0) {
            self.unfinished.retain(|byte| *byte != 0);
        }
        if !self.unfinished.is_empty()
            && let Some(line) = text::decode(&self.unfinished)
        {
            each(line.text.trim_end_matches(['\r', '\n']));
        }
        self.unfinished.clear();
    }
}

/// Opens a file that a command has written, which may be a link, a pipe or endless.
pub fn open_untrusted(file: &Path) -> io::Result<impl Read + use<>> {
    if !file.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    Ok(File::open(file)?.take(LARGEST_FILE))
}

/// A last line that has no end is left out, as its writer was cut short.
pub fn read_lines(file: &Path, mut each: impl FnMut(&str)) -> io::Result<()> {
    let mut file = open_untrusted(file)?;
    let mut lines = Lines::default();
    let mut buffer = vec![0; 32 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(()),
            length => lines.push(&buffer[..length], &mut each),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lines_of(bytes: &[u8], chunk: usize) -> Vec<String> {
        let mut found = Vec::new();
        let mut lines = Lines::default();
        for piece in bytes.chunks(chunk) {
            lines.push(piece, |line| found.push(line.to_owned()));
        }
        lines.finish(|line| found.push(line.to_owned()));
        found
    }

    #[test]
    fn a_long_line_keeps_its_ends() {
        let line = format!("start{}end\nnext", "x".repeat(1 << 20));
        let found = lines_of(line.as_bytes(), 1000);
        assert!(found[0].starts_with("start") && found[0].ends_with("end"));
        assert!(found[0].len() <= 2 * KEPT_AT_EACH_END);
        assert_eq!(found[1], "next");
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn it_does_not_matter_where_a_read_ends(text in "(ก|a|\r\n|\n){0,20}", chunk in 1..9usize) {
            prop_assert_eq!(lines_of(text.as_bytes(), chunk), text.lines().collect::<Vec<_>>());
        }
    }
}
