use proptest::prelude::*;

use super::*;

fn changes(text: &str) -> Vec<(String, Change)> {
    parse(text)
        .unwrap()
        .changes
        .into_iter()
        .map(|file| (file.path, file.change))
        .collect()
}

fn writes(path: &str, body: &str) -> Vec<(String, Change)> {
    vec![(path.into(), Change::Write(body.into()))]
}

#[test]
fn every_action_is_read() {
    let reply = parse(
        "First, <read path=\"not a tag\"/>.\n<delete path=\"old.py\"/>\n<read path=\"a b.py\" lines=\"3-\"/>\n\
         <search pattern=\"say \"hi\" -> \\w+\"/>\n<probe/>\n<ask sensitive=\"true\">How much?</ask>\n\
         <lesson>\nUse Decimal.\n</lesson>\n<give_up>No.</give_up>",
    );
    let expected = Reply {
        changes: vec![FileChange {
            path: "old.py".into(),
            change: Change::Delete,
        }],
        lookups: vec![
            Lookup::Read {
                path: "a b.py".into(),
                lines: Some(3..=usize::MAX),
            },
            Lookup::Search {
                pattern: "say \"hi\" -> \\w+".into(),
            },
        ],
        probe: true,
        asks: vec![Ask {
            question: "How much?".into(),
            sensitive: true,
        }],
        give_up: Some("No.".into()),
        lessons: vec!["Use Decimal.".into()],
        has_loose_code: false,
    };
    assert_eq!(reply.unwrap(), expected);
}

#[test]
fn sloppy_spellings_mean_the_same() {
    for text in [
        "Here you go:\n```xml\n<file path=\"a.py\">\nx = 1\n</file>\n```\nDone.",
        "<file path=\"a.py\">\n```python\nx = 1\n```\n</file>",
        "<file path='a.py'>\r\nx = 1\r\n</file>  \r\n",
        "<file> is what I use.\n<file path=a.py>x = 1</file>\n<lesson>Left open",
        "  <file path=\"a.py\">\nx = 1\n  </file>",
        "<file path=\"a.py\">\nx = 1</file>",
        "<think>\n<file path=\"a.py\">\ndraft\n</think>\n<file path=\"a.py\">\nx = 1\n</file>",
    ] {
        assert_eq!(changes(text), writes("a.py", "x = 1\n"), "{text}");
    }
}

#[test]
fn a_body_keeps_what_only_looks_like_markup() {
    for (path, body) in [
        ("a.md", "```sh\nls\n```\n"),
        (
            "a.xml",
            "<files>\n  <file path=\"x\">\n  </file>\n</files>\n",
        ),
    ] {
        assert_eq!(
            changes(&format!("<file path=\"{path}\">\n{body}</file>\n")),
            writes(path, body)
        );
    }
}

#[test]
fn an_edit_may_hold_several_pairs() {
    let text =
        "<edit path=\"a\">\n<old>\n1\n</old>\n<new>\n</new>\n\n<old>2</old><new>3</new>\n</edit>";
    let pair = |old: &str, new: &str| {
        (
            "a".to_owned(),
            Change::Replace {
                old: old.into(),
                new: new.into(),
            },
        )
    };
    assert_eq!(changes(text), [pair("1\n", ""), pair("2\n", "3\n")]);
}

#[test]
fn a_doubtful_reply_is_refused_and_not_guessed_at() {
    for (text, says) in [
        ("<file path=\"a\">\nx", "not closed"),
        (
            "<file path=\"a\">\nx\n<file path=\"b\">\ny\n</file>",
            "for a is not closed",
        ),
        (
            "<file path=\"a\">\nx\n</file>\nmore\n</file>",
            "closes nothing",
        ),
        ("Look: <file path=\"a\">\nx\n</file>", "on its own line"),
        ("<file>\nx\n</file>", "needs path"),
        ("<file path=\"a\" lines=\"1-9\">\nx\n</file>", "Use <edit>"),
        ("<edit path=\"a\">\n<old>\nx\n</old>\n</edit>", "then <new>"),
        ("<read path=\"a\" lines=\"9-1\"/>", "not a range"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(says), "{text}: {error}");
    }
}

const PIECES: &str = "(<file path=\"a\">|</file>|<edit path='b'>|</edit>|<old>|</old>|<new>|</new>|<ask |</ask>|<search pattern=|```|\"|>|/| |ก|\n|\n){0,30}";

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn any_text_gives_actions_or_a_reason(text in PIECES) {
        prop_assert!(parse(&text).err().is_none_or(|reason| reason.ends_with('.')));
    }

    #[test]
    fn a_file_shown_in_a_prompt_reads_back_the_same(content in PIECES) {
        let content = format!("first\n{content}\n");
        prop_assert_eq!(changes(&crate::prompt::file_block("a.py", None, &content)), writes("a.py", &content));
    }
}
