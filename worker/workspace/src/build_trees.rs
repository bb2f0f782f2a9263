//! Folders of build output that is worth keeping from run to run. Their tools know by themselves
//! what is out of date, and what has gone missing. Nothing else that a check leaves is kept.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::scan::Scan;

/// The programs that make such trees, or fill the cache beside the workspace.
pub const BUILD_TOOLS: [&str; 5] = ["cargo", "cmake", "ctest", "go", "mypy"];

const CARGO_MARK: &str = ".rustc_info.json";
const CMAKE_MARK: &str = "CMakeCache.txt";
const MYPY_FOLDER: &str = ".mypy_cache";

#[derive(Default)]
pub struct BuildTrees {
    folders: Vec<PathBuf>,
    /// Those in which some files cannot be made again by a build, so they need copies.
    fragile: Vec<PathBuf>,
}

impl BuildTrees {
    pub fn find(scan: &Scan) -> Self {
        let mut trees = Self::default();
        for path in scan.entries.keys().map(Path::new) {
            // A build in the project's top folder cannot be told from the project.
            let above = path.parent().filter(|above| *above != Path::new(""));
            match (path.file_name().and_then(OsStr::to_str), above) {
                (Some(MYPY_FOLDER), _) => trees.folders.push(path.into()),
                (Some(CARGO_MARK), Some(above)) => trees.folders.push(above.into()),
                (Some(CMAKE_MARK), Some(above)) => {
                    trees.folders.push(above.into());
                    trees.fragile.push(above.into());
                }
                _ => {}
            }
        }
        trees
    }

    pub fn has(&self, key: &OsStr) -> bool {
        is_in(&self.folders, key)
    }

    pub fn needs_copy(&self, key: &OsStr) -> bool {
        is_in(&self.fragile, key)
    }
}

fn is_in(folders: &[PathBuf], key: &OsStr) -> bool {
    let path = Path::new(key);
    folders.iter().any(|folder| path.starts_with(folder))
}
