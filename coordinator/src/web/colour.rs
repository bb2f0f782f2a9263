//! Syntax colour for the lines of a change. The result is text in pieces, which templates escape.

use std::ops::Range;
use std::sync::LazyLock;

use agentloop_files::snapshot::{ChangedFile, ChangedLine};
use agentloop_text as text;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

/// A longer line is data or minified, and would be slow.
const MAX_COLOURED_BYTES: usize = 400;
/// How far above a hunk a place to start reading is looked for.
const LINES_OF_LEAD_IN: usize = 40;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
/// The style sheet's class for each kind of scope.
static CLASSES: LazyLock<[(Scope, &str); 8]> = LazyLock::new(|| {
    [
        ("comment", "comment"),
        ("string", "string"),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("constant", "constant"),
        ("entity", "name"),
        ("support", "name"),
        ("markup.heading", "name"),
    ]
    .map(|(scope, class)| (Scope::new(scope).expect("these are scopes"), class))
});

pub struct ColouredLine {
    pub old_number: Option<u32>,
    pub new_number: Option<u32>,
    pub starts_hunk: bool,
    pub pieces: Vec<Piece>,
    /// How many characters at its end are not here.
    pub left_out: usize,
}

pub struct Piece {
    /// Empty for plain text.
    pub class: &'static str,
    pub text: String,
}

impl ColouredLine {
    pub fn class(&self) -> &'static str {
        match (self.old_number, self.new_number) {
            (None, _) => "add",
            (_, None) => "del",
            _ => "same",
        }
    }

    /// A removed line has its old number.
    pub fn number(&self) -> u32 {
        self.new_number.or(self.old_number).unwrap_or_default()
    }
}

/// `wanted` are places in `file.lines`.
pub fn colour(file: &ChangedFile, wanted: Range<usize>, line_bytes: usize) -> Vec<ColouredLine> {
    let name = file.summary.path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit('.').next().unwrap_or_default();
    let syntax = SYNTAXES
        .find_syntax_by_extension(name)
        .or_else(|| SYNTAXES.find_syntax_by_extension(extension))
        .unwrap_or_else(|| SYNTAXES.find_syntax_plain_text());
    let all_lines: Vec<&str> = file.text.lines().collect();

    let mut coloured = Vec::new();
    for hunk in file.lines[wanted].chunk_by(|_, next| !next.starts_hunk) {
        let first_number = hunk.iter().find_map(|line| line.new_number).unwrap_or(1);
        let above = all_lines.get(..first_number as usize - 1);
        let mut reader = Reader::below(syntax, above.unwrap_or_default());
        // Removed lines go on from the same place as those that replace them.
        let mut reader_of_removed = None;
        for line in hunk {
            let reader = if line.new_number.is_none() {
                reader_of_removed.get_or_insert_with(|| reader.clone())
            } else {
                reader_of_removed = None;
                &mut reader
            };
            coloured.push(reader.colour(line, line_bytes));
        }
    }
    coloured
}

#[derive(Clone)]
struct Reader {
    state: ParseState,
    scopes: ScopeStack,
}

impl Reader {
    /// A hunk may start inside a comment or a string, and reading all that is above it would be
    /// slow. So this starts at the nearby line that is indented least, which seldom is inside one.
    fn below(syntax: &SyntaxReference, above: &[&str]) -> Self {
        let mut reader = Self {
            state: ParseState::new(syntax),
            scopes: ScopeStack::new(),
        };
        let near = &above[above.len().saturating_sub(LINES_OF_LEAD_IN)..];
        let is_top = near.len() == above.len();
        let indent = |place: &usize| near[*place].find(|it: char| !it.is_whitespace());
        let least = (0..near.len()).min_by_key(|place| indent(place).unwrap_or(usize::MAX));
        let start = if is_top { 0 } else { least.unwrap_or_default() };
        for line in &near[start..] {
            reader.pieces(line);
        }
        reader
    }

    fn colour(&mut self, line: &ChangedLine, line_bytes: usize) -> ColouredLine {
        let cut = line.text.floor_char_boundary(line_bytes);
        let (shown, rest) = line.text.split_at(cut);
        let plain = || Piece {
            class: "",
            text: text::printable(shown),
        };
        ColouredLine {
            old_number: line.old_number,
            new_number: line.new_number,
            starts_hunk: line.starts_hunk,
            pieces: self.pieces(shown).unwrap_or_else(|| vec![plain()]),
            left_out: rest.chars().count(),
        }
    }

    /// `None` if the line gets no colour.
    fn pieces(&mut self, line: &str) -> Option<Vec<Piece>> {
        if line.len() > MAX_COLOURED_BYTES {
            return None;
        }
        let line = format!("{line}\n");
        let steps = self.state.parse_line(&line, &SYNTAXES).ok()?;
        let mut pieces: Vec<Piece> = Vec::new();
        for (region, step) in ScopeRegionIterator::new(&steps, &line) {
            self.scopes.apply(step).ok()?;
            let text = text::printable(region.trim_end_matches('\n'));
            let class = self.class();
            match pieces.last_mut() {
                _ if text.is_empty() => {}
                Some(last) if last.class == class => last.text += &text,
                _ => pieces.push(Piece { class, text }),
            }
        }
        Some(pieces)
    }

    /// That of the innermost scope which has one.
    fn class(&self) -> &'static str {
        for scope in self.scopes.as_slice().iter().rev() {
            if let Some((_, class)) = CLASSES.iter().find(|(kind, _)| kind.is_prefix_of(*scope)) {
                return class;
            }
        }
        ""
    }
}

#[cfg(test)]
mod tests {
    use agentloop_proto::v1::FileChange;
    use proptest::prelude::*;

    use super::*;

    /// The lines from `first` on are new.
    fn coloured(path: &str, text: &str, first: u32) -> Vec<ColouredLine> {
        let numbered = (1..).zip(text.lines()).skip(first as usize - 1);
        let lines = Vec::from_iter(numbered.map(|(number, line)| ChangedLine {
            old_number: None,
            new_number: Some(number),
            text: line.into(),
            starts_hunk: number == first,
        }));
        let file = ChangedFile {
            summary: FileChange {
                path: path.into(),
                ..FileChange::default()
            },
            remarks: Vec::new(),
            text: text.into(),
            lines,
        };
        colour(&file, 0..file.lines.len(), 1000)
    }

    #[test]
    fn a_hunk_that_starts_in_a_docstring_has_code_after_it() {
        let text =
            "x = 1\n".repeat(60) + "def f():\n    \"\"\"One.\n    Two.\n    \"\"\"\n    return 1\n";
        let lines = coloured("a.py", &text, 63);
        assert_eq!(lines[0].pieces[0].class, "comment");
        let keyword = lines[2].pieces.iter().find(|it| it.class == "keyword");
        assert_eq!(keyword.unwrap().text, "return");
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn colour_changes_no_text(
            text in "([ -~ก-ฮ\u{1b}\u{202e}]{0,30}\n){1,5}",
            path in "a\\.(py|rs|json|ps1|unknown)",
        ) {
            for (line, original) in coloured(&path, &text, 1).iter().zip(text.lines()) {
                let joined: String = line.pieces.iter().map(|piece| &*piece.text).collect();
                prop_assert_eq!(joined, text::printable(original));
            }
        }
    }
}
