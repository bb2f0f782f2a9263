//! The changes that a model can ask for, with paths as it wrote them.

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Edit(Edit),
    Write(Write),
    /// An `<edit>` with no `<old>` and `<new>`, which small models use for a whole file.
    Unmarked(Write),
    Delete(Delete),
    Move(Move),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
    /// A tag's body is whole lines by its form. A call's text may begin and end anywhere.
    #[serde(skip)]
    pub is_lines: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub path: String,
    pub content: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    pub path: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub from: String,
    pub to: String,
}

impl Change {
    pub fn path(&self) -> &str {
        match self {
            Self::Edit(edit) => &edit.path,
            Self::Write(write) | Self::Unmarked(write) => &write.path,
            Self::Delete(delete) => &delete.path,
            Self::Move(moved) => &moved.from,
        }
    }
}
