//! The command that runs a Python project's own tests.

use std::collections::BTreeSet;

use agentloop_spec::RelPath;

use crate::commands::init::project::{Project, is_side_folder};
use crate::commands::init::python::manifest::Manifest;
use crate::commands::init::stack::{Check, Words, words, words_and};

const PYTEST_SETTINGS: &str = "pytest.ini .pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini";
const OWN_RUNNERS: [&str; 3] = ["runtests.py", "run_tests.py", "tests/runtests.py"];

pub struct Runner {
    pub check: Check,
    pub has_tests: bool,
    pub needs_pytest: bool,
}

struct TestFile<'a> {
    path: &'a RelPath,
    /// Whether it has tests that unittest would pass over.
    needs_pytest: bool,
}

pub fn choose(project: &Project, manifest: &Manifest) -> Runner {
    let files: Vec<TestFile> = project
        .files()
        .filter_map(|path| as_test_file(project, path))
        .collect();
    let uses_pytest = manifest.mentions("pytest")
        || project.mentions(PYTEST_SETTINGS, "pytest")
        || project
            .files()
            .any(|path| path.file_name() == "conftest.py");
    let is_unittests = !files.iter().any(|file| file.needs_pytest);
    let mut runner = Runner {
        check: Check::new("Python tests", Words::new()),
        has_tests: !files.is_empty(),
        needs_pytest: false,
    };
    let own_runner = OWN_RUNNERS.into_iter().find(|script| project.has(script));
    if let Some(manage) = django_script(project)
        && !manifest.mentions("pytest-django")
        && is_unittests
    {
        runner.check.argv = words("python manage.py test --noinput");
        runner.check.folder = manage.folder().into();
    } else if let Some(script) = own_runner.filter(|_| !uses_pytest) {
        runner.check.argv = words_and("python", [script]);
    } else if !uses_pytest
        && is_unittests
        && let Some(argv) = unittest(project, manifest, &files)
    {
        runner.check.argv = argv;
    } else {
        runner.check.argv = pytest(project, manifest, &files);
        runner.needs_pytest = true;
    }
    runner
}

/// The pattern among the usual ones that a test file's name has.
fn pattern_of(path: &RelPath) -> Option<&'static str> {
    let stem = path.file_name().strip_suffix(".py")?;
    if stem.starts_with("test_") {
        Some("test_*.py")
    } else if stem.ends_with("_test") {
        Some("*_test.py")
    } else if stem.ends_with("tests") && !stem.starts_with("run") {
        Some("*tests.py")
    } else if stem.starts_with("test") {
        Some("test*.py")
    } else {
        None
    }
}

fn as_test_file<'a>(project: &Project, path: &'a RelPath) -> Option<TestFile<'a>> {
    pattern_of(path)?;
    let source = project.text(path.as_str());
    if !source.contains("def test") {
        return None;
    }
    let starts_a_line = |start: &str| source.lines().any(|line| line.starts_with(start));
    let is_plain_class = |line: &str| line.starts_with("class Test") && !line.contains('(');
    let needs_pytest = ["def test", "async def test", "import pytest", "from pytest"]
        .into_iter()
        .any(starts_a_line)
        || source.lines().any(is_plain_class);
    Some(TestFile { path, needs_pytest })
}

/// With this storage, no Django page can be rendered until the static files are collected.
pub fn static_files(project: &Project) -> Option<Check> {
    let manage = django_script(project)?;
    let is_settings =
        |path: &&RelPath| path.extension() == "py" && path.as_str().contains("settings");
    let mut settings = project.files().filter(is_settings);
    let is_needed = settings.any(|path| {
        path.stem() != "production"
            && project
                .text(path.as_str())
                .contains("ManifestStaticFilesStorage")
    });
    is_needed.then(|| Check {
        folder: manage.folder().into(),
        ..Check::new(
            "Django static files",
            words("python manage.py collectstatic --noinput"),
        )
    })
}

fn django_script(project: &Project) -> Option<&RelPath> {
    let scripts = project.files().filter(|path| {
        path.file_name() == "manage.py" && project.text(path.as_str()).contains("django")
    });
    scripts.min_by_key(|path| path.names().count())
}

/// `None` if its discovery would miss one of the files, since it only looks into packages.
fn unittest(project: &Project, manifest: &Manifest, files: &[TestFile]) -> Option<Words> {
    let needs_path = project.has("src") && !manifest.is_package;
    if needs_path
        || !files
            .iter()
            .all(|file| file.path.file_name().starts_with("test"))
    {
        return None;
    }
    let folders: BTreeSet<&str> = files
        .iter()
        .flat_map(|file| file.path.ancestors())
        .collect();
    let mut plain = folders
        .iter()
        .filter(|folder| !project.has(&format!("{folder}/__init__.py")));
    let Some(start) = plain.next_back() else {
        return Some(words("python -m unittest"));
    };
    let finds_all = files.iter().all(|file| file.path.is_within(start));
    finds_all.then(|| words_and("python -m unittest discover -s", [start]))
}

/// The project's own settings are never overridden.
fn pytest(project: &Project, manifest: &Manifest, files: &[TestFile]) -> Words {
    let is_set = |setting| project.mentions(PYTEST_SETTINGS, setting);
    let mut argv = words("python -m pytest");
    let mut patterns = BTreeSet::from(["test_*.py", "*_test.py"]);
    let usual = patterns.len();
    let is_found = |file: &TestFile| pattern_of(file.path).is_some_and(|it| patterns.contains(it));
    let some_are_found = files.iter().any(is_found);
    // Beside tests with the usual names, a `testing.py` holds helpers.
    let wanted = files
        .iter()
        .filter(|file| !some_are_found || file.path.stem() == "tests");
    patterns.extend(wanted.filter_map(|file| pattern_of(file.path)));
    if patterns.len() > usual && !is_set("python_files") {
        let patterns = Vec::from_iter(patterns).join(" ");
        argv.extend(words_and("-o", [format!("python_files={patterns}")]));
    }
    if project.has("src") && !manifest.is_package && !is_set("pythonpath") {
        argv.extend(words("-o pythonpath=src"));
    }
    if !is_set("testpaths") {
        let tests = project
            .all_files()
            .filter(|path| pattern_of(path).is_some());
        let tops: BTreeSet<&str> = tests.filter_map(|path| path.ancestors().next()).collect();
        let sides = tops
            .into_iter()
            .filter(|top| is_side_folder(top) && !top.starts_with('.'));
        argv.extend(sides.map(|side| format!("--ignore={side}")));
    }
    argv
}
