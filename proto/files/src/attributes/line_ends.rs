//! The attributes `text` and `eol`.

use crate::attributes::file::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LineEnds {
    /// `text=auto`: the content decides whether the file is converted.
    is_guessed: bool,
    /// In a checkout. `None` is this system's own.
    ending: Option<Ending>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Lf,
    CrLf,
}

impl LineEnds {
    /// `None` if line ends are left alone.
    pub fn of<'a>(attribute: &impl Fn(&str) -> Option<&'a State>) -> Option<Self> {
        let ending = match attribute("eol") {
            Some(State::Value(value)) if value == "lf" => Some(Ending::Lf),
            Some(State::Value(value)) if value == "crlf" => Some(Ending::CrLf),
            _ => None,
        };
        let always = |ending| Self {
            is_guessed: false,
            ending,
        };
        // `crlf` is the older name of `text`.
        for name in ["text", "crlf"] {
            match attribute(name) {
                Some(State::Unset) => return None,
                Some(State::Set) => return Some(always(ending)),
                Some(State::Value(value)) if value == "input" => {
                    return Some(always(ending.or(Some(Ending::Lf))));
                }
                Some(State::Value(value)) if value == "auto" => {
                    return Some(Self {
                        is_guessed: true,
                        ending,
                    });
                }
                _ => {}
            }
        }
        ending.is_some().then_some(always(ending))
    }

    /// `None` if the bytes stay as they are.
    pub fn check_out(self, stored: &[u8]) -> Option<Vec<u8>> {
        let wants_crlf = match self.ending {
            Some(ending) => ending == Ending::CrLf,
            None => cfg!(windows),
        };
        if !wants_crlf || (self.is_guessed && (stored.contains(&b'\r') || looks_binary(stored))) {
            return None;
        }
        let mut converted = Vec::with_capacity(stored.len());
        for &byte in stored {
            if byte == b'\n' && converted.last() != Some(&b'\r') {
                converted.push(b'\r');
            }
            converted.push(byte);
        }
        Some(converted)
    }

    /// `None` if the bytes stay as they are.
    pub fn add(self, bytes: &[u8], committed: Option<&[u8]>) -> Option<Vec<u8>> {
        let was_committed_with_crlf =
            || committed.is_some_and(|old| old.contains(&b'\r') && !looks_binary(old));
        if self.is_guessed && (looks_binary(bytes) || was_committed_with_crlf()) {
            return None;
        }
        let mut converted = Vec::with_capacity(bytes.len());
        for (index, &byte) in bytes.iter().enumerate() {
            if !bytes[index..].starts_with(b"\r\n") {
                converted.push(byte);
            }
        }
        Some(converted)
    }
}

/// Git's guess: a NUL, a CR with no LF after it, or over one control character to 128 others.
fn looks_binary(bytes: &[u8]) -> bool {
    const BACKSPACE: u8 = 0x08;
    const FORM_FEED: u8 = 0x0c;
    const ESCAPE: u8 = 0x1b;
    const DOS_END_OF_FILE: &[u8] = b"\x1a";
    let bytes = bytes.strip_suffix(DOS_END_OF_FILE).unwrap_or(bytes);
    let mut printable = 0_usize;
    let mut controls = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            0 => return true,
            b'\r' if bytes.get(index + 1) != Some(&b'\n') => return true,
            b'\r' | b'\n' => {}
            b'\t' | BACKSPACE | FORM_FEED | ESCAPE => printable += 1,
            _ if byte.is_ascii_control() => controls += 1,
            _ => printable += 1,
        }
    }
    controls > printable / 128
}
