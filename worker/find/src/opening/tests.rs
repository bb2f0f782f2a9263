use std::collections::BTreeMap;

use agentloop_project::Project;
use agentloop_spec::{Globs, RelPath};

use super::choose::{Opening, opening};
use super::clues::Clues;
use super::failure::places_in;

const THAI: Clues = Clues {
    goal: "แก้ให้ผ่าน",
    failures: "",
    named: &[],
    context: None,
    budget: 11_000,
};

/// These files among 900 that have nothing to do with them.
fn among_others(files: &[(&str, &str)]) -> Project {
    let mut others = BTreeMap::new();
    for number in 0..900 {
        let path = format!("area{}/part{number}.py", number % 30);
        others.insert(path, format!("value_{number} = {number}\n"));
    }
    let others = others
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()));
    Project::in_memory(others.chain(files.iter().copied())).unwrap()
}

fn text_of(opening: &Opening) -> String {
    let excerpts: String = opening
        .excerpts
        .iter()
        .map(|excerpt| excerpt.text.as_str())
        .collect();
    excerpts + &opening.map
}

fn shown(project: &Project, failures: &str) -> String {
    text_of(&opening(project, &Clues { failures, ..THAI }).unwrap())
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
}

#[test]
fn a_tiny_project_is_shown_whole() {
    let project = Project::in_memory([("a.py", "a = 1\n"), ("b.bin", "\0"), ("c.md", "")]).unwrap();
    let expected = "<file path=\"a.py\">\na = 1\n</file>\n<file path=\"c.md\">\n</file>\nb.bin\n";
    assert_eq!(shown(&project, ""), expected);
}

#[test]
fn the_faulty_function_is_found_behind_a_re_export_and_has_its_imports() {
    let padding = "padding = 0\n".repeat(3000);
    let project = among_others(&[
        ("shop/__init__.py", "from shop.deep.rates import *\n"),
        (
            "shop/deep/rates.py",
            &format!("import math\n{padding}def gold_rate():\n    return 4471\n{padding}"),
        ),
        (
            "tests/test_shop.py",
            "import shop\n\ndef test_gold():\n    assert shop.gold_rate() == 1\n",
        ),
        ("AGENTS.md", "Use Decimal.\n"),
    ]);
    let text = shown(&project, "tests/test_shop.py:4: AssertionError");
    assert_has(
        &text,
        &[
            "return 4471",
            "import math",
            "def test_gold",
            "Use Decimal.",
            "area2/: 30 files",
        ],
    );
    assert!(text.len() < 2000, "{text}");
}

#[test]
fn calls_are_followed_to_the_whole_of_the_function_that_does_the_work() {
    let padding = "const PAD: u8 = 0;\n".repeat(500);
    let work = format!(
        "fn work_out() -> u8 {{\n{}    4471\n}}\n",
        "    step();\n".repeat(120)
    );
    let project = among_others(&[
        (
            "src/lib.rs",
            &format!("{padding}pub fn quote() -> u8 {{\n    inner::work_out()\n}}\n"),
        ),
        ("src/inner.rs", &format!("{padding}{work}{padding}")),
        (
            "tests/all.rs",
            "#[test]\nfn sums() {\n    assert_eq!(shop::quote(), 1);\n}\n",
        ),
    ]);
    assert_has(&shown(&project, "panicked at tests/all.rs:3:5:"), &[&work]);
    // A test is also found by its name alone.
    assert_has(
        &shown(&project, "test sums ... FAILED"),
        &["fn sums", &work],
    );
}

#[test]
fn look_alikes_do_not_pad_it() {
    let mut alike = String::new();
    for number in 0..600 {
        alike +=
            &format!("def price_list_{number}(price, percent):\n    return price + {number}\n\n\n");
    }
    let project = among_others(&[
        ("pricing/region.py", &alike),
        (
            "pricing/discount.py",
            "def apply_discount(price, percent):\n    return price * percent\n",
        ),
        (
            "tests/test_discount.py",
            "def test_price():\n    assert apply_discount(1, 2) == 3\n",
        ),
    ]);
    let clues = Clues {
        goal: "Take the percent off the price",
        failures: "tests/test_discount.py:2: Error",
        ..THAI
    };
    let text = text_of(&opening(&project, &clues).unwrap());
    assert_has(&text, &["price * percent"]);
    assert!(text.len() < 2000, "{text}");
}

