//! The message of a job's commit, where the spec gives none.

use std::sync::LazyLock;

use agentloop_proto::JobId;
use agentloop_proto::v1::Edit;
use agentloop_text as text;
use regex::Regex;

const MAX_SUBJECT_CHARACTERS: usize = 70;
/// A shorter sentence, such as "Done" or "Bug 12", says nothing by itself.
const MIN_SENTENCE_CHARACTERS: usize = 15;
const ABBREVIATIONS: [&str; 5] = ["e.g", "i.e", "etc", "vs", "cf"];

/// A change's title, which is never a text that was cut off. It is the start of the goal if that
/// stands by itself, else the start of the model's summary, else made from the files' names.
pub fn subject(goal: &str, summary: &str, files: &[String]) -> String {
    match subject_in(goal.trim(), summary.trim()) {
        Some(opening) => opening.into(),
        None => naming_files("Change", files),
    }
}

fn subject_in<'a>(goal: &'a str, summary: &'a str) -> Option<&'a str> {
    opening_of(goal).or(opening_of(summary).filter(|opening| says_enough(opening)))
}

pub(super) fn message(job: &JobId, goal: &str, summary: &str, edits: &[Edit]) -> String {
    let goal = text::printable(goal.trim());
    let summary = text::printable(summary.trim());
    let files: Vec<_> = edits.iter().map(|edit| edit.path.clone()).collect();
    let only_removes = edits.iter().all(|edit| edit.content.is_none());
    let mut paragraphs = vec![match subject_in(&goal, &summary) {
        Some(opening) => opening.to_owned(),
        None => naming_files(if only_removes { "Remove" } else { "Change" }, &files),
    }];
    let rest_of_goal = goal[opening_of(&goal).map_or(0, str::len)..].trim();
    if !rest_of_goal.is_empty() {
        paragraphs.push(text::shorten(rest_of_goal, 4000).into());
    }
    if !summary.is_empty() {
        paragraphs.push(format!("The model's summary: {summary}"));
    }
    paragraphs.push(format!("AgentLoop-Job: {job}\n"));
    closing_nothing(&paragraphs.join("\n\n"))
}

/// A forge closes the issue that a commit says it fixes, and a goal or a summary is only text. An
/// invisible character after the verb stops that, and leaves the reference as it is.
fn closing_nothing(message: &str) -> String {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        let verb = r"(?:clos|resolv)(?:e[sd]?|ing)|(?:fix|reopen|implement)(?:e?s|ed|ing)?";
        let reference = r"\S*(?:[#!]|gh-|/issues/|/pulls?/)[0-9]";
        Regex::new(&format!(r"(?i)({verb})([:\s]+(?:issues?\s+)?{reference})"))
            .expect("a built-in pattern is valid")
    });
    CLOSING.replace_all(message, "$1\u{200b}$2").into()
}

fn fits(subject: &str) -> bool {
    subject.chars().count() <= MAX_SUBJECT_CHARACTERS
}

fn says_enough(sentence: &str) -> bool {
    sentence.chars().count() >= MIN_SENTENCE_CHARACTERS
}

/// The first line or else the first sentence, if it fits and is whole.
fn opening_of(text: &str) -> Option<&str> {
    let mut lines = text.lines();
    let first_line = lines.next()?;
    let goes_on = lines
        .next()
        .is_some_and(|next| next.starts_with(char::is_lowercase));
    if fits(first_line) && !goes_on {
        return Some(first_line);
    }
    first_sentence(first_line).filter(|sentence| fits(sentence))
}

fn first_sentence(line: &str) -> Option<&str> {
    for (index, mark) in line.match_indices(['.', '!', '?', '。']) {
        let (sentence, rest) = line.split_at(index + mark.len());
        let last_word = line[..index].rsplit([' ', '(']).next().unwrap_or_default();
        let is_end = mark == "。" || rest.is_empty() || rest.starts_with(' ');
        if !fits(sentence) {
            return None;
        }
        if is_end && says_enough(sentence) && !ABBREVIATIONS.contains(&last_word) {
            return Some(sentence);
        }
    }
    None
}

fn naming_files(verb: &str, files: &[String]) -> String {
    for shown in [3, 2, 1] {
        let paths = text::list(files, shown);
        let subject = format!("{verb} {paths}");
        if fits(&subject) {
            return subject;
        }
    }
    format!("{verb} {}", text::count(files.len(), "file"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LONG: &str =
        "Make apply_discount return the price that is left to pay, e.g. 80 for 20 percent off 100";

    fn paragraphs(goal: &str, summary: &str) -> Vec<String> {
        let edit = Edit {
            path: "shop/price.py".into(),
            content: Some("".into()),
            executable: false,
        };
        let message = message(&JobId::derive("a", "b"), goal, summary, &[edit]);
        let (message, _job) = message.rsplit_once("\n\n").unwrap();
        message.split("\n\n").map(String::from).collect()
    }

    #[test]
    fn a_goal_that_opens_with_a_subject_is_not_repeated() {
        assert_eq!(paragraphs("Fix it.", ""), ["Fix it."]);
        assert_eq!(paragraphs(&format!("Fix it\n{LONG}"), ""), ["Fix it", LONG]);
        let sentence = "Round prices in v1.2, e.g. the total.";
        assert_eq!(
            paragraphs(&format!("{sentence} {LONG}"), ""),
            [sentence, LONG]
        );
    }

    #[test]
    fn a_long_or_wrapped_goal_goes_whole_into_the_body() {
        let thai = "แก้ฟังก์ชันคำนวณส่วนลดให้คืนราคาที่ต้องจ่ายจริง".repeat(2);
        for goal in [LONG, &thai, &LONG.replace("left to", "left\nto")] {
            assert_eq!(paragraphs(goal, "")[..2], ["Change shop/price.py", goal]);
            assert_eq!(paragraphs(goal, "Done.")[0], "Change shop/price.py");
            let summary = "Subtract the discount from the price";
            assert_eq!(paragraphs(goal, summary)[..2], [summary, goal]);
        }
    }

    #[test]
    fn a_message_closes_no_issue() {
        let said = paragraphs(
            "Fix #7, as in #6",
            "It Closes: team/shop#8 and fixes a typo.",
        );
        assert_eq!(said[0], "Fix\u{200b} #7, as in #6");
        assert!(said[1].ends_with("It Closes\u{200b}: team/shop#8 and fixes a typo."));
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_subject_is_one_short_line(goal in "a[aAก .。\n]{0,200}", summary in "[aก .\n]{0,200}") {
            let subject = &paragraphs(&goal, &summary)[0];
            prop_assert!(fits(subject) && !subject.is_empty() && !subject.contains(['\n', '…']));
        }
    }
}
