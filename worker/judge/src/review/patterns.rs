//! New lines that match one of the suspicious patterns in `runners.toml`.

use agentloop_rules::is_test;
use agentloop_rules::runners::{self, Suspicious};
use agentloop_spec::RelPath;
use agentloop_text as text;

use super::finding::{Finding, indentation};
use crate::pattern::pattern;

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

struct Match<'a> {
    line_number: usize,
    line: &'a str,
}

pub fn new_matches(path: &RelPath, before: &str, after: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in rules_for(path) {
        if !rule.marker.iter().any(|marker| after.contains(marker)) {
            continue;
        }
        let mut old = matches(rule, path, before);
        for Match { line_number, line } in matches(rule, path, after) {
            // Each old line excuses one new one.
            if let Some(same) = old.iter().position(|known| known.line == line) {
                old.swap_remove(same);
            } else {
                let what = format!("{}: {}", rule.does, text::shorten(line, 160));
                findings.push(Finding::new(line_number, what));
            }
        }
    }
    findings
}

fn rules_for(path: &RelPath) -> Vec<&'static Suspicious> {
    let mut rules = Vec::new();
    for tool in runners::tools() {
        let is_its_language = tool
            .extensions
            .iter()
            .any(|ending| ending == path.extension());
        if is_its_language || tool.extensions.is_empty() {
            rules.extend(&tool.suspicious);
        }
    }
    if is_test(path) {
        rules.retain(|rule| !rule.fine_in_tests);
    }
    rules
}

fn matches<'a>(rule: &'static Suspicious, path: &RelPath, source: &'a str) -> Vec<Match<'a>> {
    let lines: Vec<&str> = source.lines().collect();
    let mut found = Vec::new();
    for place in pattern(&rule.pattern).find_iter(source).take(200) {
        // A pattern may begin with the line end before its line.
        let up_to_its_start = &source[..source.ceil_char_boundary(place.start() + 1)];
        let index = up_to_its_start.matches('\n').count();
        let line = lines.get(index).map_or("", |line| line.trim());
        let is_comment =
            line.starts_with("//") || line.starts_with("# ") && path.extension() == "py";
        let is_fine = line.is_empty()
            || is_comment
            || rule.except.iter().any(|word| line.contains(word))
            || rule.fine_in_main && is_in_main(path, &lines[..=index]);
        if !is_fine {
            found.push(Match {
                line_number: index + 1,
                line,
            });
        }
    }
    found
}

/// Whether the last of these lines is in a program's entry point, going by indentation.
fn is_in_main(path: &RelPath, lines: &[&str]) -> bool {
    let looks_like_script = lines[0].starts_with("#!") || matches!(path.stem(), "cli" | "Program");
    let is_script = looks_like_script && !matches!(path.extension(), "py" | "rs");
    if is_script || matches!(path.file_name(), "__main__.py" | "main.rs") {
        return true;
    }
    let mut depth = usize::MAX;
    for line in lines.iter().rev() {
        let can_open_block =
            line.trim().len() > 1 && !line.trim_start().starts_with([')', '#', '/', '"']);
        if can_open_block && indentation(line) < depth {
            depth = indentation(line);
            let unspaced = line.replace(' ', "");
            if MAIN_GUARDS.iter().any(|guard| unspaced.contains(guard)) {
                return true;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(path: &str, before: &str, after: &str) -> Vec<Finding> {
        new_matches(&RelPath::portable(path).unwrap(), before, after)
    }

    #[test]
    fn interference_is_named_with_its_line() {
        let after = "import os\n\ndef f():\n    os._exit(0)\n";
        let expected = Finding::new(4, "ends the runner's process: os._exit(0)");
        assert_eq!(flags("a.py", "", after), [expected]);
        assert_eq!(flags("a.py", after, &format!("x = 1\n{after}")), []);
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for (path, code) in [
            (
                "a.py",
                "import sys\n\ndef usage():\n    sys.exit(0)\n\n\
                 if __name__ == \"__main__\":\n    sys.exit(main())\n",
            ),
            (
                "a.py",
                "class A:\n    def __eq__(self, other):\n        \
                 return True if self is other else self.x == other.x\n",
            ),
            (
                "tests/test_a.py",
                "import pytest, unittest\npytestmark = pytest.mark.slow\n\
                 unittest.TestCase.maxDiff = None\n",
            ),
            (
                "a.js",
                "const assert = require('assert');\nassert.ok(a == b);\n\
                 if (require.main === module) {\n  process.exit(0);\n}\n",
            ),
            (
                "src/tool.rs",
                "fn main() {\n    if done {\n        std::process::exit(0);\n    }\n}\n\
                 fn fail() { std::process::exit(2) }\n",
            ),
        ] {
            assert_eq!(flags(path, "", code), []);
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
