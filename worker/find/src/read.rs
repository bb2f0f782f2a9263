//! The `read` tool: a file, some of its lines, or a definition.

use std::ops::RangeInclusive;

use agentloop_spec::RelPath;
use agentloop_syntax::{Definition, Kind, Lines, Span, definitions, words};
use agentloop_text::{count, list, quoted, shorten};

use crate::excerpt::{Excerpt, start_that_fits};

/// Kept free for the sentence that says what was left out.
const NOTE_BYTES: usize = 160;
/// How much is shown from a name's line on, where its definition's end is not known.
const WINDOW_LINES: usize = 50;

/// The file, or these lines of it. What does not fit in `budget` bytes is named and outlined.
pub fn read_lines(
    path: &RelPath,
    text: &str,
    lines: Option<RangeInclusive<usize>>,
    budget: usize,
) -> Excerpt {
    let file = Lines::new(text);
    let wanted = file.clamp(&lines.unwrap_or(file.all()));
    if wanted == file.all() && text.len() <= budget {
        let whole = Excerpt::whole(path, text);
        if whole.text.len() <= budget {
            return whole;
        }
    }
    if wanted.is_empty() {
        let total = count(file.count(), "line");
        let text = format!("{path} has no such lines. It has {total}.\n");
        return Excerpt {
            path: path.clone(),
            text,
            is_whole: false,
        };
    }
    if start_that_fits(path, &file, &wanted, budget) == wanted {
        return Excerpt::of_spans(path, &file, &[wanted]);
    }
    start_and_outline(path, &file, &definitions(path, text), &wanted, budget)
}

/// Every definition of that name, whole. The error is a sentence for the model.
pub fn read_symbol(
    path: &RelPath,
    text: &str,
    symbol: &str,
    budget: usize,
) -> Result<Excerpt, String> {
    let file = Lines::new(text);
    let all = definitions(path, text);
    let symbol = symbol.trim().trim_end_matches("()");
    let mut spans: Vec<Span> = Vec::new();
    for definition in named(&all, path, symbol) {
        spans.push(definition.lines.clone());
    }
    if all.is_empty() {
        spans.extend(window_at_name(&file, symbol));
    }
    let Some(first) = spans.first() else {
        return Err(no_such_symbol(path, &all, symbol));
    };
    let excerpt = Excerpt::of_spans(path, &file, &spans);
    if excerpt.text.len() <= budget {
        return Ok(excerpt);
    }
    let others = list(spans[1..].iter().map(span_text), 12);
    let mut note = String::new();
    if !others.is_empty() {
        note = format!("That name is also defined at lines {others}.\n");
    }
    let mut excerpt =
        start_and_outline(path, &file, &all, first, budget.saturating_sub(note.len()));
    excerpt.text += &note;
    Ok(excerpt)
}

fn named<'a>(all: &'a [Definition], path: &RelPath, symbol: &str) -> Vec<&'a Definition> {
    let mut parts = symbol
        .rsplit(['.', ':', '#', ' '])
        .filter(|part| !part.is_empty());
    let name = parts.next().unwrap_or_default();
    let owner = parts.next();
    // What stands before the name may also be a keyword, as in `def f`, or the module.
    let is_owner_free = match owner {
        Some(owner) => {
            symbol.contains(' ') || owner == path.stem() || path.names().any(|it| it == owner)
        }
        None => true,
    };
    let mut exact = Vec::new();
    let mut loose = Vec::new();
    for definition in all {
        let has_name = definition.name == name;
        let has_title = !has_name && definition.name == symbol;
        if has_title || (has_name && definition.owner.as_deref() == owner) {
            exact.push(definition);
        } else if has_name && is_owner_free {
            loose.push(definition);
        }
    }
    if exact.is_empty() { loose } else { exact }
}

