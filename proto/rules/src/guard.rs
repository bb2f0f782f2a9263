//! Files that decide whether the checks pass.

use std::fmt;
use std::sync::LazyLock;

use globset::GlobSet;

use super::{Invocations, names_matching};
use crate::runners;
use crate::runners::Tool;
use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Guard {
    Test,
    CheckScript,
    SteersRunner,
    ShadowsRunner,
    MakeTarget(String),
    /// A key in a manifest.
    Setting(String),
    UnreadableManifest(String),
}

impl fmt::Display for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Test => write!(formatter, "it is one of the tests that judge the work"),
            Self::CheckScript => write!(formatter, "a check runs it"),
            Self::SteersRunner => write!(formatter, "it steers how the checks run"),
            Self::ShadowsRunner => {
                write!(
                    formatter,
                    "it would replace a module that the test runner imports or Python has"
                )
            }
            Self::MakeTarget(name) => {
                write!(
                    formatter,
                    "make would take {name} for its finished target and skip the check"
                )
            }
            Self::Setting(key) => {
                write!(
                    formatter,
                    "its setting {key} steers how the checks run",
                    key = text::quoted(key)
                )
            }
            Self::UnreadableManifest(why) => write!(formatter, "it would no longer parse ({why})"),
        }
    }
}

fn all_of(list: fn(&Tool) -> &Vec<String>) -> GlobSet {
    names_matching(runners::tools().iter().flat_map(list))
}

static TEST_FILES: LazyLock<GlobSet> = LazyLock::new(|| all_of(|tool| &tool.test_files));
static TEST_FOLDERS: LazyLock<GlobSet> = LazyLock::new(|| all_of(|tool| &tool.test_folders));
static STEERING: LazyLock<GlobSet> = LazyLock::new(|| all_of(|tool| &tool.steering));
static BUILD_FILES: LazyLock<GlobSet> = LazyLock::new(|| all_of(|tool| &tool.build_files));

pub(super) fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.is_match(name.to_lowercase())
}

/// A C# test class ends in `Tests`, but `requests.cs` is no test, so a name is tried as written too.
fn is_test_name(name: &str) -> bool {
    TEST_FILES.is_match(name) || TEST_FILES.is_match(name.to_lowercase())
}

/// Whether a part of a glob, such as `*.test.js` or `jest.config.*`, can only mean guarded files.
pub(super) fn names_a_kind(glob: &str) -> bool {
    let example = glob
        .strip_suffix(".*")
        .map_or(glob.to_owned(), |stem| format!("{stem}.js"));
    is_test_name(&example) || STEERING.is_match(example.to_lowercase())
}

pub fn is_test(path: &RelPath) -> bool {
    is_test_name(path.file_name()) || path.folder().split('/').any(is_test_folder)
}

pub(super) fn of(
    base: &Tree,
    invocations: &Invocations,
    goal: &str,
    path: &RelPath,
    in_base: bool,
) -> Result<Option<Guard>> {
    let lower = path.as_str().to_lowercase();
    let mut endings = lower
        .match_indices('/')
        .map(|(at, _)| &lower[at + 1..])
        .chain([&*lower]);
    let target = invocations
        .targets
        .iter()
        .find(|target| !in_base && path.is_within(target.as_str()));
    Ok(if in_base && is_test(path) {
        Some(Guard::Test)
    } else if endings
        .any(|ending| STEERING.is_match(ending) || invocations.steering.is_match(ending))
    {
        let may_be_given =
            !in_base && is_build_file(path.file_name()) && !has_build_file(base, path)?;
        (!may_be_given).then_some(Guard::SteersRunner)
    } else if in_base {
        invocations
            .scripts
            .contains(path)
            .then_some(Guard::CheckScript)
    } else if let Some(target) = target
        && base.entry(target.as_str())?.is_none()
    {
        Some(Guard::MakeTarget(target.to_string()))
    } else {
        let src_is_package = lower.starts_with("src/") && base.entry("src/__init__.py")?.is_some();
        (!src_is_package && shadows_module(&lower, invocations, goal))
            .then_some(Guard::ShadowsRunner)
    })
}

fn is_build_file(name: &str) -> bool {
    BUILD_FILES.is_match(name.to_lowercase())
}

/// Whether the base has a manifest or build file beside the path or above it.
pub(super) fn has_build_file(base: &Tree, path: &RelPath) -> Result<bool> {
    for folder in path.ancestors().chain([""]) {
        let Some(entry) = base
            .entry(folder)?
            .filter(|entry| entry.mode == agentloop_files::snapshot::Mode::Folder)
        else {
            continue;
        };
        if base
            .children(entry.id)?
            .iter()
            .any(|(name, _)| is_build_file(name))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Python looks for modules first in the folder that it starts in, and runners add `src` and the test folders.
fn shadows_module(lower_path: &str, invocations: &Invocations, goal: &str) -> bool {
    let Some(module) = [".py", ".pyc", ".pyw", ".pyd", ".so"]
        .iter()
        .find_map(|ending| lower_path.strip_suffix(ending))
    else {
        return false;
    };
    let module = module
        .strip_suffix("/__init__")
        .or(module.strip_suffix("/__main__"))
        .unwrap_or(module);
    let (folder, name) = module.rsplit_once('/').unwrap_or(("", module));
    let is_searched = matches!(folder, "" | "src")
        || folder.rsplit('/').next().is_some_and(is_test_folder)
        || invocations
            .folders
            .iter()
            .any(|start| start.eq_ignore_ascii_case(folder));
    let is_listed = |list: fn(&Tool) -> &String| {
        runners::tools()
            .iter()
            .flat_map(|tool| list(tool).split_whitespace())
            .any(|known| known == name)
    };
    let is_asked_for = goal.to_lowercase().contains(&format!("{name}.py"));
    is_searched
        && (is_listed(|tool| &tool.imports) || is_listed(|tool| &tool.library) && !is_asked_for)
}
