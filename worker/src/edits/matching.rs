//! Finding the one place that `<old>` means. Each way of matching is tried only if the stricter ones found nothing.

use std::collections::HashMap;
use std::ops::Range;

use agentloop_text as text;

pub struct Replacement {
    pub range: Range<usize>,
    pub lines: Vec<String>,
}

pub fn find(file: &[&str], old: &str, new: &str) -> Result<Replacement, String> {
    let (mut old_lines, mut new_lines): (Vec<_>, Vec<_>) =
        (old.lines().collect(), new.lines().collect());
    let exact = places(file, &old_lines, |a, b| a == b);
    if old.trim().is_empty() && exact.len() != 1 && !file.is_empty() {
        return Err(
            "<old> is empty. Give the lines to replace, or a neighbouring line to insert beside"
                .into(),
        );
    }
    if let Some(start) = only(exact).transpose()?.or(file
        .is_empty()
        .then_some(0)
        .filter(|_| old.trim().is_empty()))
    {
        let range = start..file.len().min(start + old_lines.len());
        return Ok(Replacement {
            range,
            lines: new_lines.into_iter().map(String::from).collect(),
        });
    }
    trim_blank_edges(&mut old_lines, &mut new_lines);
    let same_words = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
    let tolerant = only(places(file, &old_lines, |a, b| {
        a.trim_end() == b.trim_end()
    }))
    .or_else(|| only(places(file, &old_lines, same_words)));
    if let Some(start) = tolerant.transpose()? {
        let range = start..start + old_lines.len();
        return Ok(Replacement {
            lines: reindent(&file[range.clone()], &old_lines, &new_lines),
            range,
        });
    }
    within_lines(file, &old_lines.join("\n"), &new_lines.join("\n"))
        .unwrap_or_else(|| Err(closest(file, &old_lines)))
}

fn places(file: &[&str], old: &[&str], same: impl Fn(&str, &str) -> bool) -> Vec<usize> {
    let windows = file
        .windows(old.len().max(1))
        .enumerate()
        .filter(|_| !old.is_empty());
    windows
        .filter(|(_, lines)| lines.iter().zip(old).all(|(a, b)| same(a, b)))
        .map(|(start, _)| start)
        .collect()
}

/// `None` for no place, and an error for several.
fn only(starts: Vec<usize>) -> Option<Result<usize, String>> {
    let lines = text::list(starts.iter().map(|start| start + 1), 8);
    match starts[..] {
        [] => None,
        [start] => Some(Ok(start)),
        _ => Some(Err(format!(
            "<old> occurs {} times, at lines {lines}. Add neighbouring lines to make it unique",
            starts.len()
        ))),
    }
}

fn trim_blank_edges(old: &mut Vec<&str>, new: &mut Vec<&str>) {
    let is_blank = |line: Option<&&str>| line.is_some_and(|line| line.trim().is_empty());
    for _ in 0..2 {
        while is_blank(old.last()) {
            old.pop();
            new.truncate(new.len() - usize::from(is_blank(new.last())));
        }
        old.reverse();
        new.reverse();
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Gives the new lines the file's indentation where the model's was off.
fn reindent(found: &[&str], old: &[&str], new: &[&str]) -> Vec<String> {
    let pairs = old
        .iter()
        .zip(found)
        .filter(|(line, _)| !line.trim().is_empty());
    let mut known: Vec<_> = pairs
        .map(|(written, real)| (indent(written), indent(real)))
        .collect();
    let first_new = new
        .iter()
        .find(|line| !line.trim().is_empty())
        .map(|line| indent(line));
    if known
        .first()
        .is_some_and(|(written, real)| written != real && first_new == Some(real))
    {
        known.clear();
    }
    let shift = |line: &&str| {
        if let Some(same) = old
            .iter()
            .position(|written| written == line)
            .filter(|_| !known.is_empty())
        {
            return found[same].to_owned();
        }
        let nearest = known
            .iter()
            .filter(|(written, _)| indent(line).starts_with(written))
            .max_by_key(|(written, _)| written.len());
        match nearest {
            Some((written, real)) if !line.trim().is_empty() => {
                format!("{real}{}", &line[written.len()..])
            }
            _ => (*line).to_owned(),
        }
    };
    new.iter().map(shift).collect()
}

/// `old` as a part of a line, or as lines that begin and end in the middle of one.
fn within_lines(file: &[&str], old: &str, new: &str) -> Option<Result<Replacement, String>> {
    let whole = file.join("\n");
    let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
    // "x = 1" is not in "max = 10".
    let is_whole_words = |at: &usize| {
        let cuts_start = is_word(old.chars().next()) && is_word(whole[..*at].chars().next_back());
        let cuts_end =
            is_word(old.chars().next_back()) && is_word(whole[at + old.len()..].chars().next());
        !cuts_start && !cuts_end
    };
    let next = |from: usize| whole[from..].find(old).map(|at| from + at);
    let all = std::iter::successors(next(0), |at| next(whole.ceil_char_boundary(at + 1)));
    let offsets: Vec<_> = all.filter(is_whole_words).take(100).collect();
    let start = only(
        offsets
            .iter()
            .map(|at| whole[..*at].matches('\n').count())
            .collect(),
    )?;
    Some(start.map(|start| {
        let before = whole[..offsets[0]].rsplit('\n').next().unwrap_or_default();
        let after = whole[offsets[0] + old.len()..]
            .split('\n')
            .next()
            .unwrap_or_default();
        let lines = format!("{before}{new}{after}")
            .split('\n')
            .map(String::from)
            .collect();
        Replacement {
            range: start..start + old.split('\n').count(),
            lines,
        }
    }))
}

/// Shows the lines most like `old`, so that the model can copy them.
fn closest(file: &[&str], old: &[&str]) -> String {
    let mut votes = HashMap::<usize, f64>::new();
    let telling = old
        .iter()
        .enumerate()
        .filter(|(_, line)| line.trim().len() > 2)
        .take(6);
    for (offset, wanted) in telling {
        for (index, line) in file.iter().enumerate().take(50_000) {
            let likeness =
                strsim::sorensen_dice(&text::shorten(line, 200), &text::shorten(wanted, 200));
            if likeness > 0.3 {
                *votes.entry(index.saturating_sub(offset)).or_default() += likeness * likeness;
            }
        }
    }
    let Some((best, _)) = votes
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))
    else {
        return "<old> is not in the file, and nothing there is like it. Copy it from the file as it is now".into();
    };
    let range = best.saturating_sub(1)..file.len().min(best + old.len().min(30) + 1);
    let lines: Vec<_> = file[range.clone()]
        .iter()
        .map(|line| text::shorten(line, 400))
        .collect();
    format!(
        "<old> is not in the file. The closest lines are {}-{}:\n{}\n",
        range.start + 1,
        range.end,
        lines.join("\n")
    )
}
