//! Results on stdout, and everything else on stderr.

use std::io::{self, Write};

use agentloop_text as text;

/// For bytes that are already safe, or that must arrive as they are.
pub fn raw(bytes: impl AsRef<[u8]>) {
    // A reader that has gone, as `head` does, is no error.
    if let Err(error) = io::stdout().lock().write_all(bytes.as_ref()) {
        tracing::debug!(%error, "cannot write to stdout");
    }
}

/// A result, on stdout.
pub fn line(text: impl AsRef<str>) {
    raw(text::printable(text.as_ref()) + "\n");
}

/// Progress or an error, on stderr.
pub fn note(text: impl AsRef<str>) {
    let line = text::printable(text.as_ref()) + "\n";
    // If stderr fails, there is nowhere left to say so.
    let _ = io::stderr().lock().write_all(line.as_bytes());
}

pub fn notes(notes: &[String]) {
    for text in notes {
        note(format!("note: {text}"));
    }
}
