//! What the checks' commands run, followed through wrappers, shells, package scripts and make targets.
//!
//! A script that a check's `argv` names is a judge of the work. One that is reached further down may instead be the
//! program under test, so there it depends on its name and on how it is used.

use std::collections::BTreeSet;

use globset::GlobSet;

use super::{is_test, manifests, names_matching};
use crate::runners;
use crate::runners::program_name;
use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::{RelPath, Spec};

const SHELLS: &str = "sh bash dash zsh pwsh powershell cmd";
const INTERPRETERS: &str = "python node deno bun tsx ts-node ruby perl php lua";
const WRAPPERS: &str =
    "env timeout time nice nohup exec command call xvfb-run stdbuf if then else do ! cross-env";
const JUDGE_WORDS: [&str; 9] = [
    "test", "check", "verif", "valid", "lint", "grade", "assert", "smoke", "expect",
];
const MAX_DEPTH: usize = 5;

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

#[derive(Default)]
pub struct Invocations {
    /// Files of the base that judge the work.
    pub scripts: BTreeSet<RelPath>,
    /// Shell files that those load into their own process.
    pub sourced: BTreeSet<RelPath>,
    /// Make skips a target's recipe if a file has its name.
    pub(super) targets: BTreeSet<RelPath>,
    /// The folders that Python may start in.
    pub(super) folders: Vec<String>,
    /// Settings files of the tools in use.
    pub(super) steering: GlobSet,
}

/// Where and how a command is reached.
#[derive(Clone, Default)]
struct Site {
    folder: String,
    depth: usize,
    is_in_argv: bool,
    /// Something else looks at what it prints, so its exit code is not the verdict.
    is_observed: bool,
}

impl Site {
    fn deeper(&self) -> Self {
        Self {
            depth: self.depth + 1,
            is_in_argv: false,
            ..self.clone()
        }
    }

    fn moved_to(mut self, folder: Option<&str>) -> Self {
        if let Some(folder) = folder.filter(|folder| !folder.contains('$')) {
            self.folder = RelPath::resolve(&self.folder, folder)
                .map(|path| path.to_string())
                .unwrap_or_default();
        }
        self
    }
}

struct Tracer<'a> {
    base: &'a Tree,
    found: Invocations,
    steering: Vec<&'static String>,
}

impl Invocations {
    pub(super) fn of(spec: &Spec, base: &Tree) -> Result<Self> {
        let mut tracer = Tracer {
            base,
            found: Self::default(),
            steering: Vec::new(),
        };
        let hidden = spec
            .holdout
            .iter()
            .flat_map(|holdout| &holdout.checks)
            .filter_map(|check| check.command());
        for command in spec.commands().chain(hidden) {
            let is_observed = command.expect_output.is_some() || command.expect_exit != 0;
            tracer.command(
                command.argv.words(),
                &Site {
                    folder: command.folder().into(),
                    depth: 0,
                    is_in_argv: true,
                    is_observed,
                },
            )?;
        }
        Ok(Self {
            steering: names_matching(tracer.steering),
            ..tracer.found
        })
    }
}

fn value_of<'a>(words: &'a [String], flags: &str) -> Option<&'a str> {
    words
        .windows(2)
        .find(|pair| is_in(flags, &pair[0]))
        .map(|pair| &*pair[1])
}

