//! What the checks' commands run, followed through shells, package scripts and make targets.

use std::collections::BTreeSet;

use globset::GlobSet;

use super::{manifests, names_matching};
use crate::{
    RelPath, Result,
    runners::{self, program_name},
    snapshot::Tree,
    spec::Spec,
};

#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    "python", "node", "deno", "bun", "tsx", "ts-node", "sh", "bash", "dash", "zsh", "pwsh", "powershell", "cmd", "ruby",
    "perl", "php", "lua", "source",
];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const MAX_DEPTH: usize = 4;

pub struct Invocations {
    /// Files of the base that are run as scripts or named as tests.
    pub scripts: BTreeSet<RelPath>,
    /// The folders that commands start in.
    pub(super) folders: Vec<String>,
    /// Installed Python modules that are run with `-m`.
    pub(super) modules: Vec<String>,
    /// Settings files of the tools in use.
    pub(super) steering: GlobSet,
}

impl Invocations {
    pub(super) fn of(spec: &Spec, base: &Tree) -> Result<Self> {
        let mut tracer = Tracer { base, scripts: BTreeSet::new(), modules: Vec::new(), steering: Vec::new() };
        let hidden = spec.holdout.iter().flat_map(|holdout| &holdout.checks).filter_map(|check| check.command());
        let mut folders = Vec::new();
        for command in spec.commands().chain(hidden) {
            tracer.command(command.argv.words(), command.folder(), 0)?;
            folders.push(command.folder().to_owned());
        }
        folders.extend(tracer.scripts.iter().map(|script| script.folder().to_owned()));
        Ok(Self {
            scripts: tracer.scripts,
            folders,
            modules: tracer.modules,
            steering: names_matching(tracer.steering),
        })
    }
}

struct Tracer<'a> {
    base: &'a Tree,
    scripts: BTreeSet<RelPath>,
    modules: Vec<String>,
    steering: Vec<&'static String>,
}

impl Tracer<'_> {
    fn command(&mut self, words: &[String], folder: &str, depth: usize) -> Result<()> {
        let Some(first) = words.first().filter(|_| depth <= MAX_DEPTH) else { return Ok(()) };
        self.script(first, folder, depth)?;
        for tool in runners::tools().iter().filter(|tool| tool.is_run_by(words)) {
            self.steering.extend(&tool.steering_if_used);
            if tool.is_runner() {
                words.iter().try_for_each(|word| self.named_test(word, folder, depth))?;
            }
        }
        for (at, word) in words.iter().enumerate() {
            let (program, arguments) = (program_name(word), &words[at + 1..]);
            if INTERPRETERS.contains(&&*program) {
                self.interpreter(&program, arguments, folder, depth)?;
            }
            if PACKAGE_MANAGERS.contains(&&*program) {
                self.package_scripts(arguments, folder, depth)?;
            } else if program == "make" {
                self.make_targets(arguments, folder, depth)?;
            }
        }
        Ok(())
    }

    fn shell_line(&mut self, line: &str, folder: &str, depth: usize) -> Result<()> {
        line.split([';', '&', '|', '\n']).try_for_each(|command| {
            let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@', '(', ')']));
            let is_python = |word: &str| word.starts_with('$') && word.to_lowercase().contains("py");
            let words: Vec<_> = words.map(|word| if is_python(word) { "python" } else { word }.to_owned()).collect();
            self.command(&words, folder, depth + 1)
        })
    }

    /// The first argument that is a file is the script. Later ones are the script's own business.
    fn interpreter(&mut self, program: &str, arguments: &[String], folder: &str, depth: usize) -> Result<()> {
        for (at, argument) in arguments.iter().enumerate() {
            let value = arguments.get(at + 1).map_or("", String::as_str);
            match &*argument.to_lowercase() {
                "-m" if program == "python" => {
                    if !self.module(value, folder, depth)?
                        && runners::tools().iter().any(|tool| tool.is_run_by(&[value.into()]))
                    {
                        self.modules.push(value.to_lowercase());
                    }
                    break;
                }
                "-c" | "-lc" | "-ec" | "/c" | "-command" if program != "python" && program != "node" => {
                    return self.shell_line(&arguments[at + 1..].join(" "), folder, depth);
                }
                "-c" | "--check" | "--eval" => break,
                _ if self.script(argument, folder, depth)?
                    && !arguments[..at].last().is_some_and(|flag| loads_first(flag)) =>
                {
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn named_test(&mut self, word: &str, folder: &str, depth: usize) -> Result<()> {
        let name = word.rsplit('=').next().unwrap_or(word).split("::").next().unwrap_or(word);
        let is_manifest =
            runners::tools().iter().filter_map(|tool| tool.manifest.as_ref()).any(|it| name.ends_with(&it.file));
        if !is_manifest && !self.script(name, folder, depth)? && !word.contains('=') {
            self.script(&format!("{}.py", name.replace('.', "/")), folder, depth)?;
        }
        Ok(())
    }

    fn module(&mut self, dotted: &str, folder: &str, depth: usize) -> Result<bool> {
        let path = dotted.replace('.', "/");
        Ok(self.script(&format!("{path}.py"), folder, depth)?
            || self.script(&format!("{path}/__main__.py"), folder, depth)?)
    }

    /// Notes the file, if the base has it.
    fn script(&mut self, written: &str, folder: &str, depth: usize) -> Result<bool> {
        let Some(path) = RelPath::resolve(folder, written) else { return Ok(false) };
        let Some(content) = self.base.file(path.as_str())? else { return Ok(false) };
        let is_shell = matches!(path.extension(), "sh" | "ps1" | "cmd" | "bat");
        if self.scripts.insert(path) && is_shell {
            self.shell_line(&String::from_utf8_lossy(&content), folder, depth)?;
        }
        Ok(true)
    }

    fn package_scripts(&mut self, arguments: &[String], folder: &str, depth: usize) -> Result<()> {
        let Some(path) = RelPath::resolve(folder, "package.json") else { return Ok(()) };
        let package = manifests::parse(&path, self.base.file(path.as_str())?.as_deref()).unwrap_or_default();
        let names = arguments.iter().flat_map(|name| ["pre", "", "post"].map(|stage| format!("{stage}{name}")));
        names
            .filter_map(|name| package["scripts"][name].as_str())
            .try_for_each(|line| self.shell_line(line, folder, depth))
    }

    fn make_targets(&mut self, arguments: &[String], folder: &str, depth: usize) -> Result<()> {
        let Some(path) = RelPath::resolve(folder, "Makefile") else { return Ok(()) };
        let makefile = String::from_utf8_lossy(&self.base.file(path.as_str())?.unwrap_or_default()).into_owned();
        let mut wants_default = arguments.iter().all(|word| word.starts_with('-'));
        let mut in_wanted_rule = false;
        for line in makefile.lines() {
            if line.starts_with('\t') && in_wanted_rule {
                self.shell_line(line, folder, depth)?;
            } else if let Some((target, needs)) =
                line.split_once(':').filter(|_| !line.starts_with(['\t', '.', '#']) && !line.contains('='))
            {
                in_wanted_rule =
                    std::mem::take(&mut wants_default) || arguments.iter().any(|word| word == target.trim());
                if in_wanted_rule && !needs.trim().is_empty() {
                    self.shell_line(&format!("make {needs}"), folder, depth)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether the file after this flag is loaded ahead of the script.
fn loads_first(flag: &str) -> bool {
    matches!(flag, "-r" | "--require" | "--import" | "--loader")
}
