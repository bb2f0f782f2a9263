//! New lines that match one of the suspicious patterns in `runners.toml`.

use std::ops::Range;

use agentloop_rules::is_test;
use agentloop_rules::runners::{self, Suspicious};
use agentloop_spec::RelPath;
use agentloop_syntax::{entry_points, parsed_remarks, strings};
use agentloop_text as text;

use super::finding::Finding;
use crate::pattern::pattern;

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
    let places: Vec<_> = pattern(&rule.pattern).find_iter(source).collect();
    if places.is_empty() {
        return Vec::new();
    }
    let mut harmless = parsed_remarks(path, source).unwrap_or_default();
    // What a runner's report is imitated with is a string, and that rule is for every language.
    if !is_for_every_language(rule) {
        harmless.extend(strings(path, source).into_iter().filter(|string| {
            // Code may be interpolated.
            !source[string.clone()].contains('{')
        }));
    }
    if rule.fine_in_main {
        harmless.extend(main_code(path, source));
    }

    let lines: Vec<&str> = source.lines().collect();
    let mut found = Vec::new();
    let mut counted_to = 0;
    let mut index = 0;
    for place in places {
        // A pattern may begin with the line end before its line.
        let start = source.ceil_char_boundary(place.start() + 1);
        index += source[counted_to..start].matches('\n').count();
        counted_to = start;
        let line = lines.get(index).map_or("", |line| line.trim());
        let holds_it = |range: &Range<usize>| range.start <= start && place.end() <= range.end;
        let is_fine = line.is_empty()
            || rule.except.iter().any(|word| line.contains(word))
            || harmless.iter().any(holds_it) && !is_name_in_quotes(source, place.range());
        if !is_fine {
            found.push(Match {
                line_number: index + 1,
                line,
            });
        }
    }
    found
}

fn is_for_every_language(rule: &Suspicious) -> bool {
    let general = runners::tools()
        .iter()
        .filter(|tool| tool.extensions.is_empty());
    general
        .flat_map(|tool| &tool.suspicious)
        .any(|known| std::ptr::eq(known, rule))
}

/// A string that starts with the match is how code looks up a variable, a module or a section.
fn is_name_in_quotes(source: &str, place: Range<usize>) -> bool {
    let is_name = source[place.clone()]
        .chars()
        .all(|c| c.is_alphanumeric() || "_.".contains(c));
    is_name && source[..place.start].ends_with(['"', '\'', '`'])
}

/// The bytes that run only when the file is started as a program.
fn main_code(path: &RelPath, source: &str) -> Vec<Range<usize>> {
    let looks_like_script = source.starts_with("#!") || matches!(path.stem(), "cli" | "Program");
    let is_script = looks_like_script && !matches!(path.extension(), "py" | "rs");
    let mut code = entry_points(path, source);
    if is_script || matches!(path.file_name(), "__main__.py" | "main.rs") {
        code.push(0..source.len());
    }
    code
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
            ("a.py", "x = 'not os._exit(0)'  # nor os._exit(0)\n"),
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
