//! A file's tree without its comments and formatting, so that two versions can be compared.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use tree_sitter::{Node, Tree};

use crate::definition::Kind;
use crate::nodes;

/// Anything deeper is one token, so that a shape can be walked by recursion.
const MAX_DEPTH: usize = 100;

/// A definition with the attributes or decorators before it, as Python's grammar has them.
pub const DECORATED: &str = "decorated_definition";
/// What lies between two commas in the arguments of a Rust macro.
const MACRO_ARGUMENT: &str = "macro_argument";

/// What a shape defines.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub kind: Kind,
    pub name: &'a str,
}

pub struct Shape<'a> {
    pub kind: &'a str,
    /// Its role in its parent, such as `body`. It is empty if the grammar gives none.
    pub field: &'a str,
    pub text: &'a str,
    pub bytes: Range<usize>,
    /// From 1.
    pub line: usize,
    /// A keyword, an operator or a bracket.
    pub is_mark: bool,
    pub defines: Option<Named<'a>>,
    pub children: Vec<Shape<'a>>,
    /// The same for code that differs only in comments and formatting.
    pub digest: u64,
}

impl<'a> Shape<'a> {
    pub fn of(tree: &'a Tree, source: &'a str) -> Self {
        build(tree.root_node(), source, 0)
    }

    pub fn child(&self, field: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.field == field)
    }

    /// Its children, without keywords and brackets.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| !child.is_mark)
    }

    /// Without its decorators, or `export`.
    pub fn bare(&self) -> &Self {
        match self.parts().next_back() {
            Some(last) if matches!(self.kind, DECORATED | "export_statement") => last.bare(),
            _ => self,
        }
    }

    pub fn decorators(&self) -> impl Iterator<Item = &Self> {
        self.parts().filter(|part| is_decorator(part.kind))
    }

    /// Whether this, or anything inside it, is wanted.
    pub fn holds(&self, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        is_wanted(self) || self.children.iter().any(|child| child.holds(is_wanted))
    }
}

pub fn is_decorator(kind: &str) -> bool {
    matches!(kind, "attribute_item" | "decorator" | "attribute_list")
}

/// The runs of letters, digits and underscores.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

fn build<'a>(node: Node<'a>, source: &'a str, depth: usize) -> Shape<'a> {
    let kind = node.kind();
    let is_token = node.child_count() == 0 || nodes::is_string(kind) || depth >= MAX_DEPTH;
    let mut children = Vec::new();
    if !is_token {
        children = build_children(node, source, depth);
    }
    let is_only_wrapping = matches!(kind, "parenthesized_expression" | "expression_statement");
    if is_only_wrapping && children.iter().filter(|child| !child.is_mark).count() == 1 {
        children.retain(|child| !child.is_mark);
        let mut inner = children.remove(0);
        inner.bytes = node.byte_range();
        return inner;
    }
    let text = &source[node.byte_range()];
    let defines = nodes::declared(node, source).map(|declared| Named {
        kind: declared.kind,
        name: source[declared.name.byte_range()].trim_matches(['"', '\'', '`']),
    });
    Shape {
        kind,
        field: "",
        text,
        bytes: node.byte_range(),
        line: node.start_position().row + 1,
        is_mark: !node.is_named(),
        defines,
        digest: if is_token {
            token_digest(kind, text)
        } else {
            digest(kind, &children)
        },
        children,
    }
}

fn build_children<'a>(node: Node<'a>, source: &'a str, depth: usize) -> Vec<Shape<'a>> {
    let is_macro = node.kind() == "token_tree";
    let mut children = Vec::new();
    let mut cursor = node.walk();
    let mut has_more = cursor.goto_first_child();
    while has_more {
        let child = cursor.node();
        let is_separator = matches!(child.kind(), "," | ";" | "\n" | "line_continuation");
        if !is_remark(child, source) && (is_macro || !is_separator) {
            let mut shape = build(child, source, depth + 1);
            shape.field = cursor.field_name().unwrap_or_default();
            // Go has a list between a block and its statements.
            if shape.kind == "statement_list" {
                children.append(&mut shape.children);
            } else {
                children.push(shape);
            }
        }
        has_more = cursor.goto_next_sibling();
    }
    match node.kind() {
        "token_tree" => split_at_commas(children, source),
        DECORATED => children,
        _ => attach_decorators(children, source),
    }
}

