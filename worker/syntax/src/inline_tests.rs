//! Test code inside a source file.

use std::collections::{HashMap, VecDeque};

use agentloop_spec::RelPath;

use crate::definition::Kind;
use crate::parse::parse;
use crate::shape::{Shape, words};

/// Whether an item of a file or module exists only for testing.
pub fn is_test_code(item: &Shape) -> bool {
    if item.decorators().any(marks_test_code) {
        return true;
    }
    let bare = item.bare();
    let name = bare.defines.map_or("", |named| named.name);
    match bare.kind {
        // A program may well have a `test_connection` of its own, or a task named `tests`.
        "function_definition" => {
            let is_for_testing = |mark: &Shape| mark.text.contains("test");
            let is_task = item.decorators().count() > 0 && !item.decorators().any(is_for_testing);
            name.starts_with("test") && asserts(bare) && !is_task
        }
        "class_definition" => {
            let parents = bare.child("superclasses").map_or("", |list| list.text);
            (name.starts_with("Test") || parents.contains("TestCase")) && asserts(bare)
        }
        "call_expression" => bare.defines.is_some(),
        "if_statement" => bare
            .child("condition")
            .is_some_and(|condition| condition.text == "import.meta.vitest"),
        _ => false,
    }
}

fn asserts(code: &Shape) -> bool {
    code.holds(&|shape| shape.children.is_empty() && shape.text.starts_with("assert"))
}

/// `#[test]`, `#[tokio::test]` and the like, or a `cfg` that needs `test`.
fn marks_test_code(attribute: &Shape) -> bool {
    if attribute.kind != "attribute_item" {
        return false;
    }
    let path = attribute.text.split(['(', '=']).next().unwrap_or_default();
    match words(path).next_back() {
        Some("cfg") => {
            let condition: String = attribute.text.split_whitespace().collect();
            let outside_strings = condition.split('"').step_by(2);
            outside_strings.flat_map(words).any(|word| word == "test")
                && !condition.contains("not(test)")
                && !condition.starts_with("#[cfg(any(")
        }
        Some("test" | "rstest" | "test_case" | "quickcheck" | "proptest") => true,
        _ => false,
    }
}

/// The body of a module or namespace that is written out in the file.
pub fn module_body<'s, 'a>(item: &'s Shape<'a>) -> Option<&'s Shape<'a>> {
    let bare = item.bare();
    bare.defines.filter(|named| named.kind == Kind::Group)?;
    bare.child("body")
}

/// What an item is known by in another version of its file.
pub fn identity<'a>(item: &Shape<'a>) -> (&'a str, &'a str) {
    let bare = item.bare();
    (bare.kind, bare.defines.map_or("", |named| named.name))
}

/// `before`, with only the changes that `after` makes to its test code.
pub fn only_test_changes(path: &RelPath, before: &str, after: &str) -> String {
    let (Some(old), Some(new)) = (parse(path, before), parse(path, after)) else {
        return before.into();
    };
    let old = Shape::of(&old, before);
    let new = Shape::of(&new, after);
    let mut splicer = Splicer {
        before,
        after,
        copied_to: 0,
        result: String::new(),
    };
    splicer.carry_over(&old, &new, before.len());
    splicer.copy_to(before.len());
    splicer.result
}

struct Splicer<'a> {
    before: &'a str,
    after: &'a str,
    /// How much of `before` has been dealt with.
    copied_to: usize,
    result: String,
}

impl Splicer<'_> {
    /// New items go at `end`, which is where the old scope closes.
    fn carry_over(&mut self, old: &Shape, new: &Shape, end: usize) {
        let mut unclaimed = HashMap::<_, VecDeque<&Shape>>::new();
        for item in new.parts() {
            let key = (is_test_code(item), identity(item));
            unclaimed.entry(key).or_default().push_back(item);
        }
        for item in old.parts() {
            let is_test = is_test_code(item);
            let namesakes = unclaimed.get_mut(&(is_test, identity(item)));
            let successor = namesakes.and_then(VecDeque::pop_front);
            if is_test {
                self.copy_to(item.bytes.start);
                self.result += successor.map_or("", |new| &self.after[new.bytes.clone()]);
                self.copied_to = item.bytes.end;
            } else if let Some(old_body) = module_body(item)
                && let Some(new_body) = successor.and_then(module_body)
                && old_body.text.ends_with('}')
            {
                self.carry_over(old_body, new_body, old_body.bytes.end - 1);
            }
        }
        let mut added: Vec<&Shape> = unclaimed.into_values().flatten().collect();
        added.retain(|item| is_test_code(item));
        added.sort_by_key(|item| item.bytes.start);
        for item in added {
            self.copy_to(end);
            self.result += &format!("\n{}\n", &self.after[item.bytes.clone()]);
        }
    }

    fn copy_to(&mut self, offset: usize) {
        self.result += &self.before[self.copied_to..offset];
        self.copied_to = offset;
    }
}
