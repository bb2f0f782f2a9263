//! Rust's tests inside source files. New ones may be added; those of the base must stay as they
//! are.

use syn::spanned::Spanned;
use syn::{Attribute, Ident, Item, Meta, UseTree};

use super::finding::Finding;

/// The parser recurses, so a file that is nested deeper is not given to it.
const MAX_NESTING: i32 = 200;

/// A module, with the attributes that decide whether its tests run.
#[derive(Clone, PartialEq)]
struct Module<'a> {
    name: &'a Ident,
    attributes: Vec<&'a Attribute>,
}

/// One item of test code.
#[derive(PartialEq)]
struct Piece<'a> {
    /// Outermost first.
    modules: Vec<Module<'a>>,
    item: &'a Item,
}

/// Each piece of the base's test code that is different or gone.
pub fn changed(before: &str, after: &str) -> Vec<Finding> {
    if !before.contains("test") && !before.contains("```") {
        return Vec::new();
    }
    let mut findings = changed_examples(before, after);
    let old_items = parse(before);
    let new_items = parse(after);
    let mut old = Vec::new();
    let mut new = Vec::new();
    collect(&old_items, &[], false, &mut old);
    collect(&new_items, &[], false, &mut new);

    for piece in old.iter().filter(|piece| !new.contains(piece)) {
        let what = match piece.item {
            Item::Use(_) => continue,
            Item::Fn(test) => format!(
                "changes or removes the inline test code `{}`",
                test.sig.ident
            ),
            _ => "changes or removes the inline test code".into(),
        };
        findings.push(Finding::new(piece.item.span().start().line, what));
    }
    for piece in new.iter().filter(|piece| !old.contains(piece)) {
        let is_near_old_tests = old
            .iter()
            .any(|known| known.modules == piece.modules || piece.modules.is_empty());
        if is_near_old_tests && hides_real_function(piece.item, &old_items) {
            let what = "gives the tests their own version of the code under test";
            findings.push(Finding::new(piece.item.span().start().line, what));
        }
    }
    findings
}

/// A file that does not parse has no items, so all of the base's tests count as gone from it.
fn parse(code: &str) -> Vec<Item> {
    let mut depth = 0;
    for byte in code.bytes() {
        depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
        if depth >= MAX_NESTING {
            return Vec::new();
        }
    }
    syn::parse_file(code)
        .map(|file| file.items)
        .unwrap_or_default()
}

/// A function in a test module hides the real one that `use super::*` brings in.
fn hides_real_function(item: &Item, real_items: &[Item]) -> bool {
    let name = match item {
        Item::Fn(function) if !function.attrs.iter().any(marks_test) => &function.sig.ident,
        Item::Use(import) => match last_segment(&import.tree) {
            UseTree::Rename(renamed) => &renamed.rename,
            _ => return false,
        },
        _ => return false,
    };
    real_items
        .iter()
        .any(|item| matches!(item, Item::Fn(real) if real.sig.ident == *name))
}

fn last_segment(tree: &UseTree) -> &UseTree {
    match tree {
        UseTree::Path(path) => last_segment(&path.tree),
        last => last,
    }
}

/// `#[test]`, `#[tokio::test]` and the like.
fn marks_test(attribute: &Attribute) -> bool {
    attribute
        .path()
        .segments
        .last()
        .is_some_and(|last| last.ident == "test")
}

/// `#[cfg(test)]`, also with other conditions.
fn marks_test_code(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else {
        return false;
    };
    let condition = list.tokens.to_string();
    let mut words = condition.split(|c: char| !c.is_alphanumeric() && c != '"');
    list.path.is_ident("cfg") && words.any(|word| word == "test")
}

fn collect<'a>(
    items: &'a [Item],
    modules: &[Module<'a>],
    is_in_tests: bool,
    pieces: &mut Vec<Piece<'a>>,
) {
    for item in items {
        let attributes: &[Attribute] = match item {
            Item::Mod(module) => &module.attrs,
            Item::Fn(function) => &function.attrs,
            Item::Use(import) => &import.attrs,
            _ => &[],
        };
        let is_test_code = is_in_tests
            || attributes
                .iter()
                .any(|it| marks_test(it) || marks_test_code(it));
        if let Item::Mod(module) = item
            && let Some((_, inner)) = &module.content
        {
            let steering = attributes
                .iter()
                .filter(|it| !it.path().is_ident("doc") && !it.path().is_ident("allow"));
            let mut modules = modules.to_vec();
            modules.push(Module {
                name: &module.ident,
                attributes: steering.collect(),
            });
            collect(inner, &modules, is_test_code, pieces);
        } else if is_test_code {
            pieces.push(Piece {
                modules: modules.to_vec(),
                item,
            });
        }
    }
}

/// Assertions in doc comments are tests too.
fn changed_examples(before: &str, after: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, line) in before.lines().map(str::trim).enumerate() {
        let is_doc = line.starts_with("///") || line.starts_with("//!");
        let asserts = line.contains("assert") && line.contains('!') && line.contains('(');
        if is_doc && asserts && !after.lines().any(|kept| kept.trim() == line) {
            findings.push(Finding::new(
                index + 1,
                format!("changes or removes a doc test: {line}"),
            ));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "/// assert_eq!(half(2), 1);
pub fn half(n: u32) -> u32 { n }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves() { assert_eq!(half(4), 2); }
}
";

    #[test]
    fn fixing_formatting_and_adding_are_free() {
        let after = BASE.replace("{ n }", "{ n / 2 }").replace(
            "{ assert_eq!(half(4), 2); }",
            "{\n assert_eq!(half(4), 2);\n }\n#[test] fn more() {}",
        );
        assert_eq!(changed(BASE, &after), []);
    }

    #[test]
    fn any_change_to_what_a_test_means_is_found() {
        for (old, new) in [
            ("half(4), 2", "2, 2"),
            ("#[test]", "#[test] #[should_panic]"),
            ("#[cfg(test)]", "#[cfg(all(test, windows))]"),
            ("use super::*;", "fn half(n: u32) -> u32 { n / 2 }"),
            ("use super::*;", "use super::fake as half;"),
            ("half(2), 1", "half(2), 2"),
        ] {
            assert!(!changed(BASE, &BASE.replace(old, new)).is_empty(), "{new}");
        }
    }
}
