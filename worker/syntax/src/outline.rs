//! Walking a file's tree for its definitions and imports.

use std::sync::LazyLock;

use agentloop_spec::RelPath;
use agentloop_text::one_line;
use regex::Regex;
use tree_sitter::Node;

use crate::definition::{Definition, Kind};
use crate::lines::{Lines, Span};
use crate::nodes::{self, Declared};
use crate::parse::parse;

/// Such as `#[tokio::test]` and `[Fact]`.
static TEST_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m-u)^\s*(#\[(\w+::)*(rs)?test|\[(Fact|Theory|Test|TestCase|TestMethod))\b";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A file's definitions in the order of the text, outer ones first. There are none if the language
/// is not Python, JavaScript, TypeScript, Rust, Go or C#, or if the file is too costly to parse.
pub fn definitions(path: &RelPath, text: &str) -> Vec<Definition> {
    Outline::of(path, &Lines::new(text)).definitions
}

#[derive(Clone, Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// Those outside any function or type.
    pub imports: Vec<Span>,
    /// Comments and docstrings that have their lines to themselves.
    pub prose: Vec<Span>,
}

/// A node that is still to be looked at.
struct Visit<'a> {
    node: Node<'a>,
    /// Where the comments and decorators above it start.
    first_line: usize,
    parent: Option<usize>,
}

impl Outline {
    pub fn of(path: &RelPath, lines: &Lines) -> Self {
        let mut outline = Self::default();
        let Some(tree) = parse(path, lines.text()) else {
            return outline;
        };
        // Not recursion, because a file can nest deeper than the stack allows.
        let mut pending = vec![Visit {
            node: tree.root_node(),
            first_line: 1,
            parent: None,
        }];
        while let Some(mut visit) = pending.pop() {
            if visit.parent.is_none() && nodes::is_import(visit.node, lines.text()) {
                outline
                    .imports
                    .push(first_line(visit.node)..=last_line(visit.node));
                continue;
            }
            if nodes::is_prose(visit.node) {
                outline
                    .prose
                    .push(first_line(visit.node)..=last_line(visit.node));
                continue;
            }
            if let Some(declared) = nodes::declared(visit.node, lines.text())
                && !outline.is_local_variable(&visit, &declared)
            {
                outline.add(&visit, &declared, lines);
                visit.parent = Some(outline.definitions.len() - 1);
            }
            let children_from = pending.len();
            push_children(&visit, lines, &mut pending);
            pending[children_from..].reverse();
        }
        outline
    }

    /// The definitions that hold the line, innermost first.
    pub fn around(&self, line: usize) -> impl Iterator<Item = &Definition> {
        self.definitions
            .iter()
            .rev()
            .filter(move |definition| definition.lines.contains(&line))
    }

    fn is_local_variable(&self, visit: &Visit, declared: &Declared) -> bool {
        let Some(parent) = visit.parent else {
            return false;
        };
        let parent_kind = self.definitions[parent].kind;
        declared.kind == Kind::Value && matches!(parent_kind, Kind::Function | Kind::Value)
    }

    fn add(&mut self, visit: &Visit, declared: &Declared, lines: &Lines) {
        let text = lines.text();
        let written_name = text[declared.name.byte_range()].trim_matches(['"', '\'', '`']);
        let name = one_line(written_name, 200);
        let owner = match nodes::receiver(visit.node) {
            Some(receiver) => Some(text[receiver.byte_range()].to_owned()),
            None => visit
                .parent
                .map(|parent| self.definitions[parent].name.clone()),
        };
        let name_line = first_line(declared.name);
        let signature_end = match declared.body {
            // Python's body starts with its first statement, after the signature's last line.
            Some(body) if !text[body.byte_range()].starts_with('{') => first_line(body) - 1,
            Some(body) => first_line(body),
            None => name_line,
        };
        let preamble = lines.slice(&(visit.first_line..=name_line));
        let is_marked = name.starts_with("test")
            || name.starts_with("Test")
            || visit.node.kind() == "call_expression"
            || TEST_ATTRIBUTE.is_match(&preamble[..preamble.floor_char_boundary(2000)]);
        self.definitions.push(Definition {
            name,
            owner,
            kind: declared.kind,
            lines: visit.first_line..=last_line(visit.node).max(name_line),
            signature: name_line..=signature_end.max(name_line),
            parent: visit.parent,
            is_test: declared.kind == Kind::Function && is_marked,
        });
    }
}

fn push_children<'a>(visit: &Visit<'a>, lines: &Lines, pending: &mut Vec<Visit<'a>>) {
    // The comments and decorators since the last other node.
    let mut preamble: Option<Span> = None;
    if nodes::is_wrapper(visit.node) && !lines.text()[visit.node.byte_range()].starts_with('{') {
        preamble = Some(visit.first_line..=first_line(visit.node) - 1);
    }
    for node in visit.node.named_children(&mut visit.node.walk()) {
        let mut start = first_line(node);
        if let Some(above) = preamble.take()
            && above.end() + 1 >= start
        {
            start = *above.start();
        }
        if !nodes::is_preamble(node) {
            if node.named_child_count() > 0 {
                pending.push(Visit {
                    node,
                    first_line: start,
                    parent: visit.parent,
                });
            }
        } else if starts_its_line(node, lines) {
            preamble = Some(start..=last_line(node));
            if nodes::is_prose(node) {
                pending.push(Visit {
                    node,
                    first_line: start,
                    parent: visit.parent,
                });
            }
        }
    }
}

/// A comment after code is about that code, not about what follows.
fn starts_its_line(node: Node, lines: &Lines) -> bool {
    let line = lines.line(first_line(node));
    line.len() - line.trim_start().len() >= node.start_position().column
}

fn first_line(node: Node) -> usize {
    node.start_position().row + 1
}

fn last_line(node: Node) -> usize {
    let end = node.end_position();
    // A node that takes its line end with it ends at the start of the next line.
    if end.column == 0 {
        end.row.max(first_line(node))
    } else {
        end.row + 1
    }
}
