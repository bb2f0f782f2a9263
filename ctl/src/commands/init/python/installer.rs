//! Setup and `refresh` for a Python project.

use crate::commands::init::project::Project;
use crate::commands::init::python::manifest::Manifest;
use crate::commands::init::stack::{Refresh, Stack, Words, words, words_and};

const MAKE_VENV: &str = "python -m venv .venv";
const PIP_INSTALL: &str = "python -m pip install -q";

/// pip never removes a package, so one that the project has dropped would still be found.
const EMPTY_THE_VENV: &str = "import importlib.metadata as m; \
    run([python, '-m', 'pip', 'uninstall', '-qy', 'wheel', \
    *{d.metadata['Name'] for d in m.distributions()} - {'pip', 'setuptools'}])";

pub enum Installer {
    Uv { is_locked: bool },
    Poetry { is_locked: bool },
    Pip,
}

impl Installer {
    pub fn of(project: &Project, manifest: &Manifest) -> Self {
        let uses_uv =
            project.has("uv.lock") || (manifest.has("tool.uv") && manifest.has("project"));
        let uses_poetry = project.has("poetry.lock") || manifest.has("tool.poetry");
        // pip reads all that uv does, but for the lock file and workspaces.
        if uses_uv && (which::which("uv").is_ok() || manifest.has("tool.uv.workspace")) {
            Self::Uv {
                is_locked: project.has("uv.lock"),
            }
        } else if uses_poetry && !uses_uv {
            Self::Poetry {
                is_locked: project.has("poetry.lock"),
            }
        } else {
            Self::Pip
        }
    }

    /// `tools` are requirements of the checks and `fix`, which the project may not list.
    pub fn add(&self, manifest: &Manifest, tools: &[String], stack: &mut Stack) {
        match *self {
            Self::Uv { is_locked } => with_uv(manifest, is_locked, tools, stack),
            Self::Poetry { is_locked } => with_poetry(manifest, is_locked, tools, stack),
            Self::Pip => with_pip(manifest, tools, stack),
        }
    }
}

fn with_uv(manifest: &Manifest, is_locked: bool, tools: &[String], stack: &mut Stack) {
    let mut sync = words("uv sync");
    let mut installed = words("project.dependencies tool.uv.dev-dependencies");
    if !manifest.has("tool.uv.default-groups") {
        installed.push("dependency-groups.dev".into());
    }
    if manifest.has("tool.uv.workspace") {
        sync.push("--all-packages".into());
    }
    if let Some(extra) = manifest.test_extra() {
        sync.extend(words_and("--extra", [extra]));
        installed.push(format!("project.optional-dependencies.{extra}"));
    } else if !manifest.has("tool.uv.conflicts") {
        sync.push("--all-extras".into());
    }
    if let Some(group) = manifest.test_group("dependency-groups") {
        sync.extend(words_and("--group", [group]));
        installed.push(format!("dependency-groups.{group}"));
    }
    let more = install_others("uv pip install -q", manifest, &installed, tools);
    let mut first = sync.clone();
    if is_locked {
        first.push("--frozen".into());
    }
    stack.setup = [first].into_iter().chain(more.clone()).collect();
    stack.refresh = Some(Refresh {
        when: words("pyproject.toml"),
        argv: in_turn(&[], [sync].into_iter().chain(more).collect()),
        deliver: words(if is_locked { "/uv.lock" } else { "" }),
    });
}

