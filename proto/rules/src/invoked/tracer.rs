//! Following each check's command to the files that it runs.

use std::collections::HashSet;

use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::Spec;
use agentloop_text as text;

use crate::invoked::invocations::Invocations;
use crate::invoked::makefile::Makefile;
use crate::invoked::programs::{Program, introduces_commands, value_of, without_wrappers};
use crate::invoked::shell;
use crate::invoked::site::Site;
use crate::manifests;
use crate::runners::{self, Tool};

/// Scripts may run each other in a circle.
const MAX_DEPTH: usize = 5;

pub(crate) fn trace(spec: &Spec, base: &Tree) -> Result<Invocations> {
    let mut tracer = Tracer {
        base,
        found: Invocations::default(),
        followed: HashSet::new(),
    };
    for check in spec.commands().chain(spec.hidden_commands()) {
        let site = Site {
            folder: check.folder().into(),
            depth: 0,
            is_in_argv: true,
            is_observed: check.expect_output.is_some() || check.expect_exit != 0,
        };
        tracer.follow_command(check.argv.words(), &site)?;
    }
    Ok(tracer.found)
}

struct Tracer<'a> {
    base: &'a Tree,
    found: Invocations,
    /// Scripts that call themselves would otherwise be followed again for each of their lines.
    followed: HashSet<(String, Site)>,
}

