//! The few files that are looked at closely.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_syntax::{Definition, Lines, Outline, Span};
use rayon::prelude::*;

use super::pieces::{self, Piece};
use super::prose::Prose;
use super::words::{Word, code_names};
use crate::role::{Role, has_binary_name};

/// Larger files are data.
const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_TOTAL_BYTES: usize = 6 << 20;
/// Of a longer signature, the first line is enough to say where a piece is.
const WHOLE_SIGNATURE_BYTES: usize = 300;

pub struct Document<'a> {
    pub path: &'a RelPath,
    pub role: Role,
    pub lines: Lines<'static>,
    pub outline: Outline,
    pub prose: Prose,
    pub pieces: Vec<Piece>,
}

impl<'a> Document<'a> {
    fn new(path: &'a RelPath, text: String) -> Self {
        let role = Role::of_file(path, &text);
        let lines = Lines::new(text);
        let outline = Outline::of(path, &lines);
        let prose = Prose::of(&lines, &outline);
        let pieces = pieces::cut(&lines, &outline, &prose);
        Self {
            path,
            role,
            lines,
            outline,
            prose,
            pieces,
        }
    }

    pub fn definition_of(&self, piece: &Piece) -> Option<&Definition> {
        Some(&self.outline.definitions[piece.definition?])
    }

    /// Outside Rust, a source file has no tests, not even a function called `test_connection`.
    pub fn is_test_case(&self, definition: &Definition) -> bool {
        definition.is_test && (self.role == Role::Test || self.path.extension() == "rs")
    }

    /// The names that the code in these lines refers to, each once.
    pub fn names_used(&self, span: &Span) -> Vec<Word> {
        let code = span.clone().filter(|line| !self.prose.has(*line));
        let mut used = Vec::new();
        for name in code
            .flat_map(|line| code_names(self.lines.line(line)))
            .take(1000)
        {
            if !used.contains(&name) {
                used.push(name);
            }
        }
        used
    }

    /// As `in_full`, but without the middle of long comments.
    pub fn in_brief(&self, span: &Span) -> Vec<Span> {
        [self.prose.brief(span), self.signatures_around(span)].concat()
    }

    /// These lines, and the signatures that say what they are a part of.
    pub fn in_full(&self, span: &Span) -> Vec<Span> {
        [vec![span.clone()], self.signatures_around(span)].concat()
    }

    fn signatures_around(&self, span: &Span) -> Vec<Span> {
        let mut spans = Vec::new();
        for definition in self.outline.around(*span.start()) {
            let first = *definition.signature.start();
            if self.lines.bytes(&definition.signature) <= WHOLE_SIGNATURE_BYTES {
                spans.push(definition.signature.clone());
            } else {
                spans.push(first..=first);
            }
        }
        spans
    }
}

/// `None` for a file that is missing, binary or too large to be worth a look.
pub fn modest_text(project: &Project, path: &RelPath) -> Result<Option<String>> {
    if has_binary_name(path) || project.size(path)? > MAX_FILE_BYTES {
        return Ok(None);
    }
    project.text(path)
}

/// Adds the files that are not there yet. The first ones win if they are too much to parse.
pub fn load<'a>(
    documents: &mut Vec<Document<'a>>,
    project: &Project,
    paths: &[&'a RelPath],
) -> Result<()> {
    let mut bytes: usize = documents
        .iter()
        .map(|document| document.lines.text().len())
        .sum();
    let mut texts = Vec::new();
    for (index, &path) in paths.iter().enumerate() {
        if paths[..index].contains(&path) || documents.iter().any(|document| document.path == path)
        {
            continue;
        }
        if let Some(text) = modest_text(project, path)?
            && bytes + text.len() <= MAX_TOTAL_BYTES
        {
            bytes += text.len();
            texts.push((path, text));
        }
    }
    documents.par_extend(
        texts
            .into_par_iter()
            .with_max_len(1)
            .map(|(path, text)| Document::new(path, text)),
    );
    Ok(())
}
