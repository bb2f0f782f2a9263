//! The parts of a file that are not code.

use std::ops::Range;

use agentloop_spec::RelPath;

use crate::nodes;
use crate::parse::{parse, walk};

/// The bytes of each string literal, with its quotes and whatever it interpolates. There are none
/// if the language is unknown.
pub fn strings(path: &RelPath, text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let Some(tree) = parse(path, text) else {
        return found;
    };
    walk(&tree, |node| {
        let is_string = node.is_named()
            && (nodes::is_string(node.kind()) || node.kind() == "interpolated_string_expression");
        if is_string {
            found.push(node.byte_range());
        }
        !is_string
    });
    found
}