fn with_poetry(manifest: &Manifest, is_locked: bool, tools: &[String], stack: &mut Stack) {
    let mut options = words("--no-interaction");
    let mut installed =
        words("project.dependencies tool.poetry.dependencies tool.poetry.dev-dependencies");
    match manifest.test_extra() {
        Some(extra) => options.extend(words_and("--extras", [extra])),
        None => options.push("--all-extras".into()),
    }
    let own_group = manifest.test_group("tool.poetry.group");
    if let Some(group) = own_group.or(manifest.test_group("dependency-groups")) {
        options.extend(words_and("--with", [group]));
        installed.push(format!("tool.poetry.group.{group}.dependencies"));
        installed.push(format!("dependency-groups.{group}"));
    }
    let more = install_others(PIP_INSTALL, manifest, &installed, tools);
    // Without an environment in use, Poetry might install into the user's own conda.
    stack.setup = vec![words(MAKE_VENV), words_and("poetry install", &options)];
    stack.setup.extend(more.clone());
    let mut steps = vec![words("poetry lock"), words_and("poetry sync", &options)];
    steps.extend(more);
    stack.refresh = Some(Refresh {
        when: words("pyproject.toml"),
        argv: in_turn(&[], steps),
        deliver: words(if is_locked { "/poetry.lock" } else { "" }),
    });
}

fn with_pip(manifest: &Manifest, tools: &[String], stack: &mut Stack) {
    let mut steps = Vec::new();
    // Apart from the rest, since a list with hashes allows nothing without them.
    if !manifest.lists.is_empty() {
        let lists = manifest.lists.iter().flat_map(|list| ["-r", list]);
        steps.push(words_and(PIP_INSTALL, lists));
    }
    if let Some(group) = manifest.test_group("dependency-groups") {
        steps.push(words_and(PIP_INSTALL, ["pip>=25.1"]));
        steps.push(words_and(PIP_INSTALL, ["--group", group]));
    }
    // After the others, one of which may have brought a released copy of this project.
    steps.extend(install_project(manifest));
    if !tools.is_empty() {
        steps.push(words_and(PIP_INSTALL, tools));
    }
    if steps.is_empty() && !manifest.exists {
        return;
    }
    stack.setup = [words(MAKE_VENV)]
        .into_iter()
        .chain(steps.clone())
        .collect();
    if manifest.exists {
        let manifests = "/pyproject.toml /setup.py /setup.cfg *requirements*.txt requirements/";
        stack.refresh = Some(Refresh {
            when: words(manifests),
            argv: in_turn(&[EMPTY_THE_VENV], steps),
            deliver: Words::new(),
        });
    }
}

fn install_project(manifest: &Manifest) -> Vec<Words> {
    let extra = manifest.test_extra();
    if manifest.is_package {
        let with_extra = extra.map_or(".".into(), |extra| format!(".[{extra}]"));
        return vec![words_and(PIP_INSTALL, ["-e", &with_extra])];
    }
    if !manifest.has("project.dependencies") && extra.is_none() {
        return Vec::new();
    }
    // An application cannot be built, and pip cannot install only what it depends on.
    let mut install = words("python -m uv pip install -q -r pyproject.toml");
    if let Some(extra) = extra {
        install.extend(words_and("--extra", [extra]));
    }
    vec![words_and(PIP_INSTALL, ["uv"]), install]
}

/// For those of `tools` that none of the `installed` keys of `pyproject.toml` lists.
fn install_others(
    command: &str,
    manifest: &Manifest,
    installed: &[String],
    tools: &[String],
) -> Option<Words> {
    let mut others = tools.to_vec();
    others.retain(|tool| {
        let name = tool.split("==").next().unwrap_or(tool);
        !installed.iter().any(|key| manifest.lists_in(key, name))
    });
    (!others.is_empty()).then(|| words_and(command, others))
}

/// `refresh` is one command, and Python is the shell that every system with this project has.
fn in_turn(first_statements: &[&str], mut commands: Vec<Words>) -> Words {
    if first_statements.is_empty() && commands.len() == 1 {
        return commands.remove(0);
    }
    let mut statements = vec![
        "from subprocess import check_call as run".to_owned(),
        "from sys import executable as python".to_owned(),
    ];
    statements.extend(first_statements.iter().map(ToString::to_string));
    for command in commands {
        let as_literal = |word: &String| match word.as_str() {
            "python" => word.clone(),
            _ => format!("'{word}'"),
        };
        let literals: Vec<_> = command.iter().map(as_literal).collect();
        statements.push(format!("run([{}])", literals.join(", ")));
    }
    words_and("python -c", [statements.join("; ")])
}
