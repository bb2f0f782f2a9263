//! Where names are defined, found by the look of a line and not by parsing, so that it works for any language.

use std::collections::{BTreeSet, HashMap};

use agentloop_spec::RelPath;

use crate::reply::Lines;
use crate::search;
use agentloop_project::Project;

const KEYWORDS: &str =
    "def class fn func function struct enum trait type interface macro_rules const var let static";
/// Names with a keyword before them, assigned functions, and methods without one.
const DEFINING_LINE: &str = r"(?-u)^[ \ta-z()]*\b(?:def|class|fn|func|function|struct|enum|trait|type|interface|macro_rules!) |^(?:export |pub )?(?:const|var|let|static) |^[A-Za-z_][\w.]* *= |^[ \t]*[\w.]+ *[:=] *(?:async )?(?:function|\([^)]*\) *=>)|^[ \t]+(?:[\w<>\[\]]+ )*\w+\([^;]*\) *\{$";

#[derive(Default)]
pub struct Definitions<'a>(HashMap<String, Vec<(&'a RelPath, usize)>>);

/// The names in some code or text, each once.
pub fn names_in(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.len() > 2 && !word.starts_with(char::is_numeric))
        .collect()
}

/// `parseHttpDate` and `parse_http_date` both give parse, http and date.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, character) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend(
            (character.is_uppercase() && before.is_lowercase())
                .then_some('_')
                .into_iter()
                .chain(character.to_lowercase()),
        );
    }
    spaced
        .split('_')
        .filter(|word| word.len() > 3)
        .map(|word| word.trim_end_matches('s').into())
        .collect()
}

fn defined_by(line: &str) -> Option<&str> {
    // A Go method's receiver comes before its name.
    let line = line
        .strip_prefix("func (")
        .and_then(|rest| rest.split_once(") "))
        .map_or(line, |(_, rest)| rest)
        .trim_start_matches("pub(crate) ");
    let head = line.split(['(', '=', ':', '{', '<']).next()?;
    let words = || {
        head.split([' ', '.', '!', '*'])
            .filter(|word| !word.is_empty())
    };
    let is_keyword = |word: &&str| KEYWORDS.split(' ').any(|keyword| keyword == *word);
    let name = words()
        .skip_while(|word| !is_keyword(word))
        .find(|word| !is_keyword(word))
        .or(words().next_back())?;
    Some(name).filter(|name| {
        !matches!(
            *name,
            "if" | "for" | "while" | "switch" | "catch" | "function" | "exports"
        )
    })
}

impl<'a> Definitions<'a> {
    pub fn in_files(project: &Project, paths: &[&'a RelPath]) -> Self {
        let mut found = Self::default();
        for hit in search::matcher(DEFINING_LINE)
            .iter()
            .flat_map(|matcher| search::find(project, paths, matcher, 10_000))
        {
            if let Some(name) = defined_by(&hit.line) {
                found
                    .0
                    .entry(name.into())
                    .or_default()
                    .push((hit.path, hit.line_number));
            }
        }
        found
    }

    /// A name that is defined all over, such as `new`, points nowhere.
    pub fn of(&self, name: &str) -> &[(&'a RelPath, usize)] {
        self.0
            .get(name)
            .filter(|places| places.len() <= 4)
            .map_or(&[], Vec::as_slice)
    }

    /// The names that have this word in them, if they are few.
    pub fn names_with(&self, word: &str) -> Vec<&str> {
        let has_word = |name: &&String| {
            name.to_lowercase().contains(word) && words_of(name).iter().any(|part| part == word)
        };
        let mut names: Vec<_> = self
            .0
            .keys()
            .filter(has_word)
            .map(String::as_str)
            .take(9)
            .collect();
        names.sort_unstable();
        if names.len() > 8 { Vec::new() } else { names }
    }
}

/// The function that starts at a line or holds it, going by indentation.
pub fn block_at(lines: &[impl AsRef<str>], number: usize) -> Lines {
    let Some(here) = number.checked_sub(1).filter(|index| *index < lines.len()) else {
        return number..=number;
    };
    let text = |index: usize| lines[index].as_ref();
    let indent = |index: usize| {
        Some(text(index).len() - text(index).trim_start().len())
            .filter(|_| !text(index).trim().is_empty())
    };
    let opens = |index: usize| {
        let line = text(index).trim();
        [
            "def ", "fn ", "func ", "function", "class ", "=> {", "test(", "it(",
        ]
        .iter()
        .any(|mark| line.contains(mark))
            || indent(index) == Some(0)
    };
    let mut depth = usize::MAX;
    let mut enclosing = (here.saturating_sub(150)..=here).rev().filter(|index| {
        indent(*index).is_some_and(|width| {
            width < depth && {
                depth = width;
                true
            }
        })
    });
    let start = enclosing.find(|index| opens(*index)).unwrap_or(here);
    let is_inside = |index: &usize| {
        indent(*index).is_none_or(|width| Some(width) > indent(start))
            || text(*index).trim_start().starts_with([')', '{', '}', ']'])
                && !text(*index - 1).trim().is_empty()
    };
    start + 1
        ..=(start + 1..lines.len())
            .take_while(is_inside)
            .last()
            .unwrap_or(start)
            .max(here)
            + 1
}