/// A comment, docstring or lint setting that changes nothing about how tests run.
fn is_remark(node: Node, source: &str) -> bool {
    let text = &source[node.byte_range()];
    if matches!(node.kind(), "attribute_item" | "inner_attribute_item") {
        return words(text).next() == Some("allow");
    }
    if !nodes::is_prose(node) {
        return false;
    }
    if !nodes::is_comment(node.kind()) {
        return !text.contains(">>>");
    }
    let said = text.trim_start_matches(['/', '*', '#', ' ', '\r', '\n']);
    let directives = ["go:build", "+build", "go:embed", "@ts-nocheck"];
    !directives.iter().any(|start| said.starts_with(start)) && !is_go_output(node, source)
}

/// An example in Go ends with the output that it must print, in comments.
fn is_go_output(comment: Node, source: &str) -> bool {
    let lines_so_far = source[..comment.end_byte()].lines().rev().take(200);
    lines_so_far
        .map_while(|line| line.trim_start().strip_prefix("//"))
        .map(str::trim_start)
        .any(|said| said.starts_with("Output:") || said.starts_with("Unordered output:"))
}

fn attach_decorators<'a>(children: Vec<Shape<'a>>, source: &'a str) -> Vec<Shape<'a>> {
    let mut attached = Vec::new();
    let mut waiting = Vec::new();
    for child in children {
        if matches!(child.kind, "attribute_item" | "decorator") {
            waiting.push(child);
        } else if waiting.is_empty() || child.is_mark {
            attached.append(&mut waiting);
            attached.push(child);
        } else {
            waiting.push(child);
            attached.extend(group(DECORATED, std::mem::take(&mut waiting), source));
        }
    }
    attached.append(&mut waiting);
    attached
}

/// The first and last tokens are the brackets.
fn split_at_commas<'a>(mut tokens: Vec<Shape<'a>>, source: &'a str) -> Vec<Shape<'a>> {
    let closing = tokens.pop();
    let mut tokens = tokens.into_iter();
    let mut children = Vec::from_iter(tokens.next());
    let mut argument = Vec::new();
    for token in tokens {
        if token.kind == "," {
            children.extend(group(MACRO_ARGUMENT, std::mem::take(&mut argument), source));
        } else {
            argument.push(token);
        }
    }
    children.extend(group(MACRO_ARGUMENT, argument, source));
    children.extend(closing);
    children
}

fn group<'a>(kind: &'static str, children: Vec<Shape<'a>>, source: &'a str) -> Option<Shape<'a>> {
    let first = children.first()?;
    let bytes = first.bytes.start..children.last()?.bytes.end;
    Some(Shape {
        kind,
        field: "",
        text: &source[bytes.clone()],
        bytes,
        line: first.line,
        is_mark: false,
        defines: None,
        digest: digest(kind, &children),
        children,
    })
}

fn digest(kind: &str, children: &[Shape]) -> u64 {
    let mut hasher = DefaultHasher::new();
    kind.hash(&mut hasher);
    for child in children {
        child.digest.hash(&mut hasher);
    }
    hasher.finish()
}

fn token_digest(kind: &str, text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    kind.hash(&mut hasher);
    // Formatters choose between Python's and JavaScript's two kinds of quotes.
    if kind == "string"
        && let Some(opening) = text.find(['"', '\''])
        && let Some(content) = text.get(opening + 1..text.len() - 1)
    {
        text[..opening].hash(&mut hasher);
        let unescaped = content.replace("\\\"", "\"").replace("\\'", "'");
        unescaped.hash(&mut hasher);
    } else {
        text.hash(&mut hasher);
    }
    hasher.finish()
}