impl Tracer<'_> {
    fn command(&mut self, words: &[String], site: &Site) -> Result<()> {
        let is_wrapping = |word: &String| {
            is_in(WRAPPERS, word)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words = &words[words.iter().take_while(|word| is_wrapping(word)).count()..];
        let Some((first, arguments)) = words.split_first().filter(|_| site.depth <= MAX_DEPTH)
        else {
            return Ok(());
        };
        if !self.found.folders.contains(&site.folder) {
            self.found.folders.push(site.folder.clone());
        }
        if first == "." || first == "source" {
            self.found
                .sourced
                .extend(arguments.first().and_then(|file| {
                    RelPath::resolve(
                        &site.folder,
                        file.rsplit_once(")/").map_or(file, |(_, rest)| rest),
                    )
                }));
        }
        self.script(first, arguments, site)?;
        for tool in runners::tools().iter().filter(|tool| tool.is_run_by(words)) {
            self.steering.extend(&tool.steering_if_used);
            if tool.is_runner() {
                self.named_tests(&tool.name, words, site)?;
            }
        }
        // A launcher such as `uv run` may stand before any of these.
        let known = |name: &str| {
            [SHELLS, INTERPRETERS, "npm pnpm yarn make awk"]
                .iter()
                .any(|list| is_in(list, name))
        };
        let Some(at) = words.iter().position(|word| known(&program_name(word))) else {
            return Ok(());
        };
        match (&*program_name(&words[at]), &words[at + 1..]) {
            ("npm" | "pnpm" | "yarn", arguments) => self.package_scripts(arguments, site),
            ("make", arguments) => self.make_targets(arguments, site),
            ("awk", arguments) => self
                .script(value_of(arguments, "-f").unwrap_or_default(), &[], site)
                .map(drop),
            (program, arguments) => self.interpreter(program, arguments, site),
        }
    }

    fn shell_lines(&mut self, text: &str, site: &Site) -> Result<()> {
        let mut site = Site {
            depth: site.depth + 1,
            ..site.clone()
        };
        for command in text
            .replace("2>&1", "")
            .replace("||", ";")
            .replace("&&", ";")
            .split([';', '\n'])
        {
            let stages: Vec<_> = command
                .split(['|', '`'])
                .flat_map(|stage| stage.split("$("))
                .collect();
            for stage in stages
                .iter()
                .filter(|stage| !stage.trim_start().starts_with('#'))
            {
                let words = stage
                    .split_whitespace()
                    .map(|word| word.trim_matches(['"', '\'', '@', '(', ')']));
                let is_python =
                    |word: &str| word.starts_with('$') && word.to_lowercase().contains("py");
                let words: Vec<_> = words
                    .map(|word| if is_python(word) { "python" } else { word }.to_owned())
                    .collect();
                if words.first().is_some_and(|word| word == "cd") {
                    site = site.moved_to(words.get(1).map(String::as_str));
                }
                let is_observed =
                    site.is_observed || stages.len() > 1 || stage.contains(['>', '&']);
                self.command(
                    &words,
                    &Site {
                        is_observed,
                        is_in_argv: site.is_in_argv && stages.len() == 1,
                        ..site.clone()
                    },
                )?;
            }
        }
        Ok(())
    }

    /// The first argument that is a file is the script. Later ones are the script's own business.
    fn interpreter(&mut self, program: &str, arguments: &[String], site: &Site) -> Result<()> {
        for (at, argument) in arguments.iter().enumerate() {
            let (flag, rest) = (argument.to_lowercase(), &arguments[at + 1..]);
            let takes_code = flag == "/c"
                || flag == "-command"
                || flag.len() <= 5 && flag.starts_with('-') && flag.ends_with('c');
            match (&*flag, rest) {
                ("-m", [module, rest @ ..]) if program == "python" => {
                    let (path, site) = (module.replace('.', "/"), site.deeper());
                    return [".py", "/__main__.py"].iter().try_for_each(|ending| {
                        self.script(&format!("{path}{ending}"), rest, &site)
                            .map(drop)
                    });
                }
                _ if takes_code && is_in(SHELLS, program) => {
                    return self.shell_lines(&rest.join(" "), site);
                }
                // These only read the file, or take code in its place.
                ("-c" | "-n" | "--check" | "--eval", _) => break,
                _ if self.script(argument, rest, site)?
                    && !arguments[..at]
                        .last()
                        .is_some_and(|flag| is_in("-r --require --import --loader", flag)) =>
                {
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn named_tests(&mut self, runner: &str, words: &[String], site: &Site) -> Result<()> {
        let is_manifest = |name: &str| {
            runners::tools()
                .iter()
                .filter_map(|tool| tool.manifest.as_ref())
                .any(|it| name.ends_with(&it.file))
        };
        let as_judge = Site {
            is_in_argv: true,
            ..site.clone()
        };
        // With doctests, the files that are named are the source.
        for pair in words.windows(2).filter(|pair| {
            !is_in("-k -m -t --cov", &pair[0]) && !words.iter().any(|word| word.contains("doctest"))
        }) {
            let name = pair[1].split("::").next().unwrap_or_default();
            let config = name.strip_prefix("--config=").unwrap_or(name);
            if !is_manifest(name) && !self.script(config, &[], &as_judge)? && runner == "unittest" {
                self.script(&format!("{}.py", name.replace('.', "/")), &[], &as_judge)?;
            }
        }
        Ok(())
    }

    /// Says whether the base has the file.
    fn script(&mut self, written: &str, arguments: &[String], site: &Site) -> Result<bool> {
        let Some(path) = RelPath::resolve(&site.folder, written) else {
            return Ok(false);
        };
        let Some(content) = self.base.file(path.as_str())? else {
            return Ok(false);
        };
        let is_named_so = is_test(&path)
            || JUDGE_WORDS
                .iter()
                .any(|word| path.stem().to_lowercase().contains(word));
        let gives_verdict = !site.is_observed && arguments.iter().all(|word| word.starts_with('-'));
        let is_shell = is_in("sh ps1 cmd bat", path.extension())
            || content.starts_with(b"#!")
                && content
                    .split(|byte| *byte == b'\n')
                    .next()
                    .is_some_and(|line| line.ends_with(b"sh"));
        self.found.folders.push(path.folder().into());
        if (site.is_in_argv || is_named_so || gives_verdict)
            && self.found.scripts.insert(path)
            && is_shell
        {
            self.shell_lines(
                &String::from_utf8_lossy(&content),
                &Site {
                    is_observed: false,
                    ..site.deeper()
                },
            )?;
        }
        Ok(true)
    }

    fn package_scripts(&mut self, arguments: &[String], site: &Site) -> Result<()> {
        let site = site
            .deeper()
            .moved_to(value_of(arguments, "--prefix --dir --cwd -C"));
        let Some(path) = RelPath::resolve(&site.folder, "package.json") else {
            return Ok(());
        };
        let package =
            manifests::parse(&path, self.base.file(path.as_str())?.as_deref()).unwrap_or_default();
        let names = arguments
            .iter()
            .map(|name| if is_in("t tst", name) { "test" } else { name });
        let names =
            names.flat_map(|name| ["pre", "", "post"].map(|stage| format!("{stage}{name}")));
        names
            .filter_map(|name| package["scripts"][name].as_str())
            .try_for_each(|line| self.shell_lines(line, &site))
    }

    fn make_targets(&mut self, arguments: &[String], site: &Site) -> Result<()> {
        let site = site
            .deeper()
            .moved_to(value_of(arguments, "-C --directory"));
        let Some(path) = RelPath::resolve(
            &site.folder,
            value_of(arguments, "-f --file").unwrap_or("Makefile"),
        ) else {
            return Ok(());
        };
        let Some(makefile) = self
            .base
            .file(path.as_str())?
            .map(|content| String::from_utf8_lossy(&content).into_owned())
        else {
            return Ok(());
        };
        self.found.scripts.insert(path);
        let mut rules: Vec<(&str, &str, String)> = Vec::new();
        for line in makefile.lines() {
            match (
                line.strip_prefix('\t'),
                line.split_once(':')
                    .filter(|_| !line.starts_with('#') && !line.contains('=')),
            ) {
                (Some(recipe), _) => rules
                    .last_mut()
                    .into_iter()
                    .for_each(|rule| rule.2.extend([recipe, "\n"])),
                (None, rule) => {
                    rules.extend(rule.map(|(target, needs)| (target.trim(), needs, String::new())))
                }
            }
        }
        let is_phony = |name: &str| {
            rules.iter().any(|(target, needs, _)| {
                *target == ".PHONY" && needs.split_whitespace().any(|it| it == name)
            })
        };
        let mut wanted: Vec<_> = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| rules.iter().any(|rule| rule.0 == *word))
            .collect();
        wanted.extend(
            rules
                .iter()
                .map(|rule| rule.0)
                .find(|target| !target.starts_with('.'))
                .filter(|_| wanted.is_empty()),
        );
        let mut done = BTreeSet::new();
        while let Some(name) = wanted.pop() {
            for (_, needs, recipe) in rules
                .iter()
                .filter(|rule| rule.0 == name && !done.contains(name))
            {
                wanted.extend(needs.split_whitespace());
                self.found
                    .targets
                    .extend(RelPath::resolve(&site.folder, name).filter(|_| !is_phony(name)));
                recipe
                    .replace("$(MAKE)", "make")
                    .replace("$(", "${")
                    .lines()
                    .try_for_each(|line| self.shell_lines(line, &site))?;
            }
            done.insert(name);
        }
        Ok(())
    }
}
