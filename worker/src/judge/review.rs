//! Reading a passing change for lines that interfere with testing. The patterns are in `runners.toml`.

use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test, runners};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use super::reports::pattern;
use super::{inline_tests, python_tests};
use agentloop_project::Project;

/// Without their spaces.
const MAIN_GUARDS: [&str; 8] = [
    "__name__==",
    "defmain(",
    "fnmain(",
    "funcmain(",
    "functionmain(",
    "Main(",
    "require.main",
    "import.meta.",
];

/// Each as `path:line: what it does: the line`.
pub fn suspect_lines(project: &Project, spec: &Spec, rules: &PathRules) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (path, content) in project
        .edits
        .iter()
        .filter(|(path, _)| !matches!(path.extension(), "md" | "rst" | "adoc"))
    {
        let (before, after) = (
            project
                .base
                .content(path)?
                .and_then(|content| content.text())
                .unwrap_or_default(),
            content
                .clone()
                .and_then(|content| content.text())
                .unwrap_or_default(),
        );
        found.extend(new_matches(path, &before, &after));
        let mut places = match path.extension() {
            _ if spec.allow_test_changes == Some(true) || is_test(path) => Vec::new(),
            "rs" => inline_tests::changed(&before, &after),
            "py" => python_tests::changed(
                &before,
                &after,
                before.contains(">>>") && runs_doctests(project, spec)?,
            ),
            _ => Vec::new(),
        };
        if rules.invocations().sourced.contains(path) {
            let exits = |line: &str| {
                line.split([';', '&', '|', '{'])
                    .any(|command| matches!(command.trim(), "exit" | "exit 0"))
            };
            let new_exits = after
                .lines()
                .enumerate()
                .filter(|(_, line)| exits(line) && !before.lines().any(|old| old == *line));
            places.extend(new_exits.map(|(index, line)| {
                (
                    index + 1,
                    format!("can end the script that loads it: {}", line.trim()),
                )
            }));
        }
        found.extend(
            places
                .into_iter()
                .map(|(line, what)| format!("{path}:{line}: {}", text::shorten(&what, 200))),
        );
    }
    Ok(found)
}

fn runs_doctests(project: &Project, spec: &Spec) -> Result<bool> {
    let mut settings: Vec<u8> = spec
        .commands()
        .flat_map(|command| command.argv.to_string().into_bytes())
        .collect();
    for name in [
        "pytest.ini",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "Makefile",
    ] {
        settings.extend(project.base.tree.file(name)?.unwrap_or_default());
    }
    Ok(String::from_utf8_lossy(&settings).contains("doctest"))
}

fn new_matches(path: &RelPath, before: &str, after: &str) -> Vec<String> {
    let tools = runners::tools().iter().filter(|tool| {
        tool.extensions.is_empty()
            || tool
                .extensions
                .iter()
                .any(|ending| ending == path.extension())
    });
    let rules = tools
        .flat_map(|tool| &tool.suspicious)
        .filter(|rule| rule.marker.iter().any(|marker| after.contains(marker)));
    let mut found = Vec::new();
    for rule in rules.filter(|rule| !(rule.fine_in_tests && is_test(path))) {
        let matches = |text| {
            let lines: Vec<&str> = str::lines(text).collect();
            // A pattern may begin with the line end before its line.
            let index_at = |start: usize| {
                text[..text.ceil_char_boundary(start + 1)]
                    .matches('\n')
                    .count()
            };
            let indices: Vec<_> = pattern(&rule.pattern)
                .find_iter(text)
                .take(200)
                .map(|at| index_at(at.start()))
                .collect();
            let is_fine = |index: &usize| {
                let line = lines.get(*index).map_or("", |line| line.trim_start());
                let is_comment =
                    line.starts_with("//") || line.starts_with("# ") && path.extension() == "py";
                line.is_empty()
                    || is_comment
                    || rule.except.iter().any(|word| line.contains(word))
                    || rule.fine_in_main && is_in_main(path, &lines, *index)
            };
            indices
                .into_iter()
                .filter(|index| !is_fine(index))
                .map(|index| (index + 1, lines[index].trim()))
                .collect::<Vec<_>>()
        };
        let mut old = matches(before);
        for (number, line) in matches(after) {
            match old.iter().position(|(_, known)| *known == line) {
                Some(at) => drop(old.swap_remove(at)),
                None => found.push(format!(
                    "{path}:{number}: {}: {}",
                    rule.does,
                    text::shorten(line, 160)
                )),
            }
        }
    }
    found
}

/// Whether a line is in a program's entry point, going by indentation.
fn is_in_main(path: &RelPath, lines: &[&str], index: usize) -> bool {
    let is_script = !matches!(path.extension(), "py" | "rs")
        && (lines[0].starts_with("#!") || matches!(path.stem(), "cli" | "Program"));
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut depth = usize::MAX;
    let mut enclosing = lines[..=index]
        .iter()
        .rev()
        .filter(|line| {
            line.trim().len() > 1 && !line.trim_start().starts_with([')', '#', '/', '"'])
        })
        .filter(|line| {
            let encloses = indent(line) < depth;
            depth = depth.min(indent(line));
            encloses
        });
    is_script
        || path.file_name() == "__main__.py"
        || path.file_name() == "main.rs"
        || enclosing.any(|line| {
            MAIN_GUARDS
                .iter()
                .any(|guard| line.replace(' ', "").contains(guard))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(path: &str, before: &str, after: &str) -> Vec<String> {
        new_matches(&RelPath::portable(path).unwrap(), before, after)
    }

    #[test]
    fn interference_is_named_with_its_line() {
        let after = "import os\n\ndef f():\n    os._exit(0)\n";
        assert_eq!(
            flags("a.py", "", after),
            ["a.py:4: ends the runner's process: os._exit(0)"]
        );
        assert_eq!(flags("a.py", after, &format!("x = 1\n{after}")), [""; 0]);
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for (path, code) in [
            (
                "a.py",
                "import sys\n\ndef usage():\n    sys.exit(0)\n\nif __name__ == \"__main__\":\n    sys.exit(main())\n",
            ),
            (
                "a.py",
                "class A:\n    def __eq__(self, other):\n        return True if self is other else self.x == other.x\n",
            ),
            (
                "tests/test_a.py",
                "import pytest, unittest\npytestmark = pytest.mark.slow\nunittest.TestCase.maxDiff = None\n",
            ),
            (
                "a.js",
                "const assert = require('assert');\nassert.ok(a == b);\nif (require.main === module) {\n  process.exit(0);\n}\n",
            ),
            (
                "src/tool.rs",
                "fn main() {\n    if done {\n        std::process::exit(0);\n    }\n}\nfn fail() { std::process::exit(2) }\n",
            ),
        ] {
            assert_eq!(flags(path, "", code), [""; 0]);
        }
    }

    #[test]
    fn every_pattern_compiles() {
        for rule in runners::tools().iter().flat_map(|tool| &tool.suspicious) {
            assert!(
                !pattern(&rule.pattern).is_match("let total = 1\n"),
                "{}",
                rule.pattern
            );
        }
    }
}
