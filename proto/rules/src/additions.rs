//! Which existing test files may gain cases, and what can be said of that without a parser.

use std::collections::HashSet;
use std::sync::LazyLock;

use agentloop_spec::RelPath;
use regex::Regex;

use crate::names::is_test_folder;

const SOURCE_EXTENSIONS: &str = "py js mjs cjs jsx ts mts cts tsx rs go cs fs vb java kt scala \
    groovy rb php swift dart c cc cpp cxx lua ex exs bats";
/// Source in these is what tests read or compare with.
const DATA_FOLDERS: &str = "testdata test_data data fixture fixtures snapshots golden goldens \
    expected mocks resources";

/// Whether a test file holds cases, rather than data for them.
pub(crate) fn holds_cases(path: &RelPath) -> bool {
    let is_among = |list: &str, name: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(name));
    let mut in_tests = path
        .folder()
        .split('/')
        .skip_while(|name| !is_test_folder(name));
    is_among(SOURCE_EXTENSIONS, path.extension())
        && !in_tests.any(|folder| is_among(DATA_FOLDERS, folder.trim_matches('_')))
}

/// True of every change that only adds: each word outside the old comments is still there.
pub(crate) fn keeps_every_word(before: &str, after: &str) -> bool {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)""".*?"""|'''.*?'''|/\*.*?\*/|(?:#|//)[^\n]*"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let is_gap = |character: char| !character.is_alphanumeric();
    let kept: HashSet<&str> = after.split(is_gap).collect();
    let mut words = COMMENT.split(before).flat_map(|code| code.split(is_gap));
    words.all(|word| word.is_empty() || kept.contains(word))
}

/// Whether some source has any of the words that tests are written with.
pub(crate) fn may_test_something(source: &str) -> bool {
    let source = source.to_lowercase();
    let mut words =
        source.split(|character: char| !character.is_alphanumeric() && character != '_');
    let starts = [
        "test", "assert", "expect", "should", "describe", "pytest", "unittest",
    ];
    words.any(|word| starts.iter().any(|start| word.starts_with(start)))
}
