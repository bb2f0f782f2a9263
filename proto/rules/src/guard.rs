//! Files that decide whether the checks pass.

use agentloop_files::snapshot::{Mode, Tree};
use agentloop_proto::Result;
use agentloop_spec::RelPath;

use crate::forbidden::Guard;
use crate::invoked::invocations::Invocations;
use crate::names::{always_steers, is_build_file, is_test, is_test_folder};
use crate::runners;

pub(crate) fn of_existing_file(invocations: &Invocations, path: &RelPath) -> Option<Guard> {
    if is_test(path) {
        Some(Guard::Test)
    } else if steers_checks(invocations, path) {
        Some(Guard::SteersRunner)
    } else if invocations.scripts.contains(path) {
        Some(Guard::CheckScript)
    } else {
        None
    }
}

pub(crate) fn of_new_file(
    base: &Tree,
    invocations: &Invocations,
    goal: &str,
    path: &RelPath,
) -> Result<Option<Guard>> {
    if steers_only_new_files(base, path)? {
        return Ok(None);
    }
    if steers_checks(invocations, path) {
        // A project that has no build file may be given one.
        if is_build_file(path.file_name()) && !has_build_file(base, path)? {
            return Ok(None);
        }
        return Ok(Some(Guard::SteersRunner));
    }
    let mut targets = invocations.targets.iter();
    if let Some(target) = targets.find(|target| path.is_within(target.as_str()))
        && base.entry(target.as_str())?.is_none()
    {
        return Ok(Some(Guard::MakeTarget(target.to_string())));
    }
    let lower_path = path.as_str().to_lowercase();
    // Where `src` is itself a package, Python does not look in it for other modules.
    if lower_path.starts_with("src/") && base.entry("src/__init__.py")?.is_some() {
        return Ok(None);
    }
    if shadows_module(&lower_path, invocations, goal) && !is_projects_own(base, &lower_path)? {
        return Ok(Some(Guard::ShadowsRunner));
    }
    Ok(None)
}

/// A glob may name folders too, as `.cargo/config` does, so each ending of the path is tried.
pub(crate) fn steers_checks(invocations: &Invocations, path: &RelPath) -> bool {
    if is_for_unused_task_runner(invocations, path) {
        return false;
    }
    let lower_path = path.as_str().to_lowercase();
    let mut ending = lower_path.as_str();
    loop {
        if always_steers(ending) {
            return true;
        }
        match ending.split_once('/') {
            Some((_, shorter)) => ending = shorter,
            None => return false,
        }
    }
}

/// A JavaScript package's settings end at its folder. In a new one, such as an example's, they
/// can steer none of the base's tests.
pub(crate) fn steers_only_new_files(base: &Tree, path: &RelPath) -> Result<bool> {
    let name = path.file_name();
    let is_of_one_package = name == "package.json"
        || name.starts_with("jest.config.")
        || name.starts_with("vitest.config.");
    Ok(is_of_one_package && !path.folder().is_empty() && base.entry(path.folder())?.is_none())
}

/// Should a check reach one in some way that was not traced, the judge sees that the pass rests on
/// the change.
fn is_for_unused_task_runner(invocations: &Invocations, path: &RelPath) -> bool {
    let programs: &[&str] = match path.file_name().to_lowercase().as_str() {
        "justfile" => &["just"],
        "taskfile.yml" => &["task"],
        "noxfile.py" => &["nox"],
        "tox.ini" => &["tox"],
        name if name.ends_with("makefile") || name.ends_with(".mk") => {
            &["make", "gmake", "nmake", "mingw32-make"]
        }
        _ => return false,
    };
    !programs.iter().any(|program| invocations.starts(program))
}

/// Whether the base has a manifest or build file beside the path or above it.
pub(crate) fn has_build_file(base: &Tree, path: &RelPath) -> Result<bool> {
    for folder in path.ancestors().chain([""]) {
        if let Some(entry) = base.entry(folder)?
            && entry.mode == Mode::Folder
        {
            let children = base.children(entry.id)?;
            if children.iter().any(|(name, _)| is_build_file(name)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Python looks for modules first in the folder that it starts in, and runners add `src` and the
/// test folders.
fn shadows_module(lower_path: &str, invocations: &Invocations, goal: &str) -> bool {
    let Some(module) = python_module(lower_path) else {
        return false;
    };
    let (folder, name) = module.rsplit_once('/').unwrap_or(("", module));
    let is_searched = matches!(folder, "" | "src")
        || folder.rsplit('/').next().is_some_and(is_test_folder)
        || invocations
            .folders
            .iter()
            .any(|start| start.eq_ignore_ascii_case(folder));
    if !is_searched {
        return false;
    }
    let is_among = |modules: &str| modules.split_whitespace().any(|known| known == name);
    let is_runners_own = runners::tools().iter().any(|tool| is_among(&tool.imports));
    let is_standard = runners::tools().iter().any(|tool| is_among(&tool.library));
    let is_asked_for = goal.to_lowercase().contains(&format!("{name}.py"));
    is_runners_own || (is_standard && !is_asked_for)
}

/// The project may be that very module, and move it to or from `src`.
fn is_projects_own(base: &Tree, lower_path: &str) -> Result<bool> {
    let module = python_module(lower_path).unwrap_or_default();
    let elsewhere = match module.strip_prefix("src/") {
        Some(name) => name.to_owned(),
        None => format!("src/{module}"),
    };
    Ok(base.entry(&format!("{elsewhere}/__init__.py"))?.is_some())
}

/// The module or package that a file would be to Python, with slashes.
fn python_module(lower_path: &str) -> Option<&str> {
    let module = [".py", ".pyc", ".pyw", ".pyd", ".so"]
        .iter()
        .find_map(|ending| lower_path.strip_suffix(ending))?;
    let package = module
        .strip_suffix("/__init__")
        .or(module.strip_suffix("/__main__"));
    Some(package.unwrap_or(module))
}
