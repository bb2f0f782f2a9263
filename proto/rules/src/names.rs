//! What a file is, going by its name alone.

use std::sync::LazyLock;

use agentloop_spec::RelPath;
use globset::{Glob, GlobSet};

use crate::runners::{self, Tool};

const GENERATED_FOLDERS: [&str; 8] = [
    "node_modules",
    "bin",
    "obj",
    "dist",
    "build",
    ".venv",
    "__pycache__",
    ".next",
];

static TEST_FILES: LazyLock<GlobSet> = LazyLock::new(|| of_all_tools(|tool| &tool.test_files));
static TEST_FOLDERS: LazyLock<GlobSet> = LazyLock::new(|| of_all_tools(|tool| &tool.test_folders));
static STEERING: LazyLock<GlobSet> = LazyLock::new(|| of_all_tools(|tool| &tool.steering));
static BUILD_FILES: LazyLock<GlobSet> = LazyLock::new(|| of_all_tools(|tool| &tool.build_files));

fn of_all_tools(list: fn(&Tool) -> &Vec<String>) -> GlobSet {
    built_in_globs(runners::tools().iter().flat_map(list))
}

pub(crate) fn built_in_globs(globs: impl IntoIterator<Item = &'static String>) -> GlobSet {
    let globs = globs
        .into_iter()
        .map(|glob| Glob::new(glob).expect("a built-in glob is valid"));
    GlobSet::new(globs.collect::<Vec<_>>()).expect("built-in globs compile")
}

pub fn is_test(path: &RelPath) -> bool {
    // Folders such as `.github` hold settings, whatever their files are called.
    let is_hidden = path.folder().starts_with('.');
    (!is_hidden && is_test_name(path.file_name())) || path.folder().split('/').any(is_test_folder)
}

pub(crate) fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.is_match(name.to_lowercase())
}

/// A C# test class ends in `Tests`, but `requests.cs` is no test, so a name is tried as written
/// too.
pub(crate) fn is_test_name(name: &str) -> bool {
    TEST_FILES.is_match(name) || TEST_FILES.is_match(name.to_lowercase())
}

pub(crate) fn is_build_file(name: &str) -> bool {
    BUILD_FILES.is_match(name.to_lowercase())
}

/// Whether a file changes how checks run, whichever tools the job uses.
pub(crate) fn always_steers(lower_name: &str) -> bool {
    STEERING.is_match(lower_name)
}

/// Whether a part of a glob, such as `*.test.js` or `jest.config.*`, can only mean guarded files.
pub(crate) fn names_a_kind(glob: &str) -> bool {
    let example = match glob.strip_suffix(".*") {
        Some(stem) => format!("{stem}.js"),
        None => glob.to_owned(),
    };
    is_test_name(&example) || always_steers(&example.to_lowercase())
}

/// The folders above a path that hold build output or dependencies.
pub fn generated_folders(path: &RelPath) -> impl Iterator<Item = &'static str> {
    path.ancestors().filter_map(generated_name)
}

fn generated_name(folder: &str) -> Option<&'static str> {
    // Cargo keeps the source of programs there.
    if folder == "src/bin" || folder.ends_with("/src/bin") {
        return None;
    }
    let name = folder.rsplit('/').next()?;
    GENERATED_FOLDERS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(name))
}
