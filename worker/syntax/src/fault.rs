//! Where a file stops making sense to its parser.

use agentloop_spec::RelPath;
use serde::de::IgnoredAny;
use tree_sitter::Node;

use crate::nodes;
use crate::parse::{parse, walk};

#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    /// From 1.
    pub line: usize,
    pub what: String,
    /// False if the parser may only be older than the language.
    pub is_certain: bool,
}

/// The first fault. `None` too if there is no parser for such a file.
fn fault(path: &RelPath, text: &str) -> Option<Fault> {
    match path.extension().to_ascii_lowercase().as_str() {
        "json" if may_have_comments(path) => json_fault(&without_json_extras(text)),
        "json" | "ipynb" => json_fault(text),
        "jsonc" => json_fault(&without_json_extras(text)),
        "toml" => toml_fault(text),
        _ => source_fault(path, text),
    }
}

/// A fault of `after` that `before` did not have. JSON that had comments may keep them.
pub fn new_fault(path: &RelPath, before: &str, after: &str) -> Option<Fault> {
    let found = fault(path, after)?;
    if fault(path, before).is_none() {
        return Some(found);
    }
    let had_comments = path.extension().eq_ignore_ascii_case("json")
        && json_fault(&without_json_extras(before)).is_none();
    json_fault(&without_json_extras(after)).filter(|_| had_comments)
}

fn may_have_comments(path: &RelPath) -> bool {
    let starts = [
        "tsconfig",
        "jsconfig",
        "appsettings",
        "devcontainer",
        ".eslintrc",
    ];
    starts
        .iter()
        .any(|start| path.file_name().starts_with(start))
        || path.folder().ends_with(".vscode")
}

fn json_fault(text: &str) -> Option<Fault> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    Some(Fault {
        line: error.line().max(1),
        what: error.to_string(),
        is_certain: true,
    })
}

/// With spaces for its comments and trailing commas.
fn without_json_extras(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut last_comma = None;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let comment_length = if rest.starts_with("//") {
            rest.find('\n').or(Some(rest.len()))
        } else if rest.starts_with("/*") {
            Some(rest.find("*/").map_or(rest.len(), |end| end + 2))
        } else {
            None
        };
        let length = match comment_length {
            Some(length) => length,
            None if first == '"' => string_length(rest),
            None => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        if comment_length.is_some() {
            plain.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            continue;
        }
        if let (']' | '}', Some(at)) = (first, last_comma) {
            plain.replace_range(at..=at, " ");
        }
        if !first.is_whitespace() {
            last_comma = (first == ',').then_some(plain.len());
        }
        plain += token;
    }
    plain
}

fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        if character == '"' && !is_escaped {
            return at + 1;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    text.len()
}

fn toml_fault(text: &str) -> Option<Fault> {
    let error = text.parse::<toml::Table>().err()?;
    let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    Some(Fault {
        line: text[..offset].matches('\n').count() + 1,
        what: error.message().into(),
        is_certain: true,
    })
}

fn source_fault(path: &RelPath, text: &str) -> Option<Fault> {
    let tree = parse(path, text)?;
    let is_python = tree.root_node().kind() == "module";
    let mut found = None;
    walk(&tree, |node| {
        if found.is_none() {
            found = error_at(node);
        }
        if found.is_none() && is_python {
            found = indentation_fault(node, text);
        }
        found.is_none() && (is_python || node.has_error())
    });
    found
}

fn error_at(node: Node) -> Option<Fault> {
    let what = if node.is_missing() {
        format!("`{}` is missing", node.kind())
    } else if node.is_error() {
        format!(
            "the code from there to line {} cannot be read",
            node.end_position().row + 1
        )
    } else {
        return None;
    };
    Some(Fault {
        line: node.start_position().row + 1,
        what,
        is_certain: false,
    })
}

/// Python's grammar accepts an empty block, and statements that do not line up.
fn indentation_fault(block: Node, text: &str) -> Option<Fault> {
    if !matches!(block.kind(), "module" | "block") || block.has_error() {
        return None;
    }
    let fault_at = |node: Node, what: &str| Fault {
        line: node.start_position().row + 1,
        what: what.into(),
        is_certain: false,
    };
    let mut expected = (block.kind() == "module").then_some("");
    let mut is_empty = block.kind() == "block";
    for statement in block.named_children(&mut block.walk()) {
        if nodes::is_comment(statement.kind()) || statement.is_extra() {
            continue;
        }
        is_empty = false;
        let start = statement.start_byte();
        let indentation = &text[start - statement.start_position().column..start];
        let starts_line = indentation.bytes().all(|byte| b" \t".contains(&byte));
        if starts_line && *expected.get_or_insert(indentation) != indentation {
            return Some(fault_at(
                statement,
                "its indentation does not fit its block",
            ));
        }
    }
    is_empty.then(|| fault_at(block, "an indented block must follow"))
}
