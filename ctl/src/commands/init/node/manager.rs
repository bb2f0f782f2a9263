//! Which package manager a Node project uses, and how each says the same thing.

use serde_json::Value;

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Refresh, Words, words, words_and};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Npm,
    Pnpm,
    /// Yarn 1.
    YarnClassic,
    Yarn,
}

pub struct Manager {
    kind: Kind,
    /// One word, or two with `corepack`.
    program: String,
    /// If it is committed.
    lock_file: Option<&'static str>,
}

impl Manager {
    pub fn of(project: &Project, package: &Value) -> Self {
        let declared = package["packageManager"].as_str().unwrap_or_default();
        let kind = Kind::of(project, declared);
        let (name, lock_files): (_, &[_]) = match kind {
            Kind::Npm => ("npm", &["npm-shrinkwrap.json", "package-lock.json"]),
            Kind::Pnpm => ("pnpm", &["pnpm-lock.yaml"]),
            Kind::YarnClassic | Kind::Yarn => ("yarn", &["yarn.lock"]),
        };
        // The `yarn` that most people have is version 1, which cannot fetch a later one.
        let needs_fetching = kind == Kind::Yarn && !project.mentions(".yarnrc.yml", "yarnPath");
        let wants_corepack = needs_fetching || which::which(name).is_err();
        let program = if wants_corepack && which::which("corepack").is_ok() {
            format!("corepack {name}")
        } else {
            name.into()
        };
        Self {
            kind,
            program,
            lock_file: lock_files.iter().copied().find(|file| project.has(file)),
        }
    }

    fn command(&self, arguments: &str) -> Words {
        words(&format!("{} {arguments}", self.program))
    }

    pub fn install(&self) -> Words {
        if self.lock_file.is_none() {
            return self.install_what_changed();
        }
        self.command(match self.kind {
            Kind::Npm => "ci",
            Kind::Pnpm | Kind::YarnClassic => "install --frozen-lockfile",
            Kind::Yarn => "install --immutable",
        })
    }

    fn install_what_changed(&self) -> Words {
        self.command(match self.kind {
            Kind::Npm | Kind::YarnClassic => "install",
            Kind::Pnpm => "install --no-frozen-lockfile",
            Kind::Yarn => "install --no-immutable",
        })
    }

    pub fn refresh(&self) -> Refresh {
        let mut when = words("package.json");
        if self.kind == Kind::Pnpm {
            when.push("pnpm-workspace.yaml".into());
        }
        Refresh {
            when,
            argv: self.install_what_changed(),
            deliver: self
                .lock_file
                .iter()
                .map(|file| format!("/{file}"))
                .collect(),
        }
    }

    pub fn run(&self, script: &str) -> Words {
        match script {
            "test" => self.command(script),
            _ => self.command(&format!("run {script}")),
        }
    }

    pub fn run_in_members(&self, script: &str) -> Words {
        self.command(&match self.kind {
            Kind::Npm => format!("run {script} --workspaces --if-present"),
            Kind::Pnpm => format!("--recursive --no-bail run {script}"),
            Kind::Yarn => format!("workspaces foreach --all --topological-dev run {script}"),
            // Yarn 1 fails at a package without the script.
            Kind::YarnClassic => {
                return words(&format!("npm run {script} --workspaces --if-present"));
            }
        })
    }

    /// For a program that is one of the project's dependencies.
    pub fn exec(&self, command: Words) -> Words {
        match self.kind {
            // It may have no node_modules.
            Kind::Yarn => words_and(&self.program, command),
            _ => command,
        }
    }
}

impl Kind {
    /// `declared` is like `pnpm@10.4.1`, or empty.
    fn of(project: &Project, declared: &str) -> Self {
        match declared.split_once('@') {
            Some(("npm", _)) => Self::Npm,
            Some(("pnpm", _)) => Self::Pnpm,
            Some(("yarn", version)) if version.starts_with("1.") => Self::YarnClassic,
            Some(("yarn", _)) => Self::Yarn,
            _ if project.has_any("pnpm-lock.yaml pnpm-workspace.yaml") => Self::Pnpm,
            _ if project.text("yarn.lock").contains("__metadata:") => Self::Yarn,
            _ if project.has("yarn.lock") => Self::YarnClassic,
            _ => Self::Npm,
        }
    }
}
