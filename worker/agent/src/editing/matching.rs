//! Finding the one place that `old` means. Each way of matching is tried only if the stricter ones
//! found nothing, and any that finds several places is an error.

use std::collections::HashMap;
use std::ops::Range;

use agentloop_text as text;

pub struct Replacement {
    pub range: Range<usize>,
    pub lines: Vec<String>,
}

/// `None` if this way of matching finds no place.
type Matched = Result<Option<Replacement>, String>;

/// With `is_lines`, the texts were written as whole lines, so their indentation may be off. Without
/// it, a match inside lines is what the model most likely means.
pub fn find(file: &[&str], old: &str, new: &str, is_lines: bool) -> Result<Replacement, String> {
    let mut old_lines: Vec<&str> = old.lines().collect();
    let mut new_lines: Vec<&str> = new.lines().collect();
    if !is_lines && new.ends_with('\n') && !old.ends_with('\n') && !file.is_empty() {
        new_lines.push("");
    }
    let exact = places(file, &old_lines, |a, b| a == b);
    if old.trim().is_empty() && file.is_empty() {
        return Ok(Replacement {
            range: 0..0,
            lines: owned(&new_lines),
        });
    }
    if old.trim().is_empty() && exact.len() != 1 {
        return Err("`old` is empty. Give the lines to replace, or a line to insert beside".into());
    }
    if let Some(start) = only(&exact)? {
        return Ok(Replacement {
            range: start..start + old_lines.len(),
            lines: owned(&new_lines),
        });
    }
    if !is_lines && let Some(found) = within_lines(file, old, new)? {
        return Ok(found);
    }
    trim_blank_edges(&mut old_lines, &mut new_lines);
    if let Some(found) = ignoring_spaces(file, &old_lines, &new_lines)? {
        return Ok(found);
    }
    within_lines(file, &old_lines.join("\n"), &new_lines.join("\n"))?
        .ok_or_else(|| closest(file, &old_lines))
}

fn owned(lines: &[&str]) -> Vec<String> {
    lines.iter().map(ToString::to_string).collect()
}

/// The indices of the lines at which `old` starts.
fn places(file: &[&str], old: &[&str], is_same: impl Fn(&str, &str) -> bool) -> Vec<usize> {
    if old.is_empty() {
        return Vec::new();
    }
    let mut starts = Vec::new();
    for (start, lines) in file.windows(old.len()).enumerate() {
        if lines.iter().zip(old).all(|(a, b)| is_same(a, b)) {
            starts.push(start);
        }
    }
    starts
}

fn only(starts: &[usize]) -> Result<Option<usize>, String> {
    if starts.len() > 1 {
        let lines = text::list(starts.iter().map(|start| start + 1), 8);
        return Err(format!(
            "`old` occurs {} times, at lines {lines}. Add neighbouring lines to make it unique",
            starts.len()
        ));
    }
    Ok(starts.first().copied())
}

/// Takes blank lines off both ends of `old`, and as many off `new`.
fn trim_blank_edges(old: &mut Vec<&str>, new: &mut Vec<&str>) {
    let is_blank = |line: &mut &str| line.trim().is_empty();
    for _both_ends in 0..2 {
        while old.pop_if(is_blank).is_some() {
            new.pop_if(is_blank);
        }
        old.reverse();
        new.reverse();
    }
}

fn ignoring_spaces(file: &[&str], old: &[&str], new: &[&str]) -> Matched {
    let mut starts = places(file, old, |a, b| a.trim_end() == b.trim_end());
    if starts.is_empty() {
        starts = places(file, old, |a, b| {
            a.split_whitespace().eq(b.split_whitespace())
        });
    }
    let Some(start) = only(&starts)? else {
        return Ok(None);
    };
    let range = start..start + old.len();
    Ok(Some(Replacement {
        lines: reindent(&file[range.clone()], old, new),
        range,
    }))
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// An indentation as the model wrote it, and as the file has it.
struct Shift<'a> {
    written: &'a str,
    real: &'a str,
}

