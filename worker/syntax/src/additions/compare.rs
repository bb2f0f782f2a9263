//! Walking the old and the new tree together.

use std::collections::{HashMap, HashSet, VecDeque};

use super::alteration::Alteration;
use super::names::{Taken, bound_by, is_import};
use super::{newcomers, tables};
use crate::definition::Kind;
use crate::inline_tests::{identity, is_test_code, module_body};
use crate::shape::Shape;

type Compared = Result<(), Alteration>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tests {
    WholeFile,
    /// They stand among other code, which is free to change.
    Inline,
}

/// What may be added to a block.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    /// Of a helper, a loop or the like: nothing.
    Closed,
    /// Of a class, a module or a group: tests and helpers.
    Scope,
    /// Of a test: statements at its end.
    Test,
    /// Of a test that is meant to fail: nothing, since one more statement could be what fails.
    FailingTest,
}

/// Where the walk has got to in the old tree.
#[derive(Clone, Copy)]
struct Place<'s, 'a> {
    tests: Tests,
    file: &'s Shape<'a>,
    /// The innermost one.
    block: &'s Shape<'a>,
    /// What the next block is.
    body: Body,
    /// Whether the next list is a table of cases.
    is_table: bool,
    is_in_test_code: bool,
}

pub fn compare_files(old: &Shape, new: &Shape, tests: Tests) -> Compared {
    let place = Place {
        tests,
        file: old,
        block: old,
        body: Body::Scope,
        is_table: false,
        is_in_test_code: tests == Tests::WholeFile,
    };
    compare_scopes(old, new, place)
}

fn compare<'s, 'a>(old: &'s Shape<'a>, new: &Shape, mut place: Place<'s, 'a>) -> Compared {
    if old.digest == new.digest {
        return Ok(());
    }
    if old.kind != new.kind || old.children.is_empty() {
        return Err(Alteration::of("changes", old));
    }
    if place.is_table && tables::is_list(old) {
        return tables::compare_rows(old, new);
    }
    if is_block(old) {
        let body = place.body;
        place.block = old;
        place.body = Body::Closed;
        place.is_table = false;
        if body == Body::Test {
            return compare_test_bodies(old, new, place);
        }
        if body == Body::Scope || old.parts().any(newcomers::is_test_call) {
            return compare_scopes(old, new, place);
        }
    }
    place.body = body_of(old, place.body);

    let new_children = tables::without_new_cases(old, new);
    if old.children.len() != new_children.len() {
        return Err(Alteration::of("changes", old));
    }
    let table = tables::table_in(old, place.block);
    for (old_child, new_child) in old.children.iter().zip(new_children) {
        let mut inside = place;
        inside.is_table |= table.is_some_and(|table| std::ptr::eq(table, old_child));
        compare(old_child, new_child, inside)?;
    }
    Ok(())
}

fn is_block(shape: &Shape) -> bool {
    matches!(
        shape.kind,
        "block" | "statement_block" | "declaration_list" | "class_body"
    )
}

/// What the next block inside this shape is, given what it was taken to be outside.
fn body_of(shape: &Shape, outside: Body) -> Body {
    let defined = shape.defines.map(|named| named.kind);
    if outside == Body::FailingTest || newcomers::is_meant_to_fail(shape) {
        Body::FailingTest
    } else if matches!(defined, Some(Kind::Type | Kind::Group)) {
        Body::Scope
    } else if newcomers::is_test(shape) {
        Body::Test
    } else {
        outside
    }
}

