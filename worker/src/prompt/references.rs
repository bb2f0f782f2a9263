//! Finding what a text refers to: files by path, and modules by import.

use std::collections::HashMap;

use agentloop_files::snapshot::Manifest;
use agentloop_rules::generated_folders;
use agentloop_spec::RelPath;

/// Files by the name that an import would use: a file's stem, or a package's folder.
pub struct Index<'a> {
    manifest: &'a Manifest,
    by_stem: HashMap<&'a str, Vec<&'a RelPath>>,
}

/// A path without its extension, and without `__init__`, `index` or `mod`.
fn module_of(path: &RelPath) -> &str {
    let bare = path
        .as_str()
        .strip_suffix(path.extension())
        .and_then(|rest| rest.strip_suffix('.'))
        .unwrap_or(path.as_str());
    ["/__init__", "/index", "/mod"]
        .iter()
        .find_map(|entry| bare.strip_suffix(entry))
        .unwrap_or(bare)
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn ends_at_slash(path: &str, ending: &str) -> bool {
    path.strip_suffix(ending)
        .is_some_and(|start| start.is_empty() || start.ends_with('/'))
}

pub fn is_source(path: &RelPath) -> bool {
    const ENDINGS: &str = "py js mjs cjs jsx ts mts cts tsx rs go cs fs vb java kt rb php c h cc cpp hpp swift sh ps1 vue svelte";
    ENDINGS.split(' ').any(|ending| ending == path.extension())
        && !path.as_str().ends_with(".min.js")
        && generated_folders(path).next().is_none()
}

impl<'a> Index<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        let mut by_stem = HashMap::<_, Vec<_>>::with_capacity(manifest.entries().len());
        for path in manifest.files() {
            by_stem
                .entry(last_name(module_of(path)))
                .or_default()
                .push(path);
        }
        Self { manifest, by_stem }
    }

    fn named(&self, stem: &str) -> impl Iterator<Item = &'a RelPath> {
        self.by_stem.get(stem).into_iter().flatten().copied()
    }

    /// The files whose path ends like this; none if there are too many to tell.
    fn files(&self, written: &str) -> Vec<&'a RelPath> {
        let Some(written) = RelPath::resolve("", written.trim_start_matches("../")) else {
            return Vec::new();
        };
        if let Some((exact, entry)) = self.manifest.find(written.as_str()) {
            return entry.mode.is_file().then_some(exact).into_iter().collect();
        }
        let found = self
            .named(last_name(module_of(&written)))
            .filter(|path| ends_at_slash(path.as_str(), written.as_str()));
        at_most(3, found)
    }

    /// The source files for a module, such as `pricing/discount`.
    pub fn modules(&self, module: &str) -> Vec<&'a RelPath> {
        at_most(
            3,
            self.named(last_name(module))
                .filter(|path| ends_at_slash(module_of(path), module) && is_source(path)),
        )
    }

    /// The files that a text names, in order, each with the line number that follows it.
    pub fn mentions(&self, text: &str) -> Vec<(&'a RelPath, Option<usize>)> {
        let mut found = Vec::new();
        for line in text.lines().filter(|line| line.len() < 2000) {
            // Quoted, a path may hold spaces. Bare in Thai text, it may have no space around it.
            let quoted = line.split(['"', '\'', '`']).skip(1).step_by(2);
            let words = line.split(|c: char| c.is_whitespace() || "\"'`()[]<>,;:=".contains(c));
            let ascii_runs = line
                .split(|c: char| !(c.is_ascii_alphanumeric() || "_-./\\".contains(c)))
                .filter(|_| !line.is_ascii());
            for word in quoted
                .chain(words)
                .chain(ascii_runs)
                .map(|word| word.trim_end_matches(['.', '!', '?']))
                .filter(|word| word.contains(['.', '/']))
            {
                let after = line.split_once(word).map_or("", |(_, after)| after);
                let digits = after
                    .strip_prefix("\", line ")
                    .or(after.strip_prefix([':', '(']))
                    .map(|rest| rest.trim_start_matches("line "));
                let number = digits.and_then(|rest| {
                    rest.split(|c: char| !c.is_ascii_digit())
                        .next()?
                        .parse()
                        .ok()
                });
                let files = Some(self.files(word))
                    .filter(|files| !files.is_empty())
                    .unwrap_or_else(|| self.modules(&word.replace('.', "/")));
                found.extend(files.into_iter().map(|path| (path, number)));
            }
        }
        found
    }

    /// The project's files that a source file imports.
    pub fn imports(&self, path: &RelPath, source: &str) -> Vec<&'a RelPath> {
        let mut modules = Vec::new();
        for line in source
            .lines()
            .map(str::trim)
            .filter(|line| line.len() < 500)
        {
            let words: Vec<_> = line
                .split(|c: char| c.is_whitespace() || ",(){};".contains(c))
                .filter(|word| !word.is_empty())
                .take(40)
                .collect();
            match (path.extension(), &words[..]) {
                ("py", ["import", names @ ..]) => {
                    modules.extend(names.iter().map(|name| name.replace('.', "/")))
                }
                ("py", ["from", package, "import", names @ ..]) => {
                    let bare = package.trim_start_matches('.');
                    let start = match package.len() - bare.len() {
                        0 => String::new(),
                        dots => format!("{}/{}", path.folder(), "../".repeat(dots - 1)),
                    };
                    modules.extend(
                        [""].iter()
                            .chain(names)
                            .map(|name| format!("{start}{}/{name}", bare.replace('.', "/"))),
                    );
                }
                ("rs", ["use" | "mod", names @ ..] | ["pub", "use" | "mod", names @ ..])
                    if !line.contains("std::") =>
                {
                    modules.extend(
                        names
                            .iter()
                            .flat_map(|name| name.split("::"))
                            .map(String::from),
                    );
                }
                _ if ["import", "require", "from", "#include"]
                    .iter()
                    .any(|word| line.contains(word)) =>
                {
                    for target in line.split(['"', '\'']).skip(1).step_by(2) {
                        let bare = target
                            .rsplit_once('.')
                            .filter(|(_, ending)| {
                                matches!(*ending, "js" | "mjs" | "cjs" | "ts" | "h")
                            })
                            .map_or(target, |(bare, _)| bare);
                        let full = if bare.starts_with('.') {
                            format!("{}/{bare}", path.folder())
                        } else {
                            bare.trim_start_matches(['@', '~']).into()
                        };
                        modules.push(
                            RelPath::resolve("", &full).map_or("index".into(), |module| {
                                module.as_str().trim_end_matches("/index").into()
                            }),
                        );
                    }
                }
                _ => {}
            }
        }
        modules
            .iter()
            .filter_map(|module| RelPath::resolve("", module))
            .flat_map(|module| self.modules(module.as_str()))
            .collect()
    }
}

fn at_most<'a>(most: usize, paths: impl Iterator<Item = &'a RelPath>) -> Vec<&'a RelPath> {
    Some(paths.take(most + 1).collect::<Vec<_>>())
        .filter(|paths| paths.len() <= most)
        .unwrap_or_default()
}
