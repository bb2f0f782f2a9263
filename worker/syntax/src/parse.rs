//! Running the right grammar over a file, within limits.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use agentloop_spec::RelPath;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// A tree takes some tens of times the memory of its text.
const MAX_BYTES: usize = 1_500_000;
/// Recovering from errors can take far longer than parsing.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// `None` if the language is unknown, or the file is too costly.
pub fn parse(path: &RelPath, text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language(path)?).ok()?;
    let deadline = Instant::now() + TIME_LIMIT;
    let mut keep_time = |_: &ParseState| {
        if Instant::now() < deadline {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut keep_time);
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

/// Visits the nodes in the order of the text. `enter` says whether to go on into a node's children.
pub fn walk<'a>(tree: &'a Tree, mut enter: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = tree.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

fn language(path: &RelPath) -> Option<Language> {
    let grammar = match path.extension().to_ascii_lowercase().as_str() {
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        // TSX extends JavaScript with JSX, so one grammar serves both.
        "tsx" | "js" | "jsx" | "mjs" | "cjs" => tree_sitter_typescript::LANGUAGE_TSX,
        "rs" => tree_sitter_rust::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "cs" => tree_sitter_c_sharp::LANGUAGE,
        _ => return None,
    };
    Some(grammar.into())
}
