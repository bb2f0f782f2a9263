use agentloop_files::snapshot::{Mode, Tree};

use super::*;
use agentloop_project::Base;

struct Job {
    spec: Spec,
    rules: PathRules,
    project: Project,
}

impl Job {
    fn new(files: &[(String, String)], keys: &str) -> Self {
        let tree =
            Tree::in_memory(files.iter().map(|(path, content)| (&**path, &**content))).unwrap();
        let spec = Spec::parse(
            &format!(r#"{{{keys}, "checks": [{{"type": "command", "argv": ["pytest"]}}]}}"#),
            "",
        )
        .unwrap();
        Self {
            rules: PathRules::new(&spec, tree.clone(), &[], false).unwrap(),
            project: Project::new(Base::new(tree).unwrap()),
            spec,
        }
    }

    fn prompt(&self, output: &str, memory: &Memory) -> Prompt {
        Prompter::new(&self.spec, &self.rules, &Strategy::default(), output)
            .for_worker(&self.project, &[], memory, &[])
            .unwrap()
    }
}

fn filler(count: usize, lines: usize) -> Vec<(String, String)> {
    let content = |file| {
        (0..lines)
            .map(|line| format!("value_{file}_{line} = {line}\n"))
            .collect()
    };
    (0..count)
        .map(|file| (format!("area{}/part{file}.py", file % 30), content(file)))
        .collect()
}

#[test]
fn the_faulty_function_is_found_behind_a_re_export() {
    let mut files = filler(900, 20);
    let padding = "padding = 0\n".repeat(3000);
    files.extend([
        (
            "shop/__init__.py".into(),
            "from shop.inner import *\n".into(),
        ),
        (
            "shop/deep/rates.py".into(),
            format!("{padding}def gold_rate():\n    return 4471\n{padding}"),
        ),
        (
            "tests/test_shop.py".into(),
            "import shop\n\ndef test_gold():\n    assert shop.gold_rate() == 1\n".into(),
        ),
        ("AGENTS.md".into(), "Use Decimal.\n".into()),
    ]);
    let prompt = Job::new(&files, r#""goal": "แก้ให้ผ่าน""#)
        .prompt("tests/test_shop.py:4: AssertionError", &Memory::default());
    for text in [
        "return 4471",
        "def test_gold",
        "from shop.inner",
        "Use Decimal.",
        "area7/: 30 files",
    ] {
        assert!(prompt.system().contains(text), "{text}");
    }
    assert!(prompt.system().len() < 10_000, "{}", prompt.system().len());
    assert_eq!(
        prompt
            .seen_in_part
            .iter()
            .map(RelPath::as_str)
            .collect::<Vec<_>>(),
        ["shop/deep/rates.py"]
    );
}

#[test]
fn calls_are_followed_to_the_whole_of_the_function_that_does_the_work() {
    let mut files = filler(100, 20);
    let (padding, steps) = (
        "const PAD: u8 = 0;\n".repeat(2000),
        "    step();\n".repeat(120),
    );
    files.extend([
        (
            "src/lib.rs".into(),
            format!("{padding}pub fn quote() -> u8 {{\n    inner::work_out()\n}}\n{padding}"),
        ),
        (
            "src/inner.rs".into(),
            format!("{padding}pub(crate) fn work_out() -> u8 {{\n{steps}    4471\n}}\n{padding}"),
        ),
        (
            "tests/all.rs".into(),
            "#[test]\nfn sums() {\n    assert_eq!(shop::quote(), 1);\n}\n".into(),
        ),
    ]);
    let prompt = Job::new(&files, r#""goal": "แก้ให้ผ่าน""#)
        .prompt("panicked at tests/all.rs:3:5:", &Memory::default());
    assert!(
        prompt.system().contains("    4471\n}") && prompt.system().len() < 8000,
        "{prompt}"
    );
}

#[test]
fn edits_leave_a_large_opening_as_it_was() {
    let files = filler(20, 280);
    let mut job = Job::new(&files, r#""goal": "g", "context": ["**"]"#);
    let first = job.prompt("", &Memory::default());
    let bytes = files[3].1.replace("= 100\n", "= -1\n").into_bytes().into();
    job.project.set(
        RelPath::portable(&files[3].0).unwrap(),
        Some(Content {
            bytes,
            mode: Mode::File,
        }),
    );
    let second = job.prompt("", &Memory::default());
    assert!(first.system().len() > 100_000 && second.stable == first.stable);
    assert!(
        second.latest.contains("+value_3_100 = -1") && second.latest.len() < 1000,
        "{}",
        second.latest
    );
}

#[test]
fn each_shrink_gives_a_shorter_prompt() {
    let job = Job::new(&filler(60, 280), r#""goal": "g", "context": ["**"]"#);
    let sizes: Vec<_> = (0..=MAX_SHRINK)
        .map(|shrink| {
            job.prompt(
                "",
                &Memory {
                    shrink,
                    ..Memory::default()
                },
            )
            .to_string()
            .len()
        })
        .collect();
    assert!(
        sizes.is_sorted_by(|a, b| a > b) && sizes[MAX_SHRINK as usize] < 5000,
        "{sizes:?}"
    );
}
