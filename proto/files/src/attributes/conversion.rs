//! The steps between one file's bytes in a commit and its bytes in a checkout.

use std::borrow::Cow;

use crate::attributes::encoding::Encoding;
use crate::attributes::file::State;
use crate::attributes::ident;
use crate::attributes::line_ends::LineEnds;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conversion {
    has_ident: bool,
    line_ends: Option<LineEnds>,
    encoding: Option<Encoding>,
    /// A step that we cannot take, as its attribute is written.
    pub foreign_step: Option<String>,
}

impl Conversion {
    pub(super) fn of<'a>(attribute: impl Fn(&str) -> Option<&'a State>) -> Self {
        let mut conversion = Self {
            has_ident: attribute("ident") == Some(&State::Set),
            line_ends: LineEnds::of(&attribute),
            ..Self::default()
        };
        if let Some(State::Value(name)) = attribute("working-tree-encoding")
            && !Encoding::is_utf8(name)
        {
            conversion.encoding = Encoding::named(name);
            if conversion.encoding.is_none() {
                conversion.foreign_step = Some(format!("working-tree-encoding={name}"));
            }
        }
        if let Some(State::Value(name)) = attribute("filter")
            && !name.is_empty()
        {
            conversion.foreign_step = Some(format!("filter={name}"));
        }
        conversion
    }

    pub fn changes_nothing(&self) -> bool {
        !self.has_ident && self.line_ends.is_none() && self.encoding.is_none()
    }

    /// What `git checkout` writes. Like git, it leaves text in UTF-8 that the encoding cannot hold.
    pub fn check_out<'a>(&self, stored: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(stored);
        if self.has_ident {
            bytes = ident::expand(&bytes).into();
        }
        if let Some(converted) = self.line_ends.and_then(|ends| ends.check_out(&bytes)) {
            bytes = converted.into();
        }
        if let Some(encoded) = self.encoding.and_then(|encoding| encoding.encode(&bytes)) {
            bytes = encoded.into();
        }
        bytes
    }

    /// What `git add` stores for a file in a checkout. `committed` is the file in the base.
    pub fn add(&self, on_disk: &[u8], committed: Option<&[u8]>) -> Vec<u8> {
        let decoded = self.encoding.and_then(|encoding| encoding.decode(on_disk));
        self.tidy(decoded.as_deref().unwrap_or(on_disk), committed)
    }

    /// What a commit stores for an edit. That is in UTF-8 already, unless the file has only now
    /// come under its encoding.
    pub fn store(&self, edited: &[u8], committed: Option<&[u8]>) -> Vec<u8> {
        if self.encoding.is_some() && !is_utf8_text(edited) {
            self.add(edited, committed)
        } else {
            self.tidy(edited, committed)
        }
    }

    fn tidy(&self, utf8: &[u8], committed: Option<&[u8]>) -> Vec<u8> {
        let converted = self.line_ends.and_then(|ends| ends.add(utf8, committed));
        let bytes = converted.unwrap_or_else(|| utf8.to_vec());
        if self.has_ident {
            ident::collapse(&bytes)
        } else {
            bytes
        }
    }

    /// Whether a checkout can hold this edit in the file's encoding.
    pub fn can_hold(&self, edited: &[u8]) -> bool {
        self.encoding
            .is_none_or(|encoding| encoding.encode(&self.store(edited, None)).is_some())
    }
}

fn is_utf8_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && str::from_utf8(bytes).is_ok()
}
