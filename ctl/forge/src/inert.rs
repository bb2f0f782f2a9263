//! People's and models' text for a forge, where it must stay text: it formats nothing, notifies
//! nobody, closes nothing and commands no bot.

use std::sync::LazyLock;

use agentloop_secrets::masked;
use agentloop_text as text;
use regex::Regex;

/// Invisible, and no part of a name or number.
const BREAK: char = '\u{200b}';

/// For a title, where Markdown does not count.
pub fn plain(words: &str, max_bytes: usize) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        // A mention; a reference, such as #1, !1 or GH-1; an address; a bot's command.
        let pattern = r"(?im)(@)(\S)|([#!]|gh-)([0-9])|(:)(//)|(www)(\.)|^([ \t]*/)(\S)";
        Regex::new(pattern).expect("a built-in pattern is valid")
    });
    let mut words = text::printable(&text::shorten(&masked(words.trim()), max_bytes));
    // What ends one match may start the next, as in "@#1".
    loop {
        let broken = ACTIVE.replace_all(&words, |found: &regex::Captures| {
            let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
            let (sign, rest) = (
                parts.next().unwrap_or_default(),
                parts.next().unwrap_or_default(),
            );
            format!("{sign}{BREAK}{}", rest.trim_start_matches(BREAK))
        });
        if broken == words {
            return words;
        }
        words = broken.into_owned();
    }
}

/// For the middle of a line of Markdown, or a table's cell.
pub fn inline(words: &str, max_bytes: usize) -> String {
    escaped(&plain(
        &text::one_line(&masked(words), max_bytes),
        usize::MAX,
    ))
}

/// As a quotation, line by line.
pub fn quotation(words: &str, max_bytes: usize) -> String {
    let mut lines = Vec::new();
    for line in plain(words, max_bytes).lines().map(str::trim) {
        let mut line = escaped(line);
        // These would start a heading, a list or a rule.
        if line.starts_with(|first: char| "#+-=:".contains(first) || first.is_ascii_digit()) {
            line.insert(0, BREAK);
        }
        lines.push(format!("> {line}"));
    }
    lines.join("\n")
}

fn escaped(line: &str) -> String {
    let characters: Vec<char> = line.chars().collect();
    let is_in_word = |at: usize| characters.get(at).is_some_and(char::is_ascii_alphanumeric);
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        match character {
            '_' if at > 0 && is_in_word(at - 1) && is_in_word(at + 1) => escaped.push('_'),
            // Gitea reads `\[` as the start of a formula.
            '[' => escaped.push_str("&#91;"),
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' => escaped.push_str("&#92;"),
            '_' | '*' | '`' | '~' | '|' | '$' | '>' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    /// The text that a reader sees. Anything else than a quotation of paragraphs fails the test.
    fn rendered(markdown: &str) -> String {
        let mut seen = String::new();
        for event in Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
            match event {
                Event::Text(words) => seen += &words,
                Event::SoftBreak | Event::End(TagEnd::Paragraph) => seen.push('\n'),
                Event::Start(Tag::Paragraph | Tag::BlockQuote(None)) | Event::End(_) => {}
                other => panic!("{other:?} in {markdown:?}"),
            }
        }
        seen
    }

    #[test]
    fn ordinary_words_are_left_as_they_are() {
        let words = "แก้ส่วนลด: apply_discount (in shop/price.py) gives 80, not 20.";
        assert_eq!(quotation(words, 1000), format!("> {words}"));
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn any_text_reads_as_it_was_written_and_does_nothing(
            words in r"(@|#|!|GH-|1|a|ก|://|www\.|/close|<!--|-->|&amp;|```|\[a\]\(b\)|[\\_*~|$>+=:.) \n-]){0,30}",
        ) {
            let active = Regex::new(r"(?m)@[a-zA-Z0-9]|[#!]1|GH-1|://|www\.|^/c").unwrap();
            let letters = |text: &str| text.replace([BREAK, ' ', '\n'], "");
            for markdown in [quotation(&words, 9999), format!("{BREAK}{}", inline(&words, 9999))] {
                let seen = rendered(&markdown);
                prop_assert!(!active.is_match(&seen) && !markdown.contains('<'), "{markdown}");
                prop_assert_eq!(letters(&seen), letters(&words));
            }
        }
    }
}
