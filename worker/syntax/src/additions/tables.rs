//! Lists of cases, which may gain rows. Any other list may be an expectation, and may not.

use std::collections::HashSet;

use super::alteration::Alteration;
use super::names::bound_by;
use crate::shape::{Shape, is_decorator, words};

/// Attributes and decorators that are one case each.
const CASE_MARKS: [&str; 6] = [
    "case",
    "test_case",
    "example",
    "InlineData",
    "TestCase",
    "DataRow",
];

pub fn is_list(shape: &Shape) -> bool {
    matches!(
        shape.kind,
        "list"
            | "tuple"
            | "set"
            | "dictionary"
            | "array"
            | "object"
            | "array_expression"
            | "token_tree"
            | "literal_value"
            | "initializer_expression"
            | "collection_expression"
    )
}

/// The child in which a table is written, if this runs through one or names one for `block` to.
pub fn table_in<'s, 'a>(shape: &'s Shape<'a>, block: &Shape) -> Option<&'s Shape<'a>> {
    if let Some(cases) = run_through_by(shape) {
        return Some(cases);
    }
    let value = shape.child("value").or(shape.child("right"))?;
    let [name] = bound_by(shape)[..] else {
        return None;
    };
    let as_cases = count_as_cases(block, name);
    // Its one other mention is this one.
    (as_cases > 0 && as_cases + 1 == count(block, name)).then_some(value)
}

fn run_through_by<'s, 'a>(shape: &'s Shape<'a>) -> Option<&'s Shape<'a>> {
    let cases = match shape.kind {
        "for_statement" | "for_in_statement" | "foreach_statement" | "range_clause" => {
            shape.child("right")
        }
        "for_expression" => shape.child("value"),
        "member_expression" if shape.child("property")?.text == "forEach" => shape.child("object"),
        "call" | "call_expression" => {
            let function = words(shape.child("function")?.text).next_back()?;
            let takes_cases = matches!(function, "parametrize" | "fixture" | "each" | "for");
            shape.child("arguments").filter(|_| takes_cases)
        }
        _ => None,
    };
    // What is zipped with a result is an expectation.
    cases.filter(|cases| !cases.text.starts_with("zip("))
}

fn count(shape: &Shape, name: &str) -> usize {
    let inside = shape.children.iter().map(|child| count(child, name));
    usize::from(shape.children.is_empty() && shape.text == name) + inside.sum::<usize>()
}

fn count_as_cases(shape: &Shape, name: &str) -> usize {
    // A table may be poured into another, or looked up by the key that a loop has from it.
    let cases = match shape.kind {
        "spread_element" => shape.parts().next(),
        "subscript_expression" if shape.child("index").is_some_and(|it| it.kind != "number") => {
            shape.child("object")
        }
        _ => run_through_by(shape),
    };
    let count_in = |child: &Shape| match cases {
        Some(cases) if std::ptr::eq(cases, child) => count(child, name),
        _ => count_as_cases(child, name),
    };
    shape.children.iter().map(count_in).sum()
}

/// The old rows must all be there, in their order, and no new one may take an old one's key.
pub fn compare_rows(old: &Shape, new: &Shape) -> Result<(), Alteration> {
    let key = |row: &Shape| row.child("key").map(|key| key.digest);
    let keys: HashSet<u64> = old.parts().filter_map(key).collect();
    let mut awaited = old.parts().peekable();
    for row in new.parts() {
        let is_new = awaited.next_if(|old| old.digest == row.digest).is_none();
        if is_new && key(row).is_some_and(|key| keys.contains(&key)) {
            return Err(Alteration::of("replaces a case with", row));
        }
    }
    match awaited.next() {
        Some(gone) => Err(Alteration::of("removes or changes the case", gone)),
        None => Ok(()),
    }
}

/// The children of `new`, less the attributes that give one more case to a test that has such.
pub fn without_new_cases<'s, 'a>(old: &Shape, new: &'s Shape<'a>) -> Vec<&'s Shape<'a>> {
    let is_case = |mark: &Shape| {
        is_decorator(mark.kind)
            && words(mark.text)
                .next()
                .is_some_and(|w| CASE_MARKS.contains(&w))
    };
    let cases = old.children.iter().filter(|child| is_case(child));
    let known: HashSet<u64> = cases.map(|case| case.digest).collect();
    let is_new_case =
        |child: &Shape| !known.is_empty() && is_case(child) && !known.contains(&child.digest);
    let children = new.children.iter();
    children.filter(|child| !is_new_case(child)).collect()
}
