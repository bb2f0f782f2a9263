//! Giving new lines the file's kind of indentation, tabs or spaces.

use std::collections::HashSet;

use agentloop_spec::RelPath;
use agentloop_syntax::strings;

use super::document::Document;

#[derive(Clone, Copy)]
enum Style {
    Tabs,
    Spaces(usize),
    /// Tabs for recipes, and anything elsewhere.
    Make,
}

/// `after`, with the lines that it adds indented as `before` is.
pub fn keep(path: &RelPath, before: &[u8], after: Vec<u8>) -> Vec<u8> {
    let (Some(old), Some(mut new)) = (Document::read(before), Document::read(&after)) else {
        return after;
    };
    let old_lines = old.lines();
    let new_lines = new.lines();
    let trimmed = old_lines.iter().map(|line| line.trim());
    // A change to nothing but indentation is meant.
    if trimmed.eq(new_lines.iter().map(|line| line.trim())) {
        return after;
    }
    let Some(style) = style_of(path, &old_lines) else {
        return after;
    };
    let lines = restyle(path, style, &old_lines, &new_lines);
    if lines == new_lines {
        return after;
    }
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    match new.splice(0..lines.len(), &lines) {
        Ok(()) => new.to_bytes(),
        // The line has bytes that only an old code page can write, so it stays as it is.
        Err(_) => after,
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// For each line, whether its start is layout: it is not blank, in a string or in a boxed comment.
fn is_layout(path: &RelPath, lines: &[&str]) -> Vec<bool> {
    let strings = strings(path, &lines.join("\n"));
    let mut start = 0;
    let mut answers = Vec::new();
    for line in lines {
        let next = strings.partition_point(|string| string.end <= start);
        let is_in_string = strings.get(next).is_some_and(|string| string.start < start);
        let is_boxed = indent(line).ends_with(' ') && line.trim_start().starts_with('*');
        answers.push(!is_in_string && !is_boxed && !line.trim().is_empty());
        start += line.len() + 1;
    }
    answers
}

/// `None` if the file has no one style, or if its leading whitespace may be content.
fn style_of(path: &RelPath, lines: &[&str]) -> Option<Style> {
    let name = path.file_name().to_lowercase();
    if name.ends_with("makefile") || matches!(path.extension(), "mk" | "mak") {
        let has_own_prefix = lines.iter().any(|line| line.starts_with(".RECIPEPREFIX"));
        return (!has_own_prefix).then_some(Style::Make);
    }
    if matches!(
        path.extension(),
        "md" | "rst" | "txt" | "tsv" | "diff" | "patch" | "snap"
    ) {
        return None;
    }
    let laid_out = lines
        .iter()
        .zip(is_layout(path, lines))
        .filter(|(_, is)| *is);
    let mut indents: Vec<&str> = laid_out.map(|(line, _)| indent(line)).collect();
    indents.retain(|indent| !indent.is_empty());
    let narrowest = indents.iter().map(|indent| indent.len()).min()?;
    match indents
        .iter()
        .filter(|indent| indent.starts_with('\t'))
        .count()
    {
        0 => Some(Style::Spaces(narrowest)),
        tabbed => (tabbed == indents.len()).then_some(Style::Tabs),
    }
}

fn restyle(path: &RelPath, style: Style, old: &[&str], new: &[&str]) -> Vec<String> {
    let known: HashSet<&str> = old.iter().copied().collect();
    let mut is_open = is_layout(path, new);
    for (line, is_open) in new.iter().zip(&mut is_open) {
        *is_open &= !known.contains(line);
    }
    let spaces = |line: &str| indent(line).matches(' ').count();
    let mut open_lines = new.iter().zip(&is_open).filter(|(_, is_open)| **is_open);
    let is_by_two = open_lines.any(|(line, _)| spaces(line) == 2);
    let step = if is_by_two { 2 } else { 4 };

    let mut lines: Vec<String> = Vec::new();
    let mut is_in_rule = false;
    for (line, is_open) in new.iter().zip(is_open) {
        let (written, rest) = line.split_at(indent(line).len());
        let is_continued = lines.last().is_some_and(|last| last.ends_with('\\'));
        if written.is_empty() && !is_continued && !rest.is_empty() && !rest.starts_with('#') {
            is_in_rule = rest.split_once(':').is_some_and(|(targets, needs)| {
                !targets.contains('=') && !needs.starts_with(['=', ':'])
            });
        }
        let restyled = match style {
            _ if !is_open => written.into(),
            Style::Spaces(width) => written.replace('\t', &" ".repeat(width)),
            Style::Tabs => written.replace(&" ".repeat(step), "\t"),
            Style::Make if is_in_rule && !is_continued && written.starts_with(' ') => "\t".into(),
            Style::Make => written.into(),
        };
        lines.push(restyled + rest);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_lines_follow_the_file() {
        for (path, before, added, expected) in [
            (
                "a.py",
                "if a:\n\tb\n",
                "    if c:\n        d\n",
                "\tif c:\n\t\td\n",
            ),
            ("a.py", "if a:\n  b\n", "\tc\n", "  c\n"),
            (
                "a.py",
                "if a:\n\tb\n",
                "    '''\n    c'''\n",
                "\t'''\n    c'''\n",
            ),
            (
                "Makefile",
                "A = 1\n",
                "b:\n  c\nD = \\\n  e\n",
                "b:\n\tc\nD = \\\n  e\n",
            ),
            ("a.md", "- a\n  b\n", "\tc\n", "\tc\n"),
        ] {
            let path = RelPath::portable(path).unwrap();
            let kept = keep(&path, before.as_bytes(), format!("{before}{added}").into());
            assert_eq!(kept, format!("{before}{expected}").as_bytes(), "{added}");
        }
    }
}
