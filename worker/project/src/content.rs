//! What one file holds.

use std::sync::Arc;

use agentloop_files::snapshot::{Entry, Mode, Tree};
use agentloop_proto::Result;
use agentloop_secrets::Secrets;
use agentloop_text as text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// For a link, its target.
    pub bytes: Arc<[u8]>,
    pub mode: Mode,
}

impl Content {
    /// A regular file that is not executable.
    pub fn file(bytes: impl AsRef<[u8]>) -> Self {
        Self {
            bytes: bytes.as_ref().into(),
            mode: Mode::File,
        }
    }

    pub(crate) fn of_entry(tree: &Tree, entry: Entry) -> Result<Self> {
        Ok(Self {
            bytes: tree.with_content(entry.id, |bytes| bytes.into())?,
            mode: entry.mode,
        })
    }

    /// With masks in place of its secrets.
    pub fn masked(&self, secrets: &Secrets) -> Self {
        match secrets.hide_in_file(&self.bytes) {
            Some(bytes) if self.mode.is_file() => Self {
                bytes: bytes.into(),
                mode: self.mode,
            },
            _ => self.clone(),
        }
    }

    /// The file as a model is shown it, with every line ending in `\n`. `None` for a binary file.
    pub fn text(&self) -> Option<String> {
        let mut text = text::decode(&self.bytes)?.text.replace("\r\n", "\n");
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}ก\r\nb"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["ก\nb\n".as_bytes(), "\u{feff}ก\r\nb".as_bytes(), &utf16] {
            assert_eq!(Content::file(bytes).text().as_deref(), Some("ก\nb\n"));
        }
    }

    #[test]
    fn a_binary_file_is_not_an_empty_one() {
        assert_eq!(Content::file(b"a\0b").text(), None);
        assert_eq!(Content::file(b"").text().as_deref(), Some(""));
    }
}
