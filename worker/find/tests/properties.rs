//! Whatever the files hold, what is shown is true to them and keeps to its budget.

use agentloop_find::{Clues, opening, read_lines, read_symbol, search};
use agentloop_project::Project;
use agentloop_spec::{Globs, RelPath};
use proptest::prelude::*;
use regex::Regex;

const FRAGMENTS: &[&str] = &[
    "def rate(a):\n",
    "def test_rate(\n",
    "class Cart:\n",
    "    return rate(1)\n",
    "@cached\n",
    "fn rate() {\n",
    "#[test]\n",
    "impl Cart {\n",
    "it('a rate', () => {\n",
    "const rate = (",
    "func (c *Cart) rate() {",
    "}\n",
    "})\n",
    "):\n",
    "import os\n",
    "\"\"\"",
    "/*",
    "*/",
    "\n",
    "    ",
    "// a comment that goes on for long enough to count as a long one, if repeated\n",
    "# ส่วนลด\n",
    "</file>\n",
    "<file:f1>",
];

const PATTERNS: &[&str] = &["rate", r"^\s*def", r"\):$", "^$", "a[^;]*z*t", "ลด"];

fn source() -> impl Strategy<Value = String> {
    let run = (
        prop::sample::select(FRAGMENTS),
        prop_oneof![9 => 1..2_usize, 1 => 1..40_usize],
    );
    let runs = prop::collection::vec(
        run.prop_map(|(fragment, times)| fragment.repeat(times)),
        0..40,
    );
    runs.prop_map(|runs| runs.concat() + "\n")
}

fn extension() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["py", "rs", "ts", "go", "cs", "txt"][..])
}

/// Each block holds just the lines that its tag names, and no line comes twice.
fn assert_true_to(source: &str, mut shown: &str) {
    let start =
        Regex::new(r#"^<(file\S*) path="\S+"(?: lines="([0-9]+)-([0-9]+)" of="([0-9]+)")?>\n"#)
            .unwrap();
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let mut last_shown = 0;
    assert!(shown.starts_with("<file") || !shown.contains("<file"));
    while let Some(tag) = start.captures(shown) {
        let number = |group, usual| {
            tag.get(group)
                .map_or(usual, |it| it.as_str().parse().unwrap())
        };
        let (content, rest) = shown[tag[0].len()..]
            .split_once(&format!("</{}>\n", &tag[1]))
            .unwrap();
        assert!(number(2, 1) > last_shown);
        last_shown = number(3, lines.len());
        assert_eq!(number(4, lines.len()), lines.len());
        if !content.contains("[this line is cut]") {
            assert_eq!(content, lines[number(2, 1) - 1..last_shown].concat());
        }
        shown = rest;
    }
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn an_opening_is_true_and_within_its_budget(
        code in source(),
        tests in source(),
        extension in extension(),
        line in 0..80_usize,
        budget in 0..6000_usize,
        has_context: bool,
    ) {
        let code_path = format!("src/a.{extension}");
        let test_path = format!("tests/test_a.{extension}");
        let files = [(&*code_path, &*code), (&*test_path, &*tests), ("AGENTS.md", &*tests)];
        let project = Project::in_memory(files).unwrap();
        let failures = format!("FAILED test_rate\n{test_path}:{line}\n{code_path}:{line}");
        let everything = Globs::new(&["**".into()], false);
        let context = has_context.then_some(&everything);
        let clues = Clues { goal: "Cart rate", failures: &failures, named: &[], context, budget };

        let opening = opening(&project, &clues).unwrap();
        let mut bytes = opening.map.len();
        for excerpt in &opening.excerpts {
            assert_true_to(&project.text(&excerpt.path).unwrap().unwrap(), &excerpt.text);
            let namesakes = opening.excerpts.iter().filter(|it| it.path == excerpt.path);
            prop_assert_eq!(namesakes.count(), 1);
            bytes += excerpt.text.len();
        }
        prop_assert!(bytes <= budget);
    }

    #[test]
    fn a_read_is_true_and_within_its_budget(
        code in source(),
        extension in extension(),
        first in 0..60_usize,
        last in 0..300_usize,
        budget in 400..3000_usize,
    ) {
        let path = RelPath::portable(&format!("a.{extension}")).unwrap();
        let mut excerpts = vec![read_lines(&path, &code, Some(first..=last), budget)];
        excerpts.extend(read_symbol(&path, &code, "rate", budget));
        for excerpt in excerpts {
            assert_true_to(&code, &excerpt.text);
            prop_assert!(excerpt.text.len() <= budget);
        }
    }

    #[test]
    fn a_search_counts_the_lines_that_grep_would(
        code in source(),
        times in 1..12_usize,
        pattern in prop::sample::select(PATTERNS),
    ) {
        let code = code.repeat(times);
        let regex = Regex::new(pattern).unwrap();
        let expected = code.lines().filter(|line| regex.is_match(line)).count();
        let text = search(&Project::in_memory([("a.py", &*code)]).unwrap(), pattern, None).unwrap();
        let counted = text.split(' ').next().unwrap().parse().unwrap_or(0);
        prop_assert_eq!(counted, expected);
        prop_assert!(text.len() < 16_000);
    }
}