/// Gives the new lines the file's indentation where the model's was off.
fn reindent(found: &[&str], old: &[&str], new: &[&str]) -> Vec<String> {
    let mut shifts = Vec::new();
    for (written, real) in old.iter().zip(found) {
        if !written.trim().is_empty() {
            shifts.push(Shift {
                written: indent(written),
                real: indent(real),
            });
        }
    }
    let first_new = new
        .iter()
        .find(|line| !line.trim().is_empty())
        .map(|line| indent(line));
    let only_old_was_off = shifts
        .first()
        .is_some_and(|first| first.written != first.real && first_new == Some(first.real));
    if only_old_was_off {
        return owned(new);
    }

    let mut lines = Vec::new();
    for (place, line) in new.iter().enumerate() {
        // Lines that were written alike may differ in the file, so the nearest one counts.
        let alike = (0..old.len()).filter(|at| old[*at] == *line);
        let unchanged = alike.min_by_key(|at| at.abs_diff(place));
        let fitting = shifts
            .iter()
            .filter(|shift| indent(line).starts_with(shift.written));
        let nearest = fitting.max_by_key(|shift| shift.written.len());
        lines.push(match (unchanged, nearest) {
            (Some(unchanged), _) => found[unchanged].to_owned(),
            (None, Some(shift)) if !line.trim().is_empty() => {
                format!("{}{}", shift.real, &line[shift.written.len()..])
            }
            _ => line.to_string(),
        });
    }
    lines
}

/// `old` as a part of a line, or as lines that begin and end in the middle of one.
fn within_lines(file: &[&str], old: &str, new: &str) -> Matched {
    let whole = file.join("\n") + "\n";
    let offsets = offsets_of_whole_words(&whole, old);
    let starts: Vec<usize> = offsets
        .iter()
        .map(|at| whole[..*at].matches('\n').count())
        .collect();
    let Some(start) = only(&starts)? else {
        return Ok(None);
    };
    let before = whole[..offsets[0]].rsplit('\n').next().unwrap_or_default();
    let after = whole[offsets[0] + old.len()..]
        .split_inclusive('\n')
        .next()
        .unwrap_or_default();
    let replaced_lines = format!("{before}{old}{after}").lines().count();
    let lines = format!("{before}{new}{after}")
        .lines()
        .map(String::from)
        .collect();
    Ok(Some(Replacement {
        range: start..start + replaced_lines,
        lines,
    }))
}

/// "x = 1" is not in "max = 10".
fn offsets_of_whole_words(whole: &str, old: &str) -> Vec<usize> {
    let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut offsets = Vec::new();
    let mut from = 0;
    while offsets.len() < 100
        && let Some(found) = whole[from..].find(old)
    {
        let at = from + found;
        let cuts_start = is_word(old.chars().next()) && is_word(whole[..at].chars().next_back());
        let cuts_end =
            is_word(old.chars().next_back()) && is_word(whole[at + old.len()..].chars().next());
        if !cuts_start && !cuts_end {
            offsets.push(at);
        }
        from = whole.ceil_char_boundary(at + 1);
    }
    offsets
}

/// Shows the lines most like `old`, so that the model can copy them.
fn closest(file: &[&str], old: &[&str]) -> String {
    let fault = if file.join("\n").contains(&old.join("\n")) {
        "starts or ends in the middle of a word. Give whole words"
    } else {
        "is not in the file"
    };
    let mut votes_by_start = HashMap::<usize, f64>::new();
    let telling = old
        .iter()
        .enumerate()
        .filter(|(_, line)| line.trim().len() > 2);
    for (offset, wanted) in telling.take(6) {
        let wanted = text::shorten(wanted, 200);
        for (index, line) in file.iter().enumerate().take(50_000) {
            let likeness = strsim::sorensen_dice(&text::shorten(line, 200), &wanted);
            if likeness > 0.3 {
                *votes_by_start
                    .entry(index.saturating_sub(offset))
                    .or_default() += likeness * likeness;
            }
        }
    }
    // Of equals, the first wins.
    let best = votes_by_start
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
    let Some((start, _)) = best else {
        return format!("`old` {fault}. Copy it from the file as it is now");
    };
    let range = start.saturating_sub(1)..file.len().min(start + old.len().min(30) + 1);
    let lines: Vec<_> = file[range.clone()]
        .iter()
        .map(|line| text::shorten(line, 400))
        .collect();
    format!(
        "`old` {fault}. The closest lines are {}-{}:\n{}\n",
        range.start + 1,
        range.end,
        lines.join("\n")
    )
}