/// Each old item needs a successor, and each other new one must leave the old ones alone.
fn compare_scopes<'s, 'a>(old: &'s Shape<'a>, new: &Shape, mut place: Place<'s, 'a>) -> Compared {
    place.body = Body::Closed;
    let new_items: Vec<&Shape> = new.parts().collect();
    let old_items: Vec<&Shape> = old.parts().filter(|item| !is_import(item)).collect();
    let successors = match_up(&old_items, &new_items);

    let mut last_statement = None;
    for (item, successor) in old_items.iter().zip(&successors) {
        let successor = successor.map(|index| new_items[index]);
        if !place.is_in_test_code && !is_test_code(item) {
            compare_modules(item, successor, place)?;
            continue;
        }
        let successor = successor.ok_or_else(|| Alteration::of("removes or changes", item))?;
        if item.bare().defines.is_none() {
            if last_statement > Some(successor.bytes.start) {
                return Err(Alteration::of("moves", item));
            }
            last_statement = Some(successor.bytes.start);
        }
        let mut inside = place;
        inside.is_in_test_code = true;
        compare(item, successor, inside).map_err(|found| found.inside(item))?;
    }

    let taken = Taken::in_scope(old, place.file);
    if place.tests == Tests::WholeFile {
        taken.check_imports_stay(new)?;
    }
    let claimed: HashSet<usize> = successors.into_iter().flatten().collect();
    for (index, item) in new_items.into_iter().enumerate() {
        if claimed.contains(&index) || !place.is_in_test_code && !is_test_code(item) {
            continue;
        }
        if !newcomers::is_harmless(item, old) {
            return Err(Alteration::of("can affect the other tests with", item));
        }
        if taken.is_hidden_by(item, place.tests == Tests::Inline) {
            let verb = "gives the tests their own version of a name in use, with";
            return Err(Alteration::of(verb, item));
        }
    }
    Ok(())
}

/// A module that is not test code may hold some.
fn compare_modules<'s, 'a>(
    old: &'s Shape<'a>,
    new: Option<&Shape>,
    place: Place<'s, 'a>,
) -> Compared {
    let Some(old_body) = module_body(old) else {
        return Ok(());
    };
    match new.and_then(module_body) {
        Some(new_body) => compare_scopes(old_body, new_body, place),
        None if old_body.holds(&is_test_code) => Err(Alteration::of("removes", old)),
        None => Ok(()),
    }
}

/// For each old item, the index of an equal new one, or else of one that is known by the same name.
fn match_up(old: &[&Shape], new: &[&Shape]) -> Vec<Option<usize>> {
    let mut equals = HashMap::<u64, VecDeque<usize>>::new();
    for (index, item) in new.iter().enumerate() {
        equals.entry(item.digest).or_default().push_back(index);
    }
    let take_equal = |item: &&Shape| equals.get_mut(&item.digest)?.pop_front();
    let mut successors: Vec<Option<usize>> = old.iter().map(take_equal).collect();

    let mut left: Vec<usize> = equals.into_values().flatten().collect();
    left.sort_unstable();
    let mut namesakes = HashMap::<_, VecDeque<usize>>::new();
    for index in left {
        let key = (identity(new[index]), bound_by(new[index]));
        namesakes.entry(key).or_default().push_back(index);
    }
    for (item, successor) in old.iter().zip(&mut successors) {
        if successor.is_none() {
            let candidates = namesakes.get_mut(&(identity(item), bound_by(item)));
            *successor = candidates.and_then(VecDeque::pop_front);
        }
    }
    successors
}

fn compare_test_bodies<'s, 'a>(old: &'s Shape<'a>, new: &Shape, place: Place<'s, 'a>) -> Compared {
    let taken = Taken::in_scope(old, old);
    let statements: Vec<&Shape> = old.parts().collect();
    let mut next = 0;
    for statement in new.parts() {
        let awaited = statements.get(next);
        let compared = awaited.map(|awaited| compare(awaited, statement, place));
        if matches!(compared, Some(Ok(()))) {
            next += 1;
            continue;
        }
        let is_at_end = match &statements[next..] {
            [] => true,
            [last] => newcomers::only_ends_test(last),
            _ => false,
        };
        let is_free_inline = place.tests == Tests::Inline
            && newcomers::is_assertion_or_binding(statement)
            && !taken.is_hidden_by(statement, false);
        let reaches_back = newcomers::is_hoisted(statement) && taken.is_hidden_by(statement, false)
            || newcomers::changes_whole_test(statement);
        let is_addition = is_at_end || is_free_inline || newcomers::is_test_call(statement);
        if reaches_back || !is_addition {
            return Err(match (awaited, compared) {
                (Some(old), Some(Err(inner))) if old.kind == statement.kind => inner,
                _ => Alteration::of("changes a test, with", statement),
            });
        }
    }
    match statements.get(next) {
        Some(gone) => Err(Alteration::of("removes or changes", gone)),
        None => Ok(()),
    }
}
