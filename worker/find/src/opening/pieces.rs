//! Cutting a file into the pieces that are ranked and shown: whole definitions, if short.

use agentloop_syntax::{Definition, Kind, Lines, Outline, Span};

use super::prose::Prose;

/// A longer function is cut into parts.
const WHOLE_FUNCTION_BYTES: usize = 2600;
const PART_BYTES: usize = 900;
/// A type or group above this size is cut into its members.
const WHOLE_TYPE_BYTES: usize = 1000;
/// Smaller values stay with the lines around them.
const OWN_VALUE_BYTES: usize = 200;

pub struct Piece {
    pub lines: Span,
    /// The index of the definition that it is, or is a part of.
    pub definition: Option<usize>,
}

/// No two overlap. The imports are in none.
pub fn cut(lines: &Lines, outline: &Outline, prose: &Prose) -> Vec<Piece> {
    // For each line, the innermost definition that is a piece of its own.
    let mut homes: Vec<Option<usize>> = vec![None; lines.count() + 2];
    let mut is_opened = Vec::new();
    for (index, definition) in outline.definitions.iter().enumerate() {
        let bytes = prose.brief_bytes(&lines.clamp(&definition.lines));
        let is_reached = definition.parent.is_none_or(|parent| is_opened[parent]);
        if is_reached && (definition.kind != Kind::Value || bytes > OWN_VALUE_BYTES) {
            homes[lines.clamp(&definition.lines)].fill(Some(index));
        }
        let limit = match definition.kind {
            Kind::Function | Kind::Value => WHOLE_FUNCTION_BYTES,
            Kind::Type => WHOLE_TYPE_BYTES,
            Kind::Group => 0,
        };
        is_opened.push(is_reached && bytes > limit);
    }
    let mut is_import = vec![false; lines.count() + 2];
    for import in &outline.imports {
        is_import[lines.clamp(import)].fill(true);
    }

    let splitter = Splitter::new(lines, &outline.definitions, prose);
    let mut pieces = Vec::new();
    let mut start = 1;
    for end in lines.all() {
        let goes_on = homes[end + 1] == homes[end] && is_import[end + 1] == is_import[end];
        if goes_on && end < lines.count() {
            continue;
        }
        let definition = homes[end];
        let is_whole = definition.is_some_and(|index| !is_opened[index]);
        if !is_import[end] {
            let limit = if is_whole {
                WHOLE_FUNCTION_BYTES
            } else {
                PART_BYTES
            };
            for lines in splitter.split(start..=end, limit) {
                pieces.push(Piece { lines, definition });
            }
        }
        start = end + 1;
    }
    pieces
}

/// Cuts long runs of lines between statements, which it knows by their indentation.
pub struct Splitter<'a> {
    lines: &'a Lines<'a>,
    prose: &'a Prose,
    continues_signature: Vec<bool>,
}

impl<'a> Splitter<'a> {
    pub fn new(lines: &'a Lines<'a>, definitions: &[Definition], prose: &'a Prose) -> Self {
        let mut continues_signature = vec![false; lines.count() + 2];
        for definition in definitions {
            for line in lines.clamp(&definition.signature).skip(1) {
                continues_signature[line] = true;
            }
        }
        Self {
            lines,
            prose,
            continues_signature,
        }
    }

    /// In order, and without blank lines at their ends.
    pub fn split(&self, span: Span, max_bytes: usize) -> Vec<Span> {
        let mut parts = Vec::new();
        let mut pending = vec![span];
        while let Some(span) = pending.pop() {
            let span = self.lines.trim(&span);
            if self.prose.brief_bytes(&span) > max_bytes
                && let Some(cut) = self.best_cut(&span)
            {
                pending.push(cut..=*span.end());
                pending.push(*span.start()..=cut - 1);
            } else if !span.is_empty() {
                parts.push(span);
            }
        }
        parts
    }

    /// The line that starts the second part: the least indented, after a blank, near the middle.
    fn best_cut(&self, span: &Span) -> Option<usize> {
        // Cuts at the very ends would make the work quadratic.
        let margin = (span.end() - span.start()) / 8;
        let middle = span.start().midpoint(*span.end());
        let may_start =
            |number: &usize| !self.continues_signature[*number] && !self.lines.is_blank(*number);
        let cost = |number: &usize| {
            let line = self.lines.line(*number);
            let code = line.trim_start();
            let closes = code.starts_with([')', ']', '}']);
            let parts_a_comment = self.prose.has(number - 1) && self.prose.has(*number);
            let follows_code = !self.lines.is_blank(number - 1);
            (
                parts_a_comment,
                closes,
                line.len() - code.len(),
                follows_code,
                number.abs_diff(middle),
            )
        };
        (span.start() + 1 + margin..=span.end() - margin)
            .filter(may_start)
            .min_by_key(cost)
    }
}
