use agentloop_find::file_block;
use proptest::prelude::*;

use super::parser::parse;
use crate::editing::change::{Change, Delete, Edit, Move, Write};
use crate::tools::action::Action;
use crate::tools::ask::Ask;
use crate::tools::finish::GiveUp;
use crate::tools::read::Read;
use crate::tools::run::Run;
use crate::tools::search::Search;

const FILE: &str = "<file path=\"a.py\">\nx = 1\n</file>\n";

fn changes(text: &str) -> Vec<Change> {
    parse(text)
        .unwrap()
        .changes()
        .into_iter()
        .cloned()
        .collect()
}

fn writes(path: &str, content: &str) -> Vec<Change> {
    vec![Change::Write(Write {
        path: path.into(),
        content: content.into(),
    })]
}

#[test]
fn every_action_is_read_in_order() {
    let tagged = parse(
        r#"First, <read path="not a tag"/>.
<delete path="old.py"/>
<read path="a b.py" lines="3-"/>
<move from="a" to="b c"/>
<read path="c.py" symbol="A.f"/>
<search pattern="say "hi" -> \w+" path="src"/>
<run timeout="5">ls | wc</run>
<probe/>
<continue/>
<ask sensitive="true">How much?</ask>
<lesson>
Use Decimal.
</lesson>
<summary>Done.</summary>
<give_up>No.</give_up>"#,
    )
    .unwrap();
    let expected = [
        Action::Change(Change::Delete(Delete {
            path: "old.py".into(),
        })),
        Action::Read(Read {
            path: "a b.py".into(),
            lines: Some("3-".into()),
            symbol: None,
        }),
        Action::Change(Change::Move(Move {
            from: "a".into(),
            to: "b c".into(),
        })),
        Action::Read(Read {
            path: "c.py".into(),
            lines: None,
            symbol: Some("A.f".into()),
        }),
        Action::Search(Search {
            pattern: r#"say "hi" -> \w+"#.into(),
            path: Some("src".into()),
        }),
        Action::Run(Run {
            command: "ls | wc\n".into(),
            timeout: Some(5.0),
        }),
        Action::Ask(Ask {
            question: "How much?".into(),
            sensitive: Some(true),
        }),
        Action::GiveUp(GiveUp {
            reason: "No.".into(),
        }),
    ];
    assert_eq!(tagged.actions, expected);
    assert_eq!(tagged.lessons, ["Use Decimal."]);
    assert_eq!(tagged.summary.as_deref(), Some("Done."));
    assert!(tagged.probe && tagged.goes_on && tagged.lookalike.is_none());
}

#[test]
fn changes_finish_unless_the_reply_waits_for_something() {
    for (more, finishes) in [
        ("", true),
        ("<ask>Which?</ask>", true),
        ("<continue/>", false),
        ("<read path=\"a\"/>", false),
        ("<search pattern=\"a\"/>", false),
        ("<run>ls</run>", false),
    ] {
        assert_eq!(
            parse(&format!("{FILE}{more}")).unwrap().finishes(),
            finishes,
            "{more}"
        );
    }
    assert!(parse("<summary>Done.</summary>").unwrap().finishes());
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
        "`<file path=\"a.py\">x = 1</file>แก้แล้ว`",
    ] {
        assert_eq!(changes(text), writes("a.py", "x = 1\n"), "{text}");
    }
}

#[test]
fn reasoning_is_never_acted_on() {
    for draft in [
        "<delete path=\"b.py\"/>\nNo.\n",
        "<file path=\"b.py\">\nleft open\n",
    ] {
        for marked in [
            "<think>\nDRAFT</think>\n",
            "<think>\nDRAFT</think>",
            "DRAFT</think>\n",
            "Well.\n<thinking>\nDRAFT</thinking>\n",
            "[THINK]\nDRAFT[/THINK]\n",
        ] {
            let text = marked.replace("DRAFT", draft) + FILE;
            assert_eq!(changes(&text), writes("a.py", "x = 1\n"), "{text}");
        }
    }
    assert_eq!(changes(&format!("<think>\n{FILE}")), []);
}

#[test]
fn a_body_keeps_what_only_looks_like_markup() {
    for (path, body) in [
        ("a.md", "```sh\nls\n```\n"),
        (
            "a.xml",
            "<files>\n  <file path=\"x\">\n  </file>\n</files>\n",
        ),
        ("a.txt", "<think>\n</think>\n"),
    ] {
        assert_eq!(
            changes(&format!("<file path=\"{path}\">\n{body}</file>\n")),
            writes(path, body)
        );
    }
}

#[test]
fn an_edit_may_hold_several_pairs() {
    let text = "<edit path=\"a\">\n<old>\n1\n</old>\n<new>\n</new>\n\n\
                <old>2</old><new>3</new>\n</edit>";
    let pair = |old: &str, new: &str| {
        Change::Edit(Edit {
            path: "a".into(),
            old: old.into(),
            new: new.into(),
            is_lines: true,
        })
    };
    assert_eq!(changes(text), [pair("1\n", ""), pair("2\n", "3\n")]);
}

#[test]
fn what_only_looks_like_an_action_is_noticed() {
    for (text, is_lookalike) in [
        ("<rename path=\"a\" to=\"b\"/>", true),
        ("<tool_call>\n{}\n</tool_call>", true),
        ("{\"name\": \"read\", \"arguments\": {}}", true),
        ("```html\n<div class=\"a\">\n```", false),
        ("<b>Done</b>, I think.", false),
    ] {
        assert_eq!(
            parse(text).unwrap().lookalike.is_some(),
            is_lookalike,
            "{text}"
        );
    }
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
        ("<run/>", "holds its command"),
        (&"<delete path=\"a\"/>\n".repeat(1001), "more than 1000"),
        (&"<summary>left open\n".repeat(1001), "more than 1000"),
        (
            &format!(
                "<edit path=\"a\">\n{}</edit>",
                "<old>1</old><new>2</new>\n".repeat(1001)
            ),
            "more than 1000",
        ),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(says), "{text}: {error}");
    }
}

const PIECES: &str = "(<file path=\"a\">|</file>|<edit path='b'>|</edit>|<old>|</old>|<new>|</new>\
                      |<ask |</ask>|<run>|</run>|<think>|</think>|<search pattern=\
                      |```|`|\"|>|/| |ก|\n|\n){0,30}";

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn any_text_gives_actions_or_a_reason(text in PIECES) {
        prop_assert!(parse(&text).err().is_none_or(|reason| reason.ends_with('.')));
    }

    #[test]
    fn thai_beside_a_tag_in_backticks_is_only_text(
        before in "[ `ก-ฮ]{0,3}",
        tag in "<file path=\"ก\">|<read path=ก/>|<ask>|<run>ls</run>|<think>|</think>|<summary>",
        after in "`[ `ก-๛]{1,9}(</ask>|</file>|</summary>)?`?",
    ) {
        let parsed = parse(&format!("{before}`{tag}{after}\n{FILE}"));
        prop_assert!(parsed.err().is_none_or(|reason| reason.ends_with('.')));
        prop_assert_eq!(changes(&format!("ใช้ `{tag}` แก้ไฟล์\n{FILE}")), writes("a.py", "x = 1\n"));
    }

    #[test]
    fn a_file_shown_in_a_prompt_reads_back_the_same(content in PIECES) {
        let content = format!("first\n{content}\n");
        prop_assert_eq!(changes(&file_block("a.py", None, &content)), writes("a.py", &content));
    }
}
