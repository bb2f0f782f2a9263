//! How a project is set up and tested, going by what its top folder holds.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_text as text;

const DOTNET_ENDINGS: [&str; 4] = [".sln", ".slnx", ".csproj", ".fsproj"];
const PYTHON_PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "requirements.txt"];
/// What a Python project may call the dependencies of its tests, the likeliest first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const REQUIREMENT_LISTS: [&str; 6] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];

/// Its commands have one space between their words.
pub struct Toolchain {
    pub name: &'static str,
    pub setup: Vec<String>,
    pub test: &'static str,
}

impl Toolchain {
    fn new(name: &'static str, setup: &[&str], test: &'static str) -> Self {
        let setup = setup.iter().map(ToString::to_string).collect();
        Self { name, setup, test }
    }
}

pub fn detect(top: &Path) -> Vec<Toolchain> {
    let names = disk::names_in(top);
    let mut found = Vec::new();
    if has(&names, "Cargo.toml") {
        let test = "cargo test --workspace --no-fail-fast";
        found.push(Toolchain::new("Rust", &["cargo fetch"], test));
    }
    if has(&names, "go.mod") {
        found.push(Toolchain::new("Go", &["go mod download"], "go test ./..."));
    }
    if DOTNET_ENDINGS
        .iter()
        .any(|ending| has_ending(&names, ending))
    {
        let test = "dotnet test --no-restore";
        found.push(Toolchain::new(".NET", &["dotnet restore"], test));
    }
    if has(&names, "package.json") {
        found.push(node(&names));
    }
    let looks_like_python =
        has_ending(&names, ".py") || PYTHON_PROJECT_FILES.iter().any(|file| has(&names, file));
    // Projects in other languages often have a Python script or two.
    if has_python_tests(top) || (found.is_empty() && looks_like_python) {
        found.push(python(top, &names));
    }
    found
}

fn has(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| name == wanted)
}

fn has_ending(names: &[String], ending: &str) -> bool {
    names.iter().any(|name| name.ends_with(ending))
}

fn node(names: &[String]) -> Toolchain {
    if has(names, "pnpm-lock.yaml") {
        Toolchain::new("Node", &["pnpm install --frozen-lockfile"], "pnpm test")
    } else if has(names, "yarn.lock") {
        Toolchain::new("Node", &["yarn install --frozen-lockfile"], "yarn test")
    } else if has(names, "package-lock.json") {
        Toolchain::new("Node", &["npm ci"], "npm test")
    } else {
        Toolchain::new("Node", &["npm install"], "npm test")
    }
}

fn has_python_tests(top: &Path) -> bool {
    ["tests", "test"]
        .into_iter()
        .flat_map(|folder| disk::names_in(&top.join(folder)))
        .any(|name| name.starts_with("test") && name.ends_with(".py"))
}

fn python(top: &Path, names: &[String]) -> Toolchain {
    const TEST: &str = "python -m pytest";
    if has(names, "uv.lock") && which::which("uv").is_ok() {
        let setup = ["uv sync --all-extras", "uv pip install pytest"];
        return Toolchain::new("Python", &setup, TEST);
    }
    let install = pip_install(top, names);
    Toolchain::new("Python", &["python -m venv .venv", &install], TEST)
}

fn pip_install(top: &Path, names: &[String]) -> String {
    let pyproject = read_pyproject(top).unwrap_or_else(|error| {
        tracing::warn!(%error, "the setup is written without pyproject.toml");
        toml::Table::new()
    });
    let mut command = "python -m pip install -q pytest".to_owned();
    let is_package = pyproject.contains_key("project")
        || pyproject.contains_key("build-system")
        || has(names, "setup.py");
    if is_package {
        command += " -e .";
        if let Some(extra) = test_extra(&pyproject) {
            command += &format!("[{extra}]");
        }
    }
    for entry in test_group(&pyproject).into_iter().flatten() {
        // One with a `;` holds only on some systems.
        if let Some(need) = entry.as_str()
            && !need.contains(';')
            && need != "pytest"
        {
            command += &format!(" {}", need.replace(' ', ""));
        }
    }
    for list in REQUIREMENT_LISTS {
        if top.join(list).is_file() {
            command += &format!(" -r {list}");
        }
    }
    command
}

fn read_pyproject(top: &Path) -> Result<toml::Table> {
    let file = top.join("pyproject.toml");
    let bytes = disk::read_if_present(&file)?.unwrap_or_default();
    let content = text::decode_exactly(&bytes).cannot("read", &file)?;
    // toml's full message quotes the line, which may hold a password.
    let parsed = content
        .parse::<toml::Table>()
        .map_err(|error| error.message().to_owned());
    parsed.cannot("read", &file)
}

fn test_extra(pyproject: &toml::Table) -> Option<&'static str> {
    let extras = pyproject.get("project")?.get("optional-dependencies")?;
    TEST_GROUPS
        .into_iter()
        .find(|name| extras.get(name).is_some())
}

fn test_group(pyproject: &toml::Table) -> Option<&toml::value::Array> {
    let groups = pyproject.get("dependency-groups")?;
    TEST_GROUPS
        .iter()
        .find_map(|name| groups.get(name))?
        .as_array()
}
