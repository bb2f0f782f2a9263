//! The elements of an XML file, one at a time. No text between them is kept.

use std::io::{BufRead, BufReader};
use std::path::Path;

use agentloop_proto::{Context, Result};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::lines::open_untrusted;

pub struct Element<'a> {
    start: BytesStart<'a>,
    /// 0 for the root.
    pub depth: usize,
}

impl Element<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.start.local_name().as_ref() == name
    }

    /// Empty if it has none, or none that can be read.
    pub fn attribute(&self, name: &str) -> String {
        let Ok(Some(attribute)) = self.start.try_get_attribute(name) else {
            return String::new();
        };
        let value = attribute.normalized_value(XmlVersion::Implicit1_0);
        value.map(String::from).unwrap_or_default()
    }
}

/// Goes on for as long as `each` returns true.
pub fn read_elements(file: &Path, mut each: impl FnMut(&Element) -> bool) -> Result<()> {
    let mut reader =
        Reader::from_reader(BufReader::new(open_untrusted(file).cannot("read", file)?));
    let mut buffer = Vec::new();
    let mut depth = 0;
    loop {
        buffer.clear();
        skip_text(reader.get_mut()).cannot("read", file)?;
        let (start, has_content) = match reader.read_event_into(&mut buffer).cannot("read", file)? {
            Event::Start(start) => (start, true),
            Event::Empty(start) => (start, false),
            Event::End(_) => {
                depth -= 1;
                continue;
            }
            Event::Eof if depth == 0 => return Ok(()),
            Event::Eof => {
                return Err(std::io::Error::other("it is cut short")).cannot("read", file);
            }
            _ => continue,
        };
        if !each(&Element { start, depth }) {
            return Ok(());
        }
        depth += usize::from(has_content);
    }
}

/// What tests have printed can be long, and in any encoding.
fn skip_text(source: &mut impl BufRead) -> std::io::Result<()> {
    loop {
        let buffered = source.fill_buf()?;
        let text = buffered.iter().take_while(|byte| **byte != b'<').count();
        if text == 0 {
            return Ok(());
        }
        source.consume(text);
    }
}