#[test]
fn of_a_long_test_the_failing_subtest_is_shown_once() {
    let rows: String = (0..400)
        .map(|number| format!("    check(\"SELECT col{number}x\")\n"))
        .collect();
    let project = among_others(&[("tests/test_sql.py", &format!("def test_all():\n{rows}"))]);
    let failure = "FAIL: test_all (tests.test_sql) [SELECT col250x]\n".repeat(2);
    let text = shown(&project, &failure);
    assert_has(&text, &["def test_all", "col251x", "col399x"]);
    assert_eq!(text.matches("col250x").count(), 1);
    assert!(!text.contains("col100x"), "{text}");

    let near_the_end = shown(&project, &failure.replace("250", "345"));
    assert_has(&near_the_end, &["col346x", "col380x", "col398x"]);
}

#[test]
fn a_thai_goal_finds_a_thai_comment() {
    let project = among_others(&[(
        "shop/a.py",
        "# คำนวณส่วนลดของสมาชิก\ndef f():\n    return 4471\n",
    )]);
    let clues = Clues {
        goal: "แก้ส่วนลดให้ถูก",
        ..THAI
    };
    assert_has(&text_of(&opening(&project, &clues).unwrap()), &["4471"]);
}

#[test]
fn files_that_the_goal_or_a_check_names_are_shown() {
    let project = among_others(&[
        ("conf/site.ini", "port=4471\n"),
        ("verify.sh", "exit 55821\n"),
    ]);
    let named = [RelPath::portable("verify.sh").unwrap()];
    let clues = Clues {
        goal: "แก้ conf/site.ini",
        named: &named,
        ..THAI
    };
    assert_has(
        &text_of(&opening(&project, &clues).unwrap()),
        &["4471", "55821"],
    );
}

#[test]
fn a_context_is_shown_best_first_with_only_the_start_of_a_long_guide() {
    let project = among_others(&[
        ("AGENTS.md", &"A rule.\n".repeat(1000)),
        ("area3/z.py", "def gold_rate():\n    return 4471\n"),
        (
            "tests/test_z.py",
            "def test_gold():\n    assert gold_rate() == 1\n",
        ),
    ]);
    let context = Globs::new(&["area3/**".into()], false);
    let clues = Clues {
        failures: "tests/test_z.py:2: Error",
        context: Some(&context),
        ..THAI
    };
    let excerpts = opening(&project, &clues).unwrap().excerpts;
    assert!(excerpts[0].text.len() < 1500 && !excerpts[0].is_whole);
    assert_eq!(excerpts[1].path.as_str(), "area3/z.py");
    assert_eq!(excerpts.len(), 1 + 31);
    assert!(
        excerpts[1..]
            .iter()
            .all(|excerpt| excerpt.is_whole && context.matches(&excerpt.path))
    );
}

#[test]
fn a_long_docstring_gives_way_to_the_code_only_when_room_is_short() {
    let docstring = "    A line about the rate.\n".repeat(100);
    let function =
        format!("def gold_rate():\n    \"\"\"Rates.\n{docstring}    \"\"\"\n    return 4471\n");
    let project = among_others(&[("rates.py", &function)]);
    let shown = |budget| {
        text_of(
            &opening(
                &project,
                &Clues {
                    goal: "gold_rate",
                    budget,
                    ..THAI
                },
            )
            .unwrap(),
        )
    };
    assert_has(&shown(1500), &["def gold_rate", "Rates.", "return 4471"]);
    assert_has(&shown(11_000), &[&function]);
}

#[test]
fn frames_are_known_in_each_runners_form() {
    let project =
        Project::in_memory([("app/my cart.py", ""), ("app/src/a.ts", ""), ("A.cs", "")]).unwrap();
    let output = [
        r#"File "/tmp/box/app/my cart.py", line 1, in total"#,
        "    at total (file:///tmp/box/app/src/a.ts:2:9)",
        r"src\a.ts(3,1): error TS2322",
        r"   at Cart.Total() in C:\box\A.cs:line 4",
        "    at node_modules/other/app/src/a.ts:5:1",
    ];
    let lines: Vec<_> = places_in(&project, &output)
        .iter()
        .filter_map(|place| place.line)
        .collect();
    assert_eq!(lines, [1, 2, 3, 4]);
}
