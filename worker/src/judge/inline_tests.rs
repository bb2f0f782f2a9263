//! Rust's tests inside source files. New ones may be added; those of the base must stay as they are.

use syn::{Attribute, Item, spanned::Spanned};

/// Test code, each piece under the attributes and names of the modules around it.
type Pieces<'a> = Vec<(Vec<(&'a syn::Ident, Vec<&'a Attribute>)>, &'a Item)>;

/// The line in the base's file of each piece of test code that is different or gone, and what to say of it.
pub fn changed(before: &str, after: &str) -> Vec<(usize, String)> {
    if !before.contains("test") && !before.contains("```") {
        return Vec::new();
    }
    let mut found = changed_examples(before, after);
    // The parser recurses, so a file made to overflow it is not given to it.
    let is_shallow = |code: &str| {
        code.bytes()
            .try_fold(0i32, |depth, byte| {
                Some(depth + i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte)))
                    .filter(|depth| *depth < 200)
            })
            .is_some()
    };
    let parse = |code: &str| syn::parse_file(code).ok();
    let (Some(old), new) = (
        is_shallow(before).then(|| parse(before)).flatten(),
        is_shallow(after).then(|| parse(after)).flatten(),
    ) else {
        return found;
    };
    let (mut old_pieces, mut new_pieces) = (Vec::new(), Vec::new());
    collect(&old.items, &[], false, &mut old_pieces);
    collect(
        new.as_ref().map_or(&[], |file| &file.items),
        &[],
        false,
        &mut new_pieces,
    );
    for (_, item) in old_pieces
        .iter()
        .filter(|piece| !matches!(piece.1, Item::Use(_)) && !new_pieces.contains(piece))
    {
        let name = if let Item::Fn(function) = item {
            format!(" `{}`", function.sig.ident)
        } else {
            String::new()
        };
        found.push((
            item.span().start().line,
            format!("changes or removes the inline test code{name}"),
        ));
    }
    // A function in a test module hides the real one that `use super::*` brings in.
    let is_real = |name: &syn::Ident| {
        old.items
            .iter()
            .any(|item| matches!(item, Item::Fn(real) if real.sig.ident == *name))
    };
    for (modules, item) in new_pieces
        .iter()
        .filter(|piece| !old_pieces.is_empty() && !old_pieces.contains(piece))
    {
        let hides = match item {
            Item::Fn(function) => {
                is_real(&function.sig.ident) && !has_test_attribute(&function.attrs, "test")
            }
            Item::Use(import) => {
                matches!(last_segment(&import.tree), syn::UseTree::Rename(renamed) if is_real(&renamed.rename))
            }
            _ => false,
        };
        if hides
            && old_pieces
                .iter()
                .any(|(old_modules, _)| old_modules == modules || modules.is_empty())
        {
            found.push((
                item.span().start().line,
                "gives the tests their own version of the code under test".into(),
            ));
        }
    }
    found
}

fn last_segment(tree: &syn::UseTree) -> &syn::UseTree {
    if let syn::UseTree::Path(path) = tree {
        last_segment(&path.tree)
    } else {
        tree
    }
}

fn has_test_attribute(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) if name == "cfg" => {
            list.path.is_ident("cfg")
                && list
                    .tokens
                    .to_string()
                    .split(|c: char| !c.is_alphanumeric() && c != '"')
                    .any(|word| word == "test")
        }
        meta => {
            name == "test"
                && meta
                    .path()
                    .segments
                    .last()
                    .is_some_and(|last| last.ident == "test")
        }
    })
}

fn collect<'a>(
    items: &'a [Item],
    modules: &[(&'a syn::Ident, Vec<&'a Attribute>)],
    in_tests: bool,
    pieces: &mut Pieces<'a>,
) {
    for item in items {
        let attributes = match item {
            Item::Mod(module) => &module.attrs[..],
            Item::Fn(function) => &function.attrs,
            Item::Use(import) => &import.attrs,
            _ => &[],
        };
        let is_test_code = in_tests
            || has_test_attribute(attributes, "cfg")
            || has_test_attribute(attributes, "test");
        if let Item::Mod(syn::ItemMod {
            ident,
            content: Some((_, inner)),
            ..
        }) = item
        {
            let steering = attributes.iter().filter(|attribute| {
                !attribute.path().is_ident("doc") && !attribute.path().is_ident("allow")
            });
            collect(
                inner,
                &[modules, &[(ident, steering.collect())]].concat(),
                is_test_code,
                pieces,
            );
        } else if is_test_code {
            pieces.push((modules.to_vec(), item));
        }
    }
}

/// Assertions in doc comments are tests too.
fn changed_examples(before: &str, after: &str) -> Vec<(usize, String)> {
    let is_example = |line: &str| {
        (line.starts_with("///") || line.starts_with("//!"))
            && line.contains("assert")
            && line.contains('!')
            && line.contains('(')
    };
    let examples = before
        .lines()
        .map(str::trim)
        .enumerate()
        .filter(|(_, line)| is_example(line));
    let gone = examples.filter(|(_, line)| !after.lines().any(|kept| kept.trim() == *line));
    gone.map(|(index, line)| (index + 1, format!("changes or removes a doc test: {line}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "/// assert_eq!(half(2), 1);\npub fn half(n: u32) -> u32 { n }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    \
                        #[test]\n    fn halves() { assert_eq!(half(4), 2); }\n}\n";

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
