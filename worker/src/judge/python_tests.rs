//! Python's tests outside test files: doctests, and test functions in a file with another kind of name.

/// The line in the base's file of each test that is different or gone, and what to say of it.
pub fn changed(before: &str, after: &str, runs_doctests: bool) -> Vec<(usize, String)> {
    let now = tests_in(after, runs_doctests);
    let gone = tests_in(before, runs_doctests)
        .into_iter()
        .filter(|(_, lines)| !now.iter().any(|(_, kept)| kept == lines));
    gone.map(|(number, lines)| (number, format!("changes or removes a test: {}", lines[0])))
        .collect()
}

/// Each with its line number, as lines without their indentation.
fn tests_in(source: &str, with_doctests: bool) -> Vec<(usize, Vec<&str>)> {
    let lines: Vec<_> = source.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let test_at = |(index, first): (usize, &&str)| {
        let (start, rest) = (first.trim_start(), lines[index + 1..].iter());
        let is_example = with_doctests && start.starts_with(">>>");
        let length = match is_example {
            true => rest
                .take_while(|line| {
                    !line.trim().is_empty()
                        && ![">>>", "\"\"\"", "'''"]
                            .iter()
                            .any(|end| line.trim_start().starts_with(end))
                })
                .count(),
            false if start.trim_start_matches("async ").starts_with("def test") => rest
                .take_while(|line| line.trim().is_empty() || indent(line) > indent(first))
                .count(),
            false => return None,
        };
        let test: Vec<_> = lines[index..=index + length]
            .iter()
            .map(|line| line.trim())
            .filter(|line| !line.is_empty())
            .collect();
        (is_example || test.iter().any(|line| line.contains("assert"))).then_some((index + 1, test))
    };
    lines.iter().enumerate().filter_map(test_at).collect()
}
