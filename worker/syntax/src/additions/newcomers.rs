//! What a new item or statement does to the tests that were there before it.

use super::names::{bound_by, is_import};
use crate::definition::Kind;
use crate::shape::{Shape, words};

/// Names and attributes by which a runner applies something to all the tests around it. They are
/// in lower case, without underscores.
const HOOKS: &str = "setup teardown setupclass teardownclass setupmodule teardownmodule \
    setupmethod teardownmethod setupfunction teardownfunction asyncsetup asyncteardown loadtests \
    pytestmark pytestplugins pytestgeneratetests unittestskip failureexception autouse testmain \
    testinitialize classinitialize onetimesetup ctor";
const TEST_WORDS: &str = "test it describe suite context specify Run";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn callee<'a>(call: &Shape<'a>) -> &'a str {
    let function = call.child("function").map_or("", |function| function.text);
    function.split(['(', '`']).next().unwrap_or_default()
}

/// `it("…", …)`, `describe(…)`, `t.Run(…)` and the like, unless it switches the others off.
pub fn is_test_call(shape: &Shape) -> bool {
    if shape.kind == "await_expression" {
        return shape.parts().any(is_test_call);
    }
    let is_for_all = |word: &str| {
        is_among("only use configure setTimeout", word)
            || word.starts_with("before")
            || word.starts_with("after")
    };
    let has_title_and_body = shape
        .child("arguments")
        .is_some_and(|arguments| arguments.parts().count() > 1);
    shape.kind == "call_expression"
        && (has_title_and_body || callee(shape).ends_with(".todo"))
        && words(callee(shape)).any(|word| is_among(TEST_WORDS, word))
        && !words(callee(shape)).any(is_for_all)
}

pub fn is_test(shape: &Shape) -> bool {
    let is_named_so = shape.defines.is_some_and(|named| {
        named.kind == Kind::Function && named.name.to_lowercase().starts_with("test")
    });
    let mut marks = shape.decorators().flat_map(|mark| words(mark.text).take(2));
    is_named_so
        || is_test_call(shape)
        || marks.any(|word| is_among("test rstest Fact Theory Test TestCase TestMethod", word))
}

pub fn is_meant_to_fail(shape: &Shape) -> bool {
    let marks = shape.decorators().flat_map(|mark| words(mark.text).take(3));
    let expecting = "should_panic expectedFailure ExpectedException fails failing";
    marks
        .chain(words(callee(shape)))
        .any(|word| is_among(expecting, word))
}

/// Whether a new item of a file, class or group leaves the tests in `scope` as they were.
pub fn is_harmless(item: &Shape, scope: &Shape) -> bool {
    if item.holds(&focuses) || is_hook(item) {
        return false;
    }
    let bare = item.bare();
    if is_import(item) || is_test_call(bare) || !bound_by(item).is_empty() {
        return true;
    }
    match bare.kind {
        "impl_item" | "macro_invocation" | "assert_statement" | "pass_statement" => true,
        "method_declaration" | "empty_statement" => true,
        "if_statement" if bare.text.starts_with("if __name__") => true,
        "call" | "call_expression" if !callee(bare).ends_with(".forEach") => {
            is_like_a_neighbour(bare, scope)
        }
        _ => has_only_harmless_blocks(bare, scope) == Some(true),
    }
}

/// For a loop or a condition. `None` if there is no block in it.
fn has_only_harmless_blocks(shape: &Shape, scope: &Shape) -> Option<bool> {
    if matches!(shape.kind, "block" | "statement_block") {
        return Some(shape.parts().all(|item| is_harmless(item, scope)));
    }
    let blocks = shape.parts();
    blocks
        .filter_map(|part| has_only_harmless_blocks(part, scope))
        .reduce(|a, b| a && b)
}

/// Some files make each case by calling a helper, or assert at their top level.
fn is_like_a_neighbour(call: &Shape, scope: &Shape) -> bool {
    let name = callee(call);
    let sets_up = [
        "before", "after", "jest.", "vi.", "sys.", "process.", "setattr",
    ];
    !sets_up.iter().any(|start| name.starts_with(start))
        && !name.ends_with("main")
        && (name.starts_with("assert") || scope.parts().any(|old| callee(old) == name))
}

fn focuses(shape: &Shape) -> bool {
    let name = callee(shape);
    matches!(name, "fit" | "fdescribe") && shape.kind == "call_expression"
        || words(name).any(|word| word == "only") && words(name).any(|w| is_among(TEST_WORDS, w))
}

fn is_hook(item: &Shape) -> bool {
    let bare = item.bare();
    let is_go_init = bare.kind == "function_declaration" && bare.text.starts_with("func init(");
    let names = bound_by(item);
    let is_special = |name: &&str| matches!(*name, "__test__" | "__call__" | "__getattribute__");
    let marks = item.decorators().flat_map(|mark| words(mark.text));
    // JavaScript and Rust give no meaning to a function's name.
    let has_free_name = matches!(bare.kind, "function_item" | "lexical_declaration")
        || bare.text.starts_with("function")
        || is_import(item);
    let telling_names = names.iter().copied().filter(|_| !has_free_name);
    is_go_init
        || names.iter().any(is_special)
        || telling_names
            .chain(marks.filter(|word| *word != "setup"))
            .any(|word| is_among(HOOKS, &word.to_lowercase().replace('_', "")))
}

/// A test's last statement, before which more may be checked.
pub fn only_ends_test(statement: &Shape) -> bool {
    matches!(statement.text, "Ok(())" | "t.end()" | "done()")
}

pub fn is_assertion_or_binding(statement: &Shape) -> bool {
    let leaves = |shape: &Shape| matches!(shape.text, "return" | "exit");
    let asserts = statement.text.starts_with("assert");
    (asserts || !bound_by(statement).is_empty()) && !statement.holds(&leaves)
}

/// Whether its name also holds for the statements above it.
pub fn is_hoisted(statement: &Shape) -> bool {
    let kind = statement.bare().kind;
    kind.ends_with("_item")
        || matches!(
            kind,
            "function_declaration" | "use_declaration" | "local_function_statement"
        )
}

/// A `yield` makes a generator of a Python test, which then never runs.
pub fn changes_whole_test(statement: &Shape) -> bool {
    statement.defines.is_none() && statement.holds(&|shape| shape.kind == "yield")
        || statement.holds(&focuses)
}
