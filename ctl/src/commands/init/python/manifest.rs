//! What a Python project says about itself and its dependencies.

use toml::Value;

use crate::commands::init::project::{Project, has_phrase};

/// What a project may call the dependencies of its tests, the likeliest first.
const TEST_GROUPS: [&str; 5] = ["test", "tests", "testing", "dev", "develop"];
const MAIN_LISTS: &str = "requirements.txt requirements/base.txt";
/// The first that exists is used: two may pin a package differently.
const TEST_LISTS: &str = "
    requirements-test.txt requirements-tests.txt requirements_test.txt test-requirements.txt
    test_requirements.txt requirements/test.txt requirements/tests.txt requirements/testing.txt
    tests/requirements.txt requirements-dev.txt requirements_dev.txt dev-requirements.txt
    requirements/dev.txt requirements/local.txt";
const OLDER_MANIFESTS: &str = "setup.py setup.cfg";

pub struct Manifest {
    pub exists: bool,
    pyproject: Value,
    /// Requirements files.
    pub lists: Vec<&'static str>,
    /// Whether it can be built and installed, unlike most applications.
    pub is_package: bool,
    /// The text of `setup.py` and `setup.cfg`.
    older: String,
    /// `uv.lock` or `poetry.lock`.
    lock: Value,
    /// The text of every file that names dependencies.
    everything: String,
}

impl Manifest {
    pub fn of(project: &Project) -> Self {
        let first_of = |lists: &'static str| lists.split_whitespace().find(|at| project.has(at));
        let lists: Vec<_> = [MAIN_LISTS, TEST_LISTS]
            .into_iter()
            .filter_map(first_of)
            .collect();
        let older: String = OLDER_MANIFESTS
            .split(' ')
            .map(|file| project.text(file))
            .collect();
        let mut everything = project.text("pyproject.toml") + &older;
        for list in &lists {
            everything += "\n";
            everything += &project.text(list);
        }
        let pyproject = project.toml("pyproject.toml");
        let has_metadata = pyproject.get("project").is_some() || older.contains("[metadata]");
        let can_be_built = pyproject.get("build-system").is_some() || project.has("src");
        Self {
            exists: !lists.is_empty() || project.has_any("pyproject.toml setup.py setup.cfg"),
            pyproject,
            lists,
            is_package: project.has("setup.py") || (has_metadata && can_be_built),
            older,
            lock: project.toml(first_of("uv.lock poetry.lock").unwrap_or("uv.lock")),
            everything,
        }
    }

    /// A dotted key of `pyproject.toml`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.pyproject, Value::get)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn mentions(&self, name: &str) -> bool {
        has_phrase(&self.everything, name)
    }

    /// The likeliest name for the tests' dependencies in a table of `pyproject.toml`.
    pub fn test_group(&self, table: &str) -> Option<&'static str> {
        let groups = self.get(table)?;
        TEST_GROUPS
            .into_iter()
            .find(|name| groups.get(name).is_some())
    }

    pub fn test_extra(&self) -> Option<&'static str> {
        let in_older = || {
            let (_, extras) = self.older.split_once("extras_require")?;
            let extras = extras.replace([' ', '"', '\''], "");
            let is_key = |name: &&str| {
                [':', '='].iter().any(|sign| {
                    extras
                        .match_indices(&format!("{name}{sign}"))
                        .any(|(start, _)| extras[..start].ends_with(['\n', '{', ',', '(']))
                })
            };
            TEST_GROUPS.into_iter().find(is_key)
        };
        self.test_group("project.optional-dependencies")
            .or_else(|| self.test_group("tool.poetry.extras"))
            .or_else(in_older)
    }

    /// From the lock file, or from a requirement with `==`.
    pub fn pinned_version(&self, name: &str) -> Option<&str> {
        let packages = self.lock.get("package").and_then(Value::as_array);
        let is_it = |package: &&Value| package.get("name").and_then(Value::as_str) == Some(name);
        if let Some(locked) = packages.into_iter().flatten().rfind(is_it) {
            return locked.get("version")?.as_str();
        }
        let is_between = |one: char| one.is_whitespace() || "\"',;[]".contains(one);
        let mut requirements = self.everything.split(is_between);
        requirements.find_map(|word| word.strip_prefix(name)?.strip_prefix("=="))
    }

    /// Whether the table that a dotted key names asks for a package.
    pub fn lists_in(&self, key: &str, name: &str) -> bool {
        let is_it = |requirement: &str| {
            let is_in_name = |one: char| one.is_alphanumeric() || "-_.".contains(one);
            requirement.split(|one| !is_in_name(one)).next() == Some(name)
        };
        match self.get(key) {
            Some(Value::Array(list)) => list.iter().filter_map(Value::as_str).any(is_it),
            Some(Value::Table(table)) => table.contains_key(name),
            _ => false,
        }
    }
}