impl Tracer<'_> {
    fn follow_command(&mut self, words: &[String], site: &Site) -> Result<()> {
        let words = without_wrappers(words);
        let [first, arguments @ ..] = words else {
            return Ok(());
        };
        if site.depth > MAX_DEPTH {
            return Ok(());
        }
        self.found.folders.insert(site.folder.clone());
        self.found.words.extend(words.iter().cloned());
        if matches!(first.as_str(), "." | "source")
            && let Some(file) = arguments.first()
        {
            // What follows a variable, as in `$(HERE)/lib.sh`, is taken to start here.
            let file = file.rsplit_once(")/").map_or(&**file, |(_, rest)| rest);
            self.found.sourced.extend(site.resolve(file));
        }
        self.follow_script(first, arguments, site)?;
        for tool in runners::tools().iter().filter(|tool| tool.is_run_by(words)) {
            if tool.is_runner() {
                self.follow_named_tests(tool, words, site)?;
            }
        }
        // A launcher such as `uv run` may stand before the program.
        for (at, word) in words.iter().enumerate() {
            if let Some(program) = Program::named(word) {
                return self.follow_program(program, &words[at + 1..], site);
            }
        }
        Ok(())
    }

    fn follow_program(
        &mut self,
        program: Program,
        arguments: &[String],
        site: &Site,
    ) -> Result<()> {
        match program {
            Program::PackageManager => self.follow_package_scripts(arguments, site),
            Program::Make => self.follow_make(arguments, site),
            Program::Awk => {
                if let Some(script) = value_of(arguments, &["-f"]) {
                    self.follow_script(script, &[], site)?;
                }
                Ok(())
            }
            Program::Shell | Program::Python | Program::OtherInterpreter => {
                self.follow_interpreter(program, arguments, site)
            }
        }
    }

    fn follow_shell(&mut self, script: &str, outer: &Site) -> Result<()> {
        let mut shell_site = outer.clone();
        shell_site.depth += 1;
        if shell_site.depth > MAX_DEPTH || !self.followed.insert((script.into(), outer.clone())) {
            return Ok(());
        }
        for command in shell::commands_in(script) {
            if let [first, folder, ..] = &command.words[..]
                && first == "cd"
            {
                shell_site.move_to(Some(folder));
            }
            let mut site = shell_site.clone();
            site.is_observed |= !command.stands_alone || command.is_redirected;
            site.is_in_argv &= command.stands_alone;
            self.follow_command(&command.words, &site)?;
            self.follow_quoted_commands(&command.words, &site)?;
        }
        Ok(())
    }

    /// A program that is not known here may be handed whole commands, as `eval "node check.js"` is.
    fn follow_quoted_commands(&mut self, words: &[String], site: &Site) -> Result<()> {
        if words.iter().any(|word| Program::named(word).is_some()) {
            return Ok(());
        }
        for word in words {
            if word.split(' ').any(|part| Program::named(part).is_some()) {
                self.follow_shell(word, site)?;
            }
        }
        Ok(())
    }

    /// The first argument that is a file is the script. Later ones are the script's own business.
    fn follow_interpreter(
        &mut self,
        program: Program,
        arguments: &[String],
        site: &Site,
    ) -> Result<()> {
        let mut is_preloaded = false;
        for (at, argument) in arguments.iter().enumerate() {
            let flag = argument.to_lowercase();
            let rest = &arguments[at + 1..];
            if program == Program::Python
                && flag == "-m"
                && let [module, rest @ ..] = rest
            {
                return self.follow_python_module(module, rest, &site.deeper());
            }
            if program == Program::Shell && introduces_commands(&flag) {
                return self.follow_shell(&rest.join(" "), site);
            }
            // These only read the file, or take code in its place.
            if matches!(flag.as_str(), "-c" | "-n" | "--check" | "--eval") {
                break;
            }
            let is_file = self.follow_script(argument, rest, site)?;
            if is_file && !is_preloaded {
                break;
            }
            is_preloaded = matches!(
                argument.as_str(),
                "-r" | "--require" | "--import" | "--loader"
            );
        }
        Ok(())
    }

    fn follow_python_module(
        &mut self,
        module: &str,
        arguments: &[String],
        site: &Site,
    ) -> Result<()> {
        let path = module.replace('.', "/");
        self.follow_script(&format!("{path}.py"), arguments, site)?;
        self.follow_script(&format!("{path}/__main__.py"), arguments, site)?;
        Ok(())
    }

    /// The files that a runner is given are tests or its settings, whatever their names.
    fn follow_named_tests(&mut self, runner: &Tool, words: &[String], site: &Site) -> Result<()> {
        // With doctests, the files that are named are the source.
        if words.iter().any(|word| word.contains("doctest")) {
            return Ok(());
        }
        let as_judge = Site {
            is_in_argv: true,
            ..site.clone()
        };
        for [previous, word] in words.array_windows() {
            if matches!(previous.as_str(), "-k" | "-m" | "-t" | "--cov") {
                continue;
            }
            let name = word.split("::").next().unwrap_or_default();
            if runners::manifests().any(|manifest| name.ends_with(&manifest.file)) {
                continue;
            }
            let file = name.strip_prefix("--config=").unwrap_or(name);
            let is_file = self.follow_script(file, &[], &as_judge)?;
            if !is_file && runner.name == "unittest" {
                let module_file = format!("{}.py", name.replace('.', "/"));
                self.follow_script(&module_file, &[], &as_judge)?;
            }
        }
        Ok(())
    }

    /// Says whether the base has the file.
    fn follow_script(&mut self, written: &str, arguments: &[String], site: &Site) -> Result<bool> {
        let Some(path) = site.resolve(written) else {
            return Ok(false);
        };
        let Some(content) = self.base.file(path.as_str())? else {
            return Ok(false);
        };
        self.found.folders.insert(path.folder().into());
        if !site.makes_a_judge_of(&path, arguments) {
            return Ok(true);
        }
        let is_new = self.found.scripts.insert(path.clone());
        if is_new
            && let Some(script) = text::decode(&content)
            && shell::is_shell_script(&path, &script.text)
        {
            let mut inside = site.deeper();
            inside.is_observed = false;
            self.follow_shell(&script.text, &inside)?;
        }
        Ok(true)
    }

    fn follow_package_scripts(&mut self, arguments: &[String], site: &Site) -> Result<()> {
        let mut site = site.deeper();
        site.move_to(value_of(arguments, &["--prefix", "--dir", "--cwd", "-C"]));
        let Some(path) = site.resolve("package.json") else {
            return Ok(());
        };
        let content = self.base.file(path.as_str())?;
        let Ok(package) = manifests::parse(&path, content.as_deref()) else {
            tracing::debug!(%path, "the manifest does not parse, so its scripts are not followed");
            return Ok(());
        };
        for argument in arguments {
            let name = match argument.as_str() {
                "t" | "tst" => "test",
                name => name,
            };
            for stage in ["pre", "", "post"] {
                if let Some(script) = package["scripts"][format!("{stage}{name}")].as_str() {
                    self.follow_shell(script, &site)?;
                }
            }
        }
        Ok(())
    }

    fn follow_make(&mut self, arguments: &[String], site: &Site) -> Result<()> {
        let mut site = site.deeper();
        site.move_to(value_of(arguments, &["-C", "--directory"]));
        let name = value_of(arguments, &["-f", "--file"]).unwrap_or("Makefile");
        let Some(path) = site.resolve(name) else {
            return Ok(());
        };
        let Some(content) = self.base.file(path.as_str())? else {
            return Ok(());
        };
        self.found.scripts.insert(path);
        let Some(decoded) = text::decode(&content) else {
            return Ok(());
        };
        let makefile = Makefile::parse(&decoded.text);
        for rule in makefile.rules_run_by(arguments) {
            if !makefile.is_phony(rule.target) {
                self.found.targets.extend(site.resolve(rule.target));
            }
            for line in &rule.recipe {
                self.follow_shell(line, &site)?;
            }
        }
        Ok(())
    }
}
