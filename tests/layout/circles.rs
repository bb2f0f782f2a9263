//! Finds the circles among imports.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use crate::imports::Imports;

/// For every import that lies on a circle, the shortest such circle. Each comes once, and starts
/// at the file that sorts first.
pub fn find(imports: &Imports) -> BTreeSet<Vec<&PathBuf>> {
    let mut circles = BTreeSet::new();
    for (file, named_files) in imports {
        for named in named_files {
            let Some(mut circle) = shortest_way(imports, named, file) else {
                continue;
            };
            let first = (0..circle.len()).min_by_key(|at| circle[*at]).unwrap();
            circle.rotate_left(first);
            circles.insert(circle);
        }
    }
    circles
}

/// With both of its ends.
fn shortest_way<'a>(
    imports: &'a Imports,
    from: &'a PathBuf,
    to: &PathBuf,
) -> Option<Vec<&'a PathBuf>> {
    let mut seen = BTreeSet::from([from]);
    let mut ways = VecDeque::from([vec![from]]);
    while let Some(way) = ways.pop_front() {
        let end = way[way.len() - 1];
        if end == to {
            return Some(way);
        }
        for next in &imports[end] {
            if seen.insert(next) {
                let mut longer = way.clone();
                longer.push(next);
                ways.push_back(longer);
            }
        }
    }
    None
}
