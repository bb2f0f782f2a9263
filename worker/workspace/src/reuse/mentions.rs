//! Finding a job's folder in what its setup made, such as a script's first line or a `.pth` file.
//!
//! A path has many spellings: quoted, escaped, as an address, with either slash. But jobs' folders
//! differ only in their last name, which is an id, and an id is spelled the same in all of them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use memchr::memmem::{self, Finder};

const PIECE_BYTES: u64 = 256 << 10;

pub struct Mentions {
    name: String,
    /// For UTF-8 and UTF-16.
    finders: [Finder<'static>; 2],
}

impl Mentions {
    pub fn of(name: &str) -> Self {
        let wide: Vec<u8> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // Without its last byte, it is found in either byte order.
        let wide = &wide[..wide.len().saturating_sub(1)];
        Self {
            name: name.into(),
            finders: [name.as_bytes(), wide].map(|bytes| Finder::new(bytes).into_owned()),
        }
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        let mut finders = self.finders.iter();
        finders.any(|finder| finder.find(bytes).is_some())
    }

    /// It may be huge, so it is read in pieces that overlap.
    pub fn are_in_file(&self, path: &Path) -> io::Result<bool> {
        let mut file = File::open(path)?;
        let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
        loop {
            let read = (&mut file).take(PIECE_BYTES).read_to_end(&mut piece)?;
            if self.are_in(&piece) {
                return Ok(true);
            }
            if (read as u64) < PIECE_BYTES {
                return Ok(false);
            }
            piece.drain(..piece.len() - 2 * self.name.len());
        }
    }

    pub fn replace(&self, bytes: &[u8], with: &str) -> Vec<u8> {
        let mut replaced = Vec::with_capacity(bytes.len());
        let mut done = 0;
        for start in memmem::find_iter(bytes, &self.name) {
            replaced.extend(&bytes[done..start]);
            replaced.extend(with.as_bytes());
            done = start + self.name.len();
        }
        replaced.extend(&bytes[done..]);
        replaced
    }
}
