//! Globs of tests' names.

use agentloop_text as text;
use globset::{GlobBuilder, GlobSet};

/// Only `*` and `?` are special, since names hold brackets, braces and slashes of their own.
#[derive(Debug, Clone, Default)]
pub struct TestGlobs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl TestGlobs {
    pub fn new(patterns: Vec<String>) -> Result<Self, String> {
        let mut globs = Vec::new();
        for pattern in &patterns {
            let glob = GlobBuilder::new(&escape(pattern))
                .backslash_escape(false)
                .build();
            globs.push(glob.map_err(|error| format!("{}: {error}", text::quoted(pattern)))?);
        }
        let set = GlobSet::new(globs).map_err(|error| error.to_string())?;
        Ok(Self { patterns, set })
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(one_kind_of_slash(name))
    }
}

/// globset does this to what it matches, but only on Windows.
fn one_kind_of_slash(text: &str) -> String {
    text.replace('\\', "/")
}

fn escape(pattern: &str) -> String {
    let mut escaped = String::new();
    for character in one_kind_of_slash(pattern).chars() {
        match character {
            '*' if escaped.ends_with('*') => {}
            '[' | ']' | '{' | '}' => escaped.extend(['[', character, ']']),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_star_crosses_anything() {
        let globs = TestGlobs::new(vec!["*test_a[1]*".into(), "b?".into()]).unwrap();
        assert!(globs.matches("tests/x.py::T::test_a[1]") && globs.matches("b1"));
        assert!(!globs.matches("tests/x.py::T::test_a1") && !globs.matches("ab1"));
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_name_is_a_glob_of_itself(name in r"[ab\[\]{},!^\\/*:ก. -]{1,12}") {
            prop_assert!(TestGlobs::new(vec![name.clone()]).unwrap().matches(&name));
        }
    }
}
