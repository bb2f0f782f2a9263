//! The files as the model knows them: the frozen base with the accepted edits on top.
//!
//! Nothing here looks at the workspace. So no link, and nothing that a command did there, can show
//! through in a prompt or a result unless it was first collected and admitted as an edit.
//!
//! A project holds its secrets. A model is shown [`Project::masked`], and what it changes there
//! comes back through [`unmask`].

mod base;
mod content;
mod edits;
mod masking;
mod project;
mod unmask;

pub use base::Base;
pub use content::Content;
pub use edits::{Edits, differences, edit_from_wire, edit_to_wire, edits_of};
pub use project::{MAX_TEXT_BYTES, Project};
pub use unmask::{MaskMisuse, Unmasked, unmask};
