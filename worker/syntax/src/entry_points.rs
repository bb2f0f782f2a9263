//! The code that runs only when a file is started as a program.

use std::ops::Range;

use agentloop_spec::RelPath;

use crate::nodes;
use crate::parse::{parse, walk};

/// The bytes of each `main` function, and of each block under a main guard.
pub fn entry_points(path: &RelPath, text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let Some(tree) = parse(path, text) else {
        return found;
    };
    walk(&tree, |node| {
        if let Some(declared) = nodes::declared(node, text)
            && matches!(&text[declared.name.byte_range()], "main" | "Main")
        {
            found.extend(declared.body.map(|body| body.byte_range()));
        }
        if let Some(condition) = node.child_by_field_name("condition")
            && is_main_guard(&text[condition.byte_range()])
            && let Some(guarded) = node.child_by_field_name("consequence")
        {
            found.push(guarded.byte_range());
        }
        true
    });
    found
}

fn is_main_guard(condition: &str) -> bool {
    let asks = ["__main__", "require.main", "import.meta."];
    asks.iter().any(|name| condition.contains(name))
        && !condition.contains('!')
        && !condition.starts_with("not ")
}
