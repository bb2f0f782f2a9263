//! Here nothing vouches that a folder is unchanged, so each file is looked at.

use std::path::Path;

use crate::scan::Scan;

#[derive(Default)]
pub struct Watch {}

impl Watch {
    pub fn start(&mut self, _: &Path, _: &Scan) {}

    pub fn was_quiet(&mut self) -> bool {
        false
    }
}
