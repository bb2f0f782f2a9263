//! Finding code: what the first request shows, and the `read` and `search` tools.
//!
//! Everything here reads a `Project`, never the disk, and blocks while it works.

mod excerpt;
mod opening;
mod read;
mod role;
mod search;

pub use excerpt::{Excerpt, file_block};
pub use opening::{Clues, Opening, opening};
pub use read::{read_lines, read_symbol};
pub use search::{SearchError, search};