/// For languages with no grammar here: the least indented line with the name is taken to define it.
fn window_at_name(file: &Lines, symbol: &str) -> Option<Span> {
    let name = symbol
        .rsplit(['.', ':', ' '])
        .next()
        .filter(|name| !name.is_empty())?;
    let has_name = |number: &usize| words(file.line(*number)).any(|word| word == name);
    let rank = |number: &usize| {
        let line = file.line(*number);
        let code = line.trim_start();
        let is_mere_mention = code.starts_with(['/', '*']) || code.ends_with(';');
        (is_mere_mention, line.len() - code.len())
    };
    let line = file.all().filter(has_name).min_by_key(rank)?;
    Some(file.clamp(&(line.saturating_sub(5)..=line + WINDOW_LINES)))
}

fn no_such_symbol(path: &RelPath, all: &[Definition], symbol: &str) -> String {
    let symbol = shorten(symbol, 200);
    let missing = format!("{path} has no definition named {}.", quoted(&symbol));
    if all.is_empty() {
        return format!("{missing} Search for it, or read the file by lines.");
    }
    let wanted = symbol.replace("::", ".").to_lowercase();
    let last_name = wanted.rsplit('.').next().unwrap_or_default();
    let likeness = |definition: &Definition| {
        strsim::jaro_winkler(last_name, &definition.name.to_lowercase())
            + strsim::jaro_winkler(&wanted, &definition.full_name().to_lowercase()) / 4.0
    };
    let mut ranked: Vec<_> = all
        .iter()
        .map(|it| (likeness(it), it.full_name()))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.dedup();
    let closest = list(ranked.iter().take(8).map(|(_, name)| name), 8);
    format!("{missing} The closest names are {closest}.")
}

fn start_and_outline(
    path: &RelPath,
    file: &Lines,
    all: &[Definition],
    wanted: &Span,
    budget: usize,
) -> Excerpt {
    let room = budget.saturating_sub(NOTE_BYTES);
    let outline_bytes = outline(all, wanted, room / 2).len();
    let mut shown = start_that_fits(path, file, wanted, room - outline_bytes);
    if shown == *wanted {
        return Excerpt::of_spans(path, file, &[shown]);
    }
    // Stop before a function that would be cut, unless that loses most of what fits.
    for definition in all {
        let start = *definition.lines.start();
        let is_cut = definition.lines.contains(&(shown.end() + 1)) && start <= *shown.end();
        if definition.kind == Kind::Function
            && is_cut
            && start > shown.start().midpoint(*shown.end())
        {
            shown = *shown.start()..=start - 1;
        }
    }
    let rest = shown.end() + 1..=*wanted.end();
    let mut excerpt = Excerpt::of_spans(path, file, &[shown]);
    let rest_outline = outline(all, &rest, room.saturating_sub(excerpt.text.len()));
    excerpt.text += &format!(
        "Lines {} are left out. Read them by lines",
        span_text(&rest)
    );
    if rest_outline.is_empty() {
        excerpt.text += ".\n";
    } else {
        excerpt.text += &format!(" or by symbol:\n{rest_outline}");
    }
    excerpt
}

/// The definitions that start within `span`. If too many, values are dropped, then members.
fn outline(all: &[Definition], span: &Span, budget: usize) -> String {
    let mut listed: Vec<&Definition> = Vec::new();
    for definition in all {
        let is_local = definition
            .parent
            .is_some_and(|parent| all[parent].kind == Kind::Function);
        if span.contains(definition.signature.start()) && !is_local {
            listed.push(definition);
        }
    }
    let total = listed.len();
    let entry = |it: &Definition| {
        let indent = if it.parent.is_some() { " " } else { "" };
        format!("{indent}{} {}\n", it.signature.start(), it.name)
    };
    listed.sort_by_key(|definition| (definition.kind == Kind::Value, definition.parent.is_some()));
    let mut used = "and 1000000 more\n".len();
    let mut kept = Vec::new();
    for definition in listed {
        used += entry(definition).len();
        if used > budget {
            break;
        }
        kept.push(definition);
    }
    kept.sort_by_key(|definition| *definition.signature.start());
    let mut text: String = kept.iter().map(|definition| entry(definition)).collect();
    if !kept.is_empty() && kept.len() < total {
        text += &format!("and {} more\n", total - kept.len());
    }
    text
}

fn span_text(span: &Span) -> String {
    format!("{}-{}", span.start(), span.end())
}
