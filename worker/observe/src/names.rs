//! Tests, each known by its name.

use std::collections::BTreeMap;
use std::fmt;

use agentloop_text as text;
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 500;
/// A shorter number, such as `0xdeadbeef`, is more likely a test's data.
const DIGITS_OF_AN_ADDRESS: usize = 9;
const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp/", "/var/folders/", "\\Temp\\", "\\\\Temp\\\\"];

/// The same from run to run and from machine to machine, and no other test's in that check.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestName(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

pub type Tests = BTreeMap<TestName, Status>;

impl Status {
    /// The status of a test that had both. Nothing takes back a failure.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Failed, _) | (_, Self::Failed) => Self::Failed,
            (Self::Passed, _) | (_, Self::Passed) => Self::Passed,
            _ => Self::Skipped,
        }
    }
}

impl TestName {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What it shares with the tests beside it: their file, module or package.
    pub fn file(&self) -> &str {
        let family = self.family();
        let ends = ["::", " > "].map(|separator| family.find(separator));
        match ends.into_iter().flatten().min() {
            Some(end) => &family[..end],
            // Such as `package.module.Class.test`.
            None => family.rsplitn(3, '.').last().unwrap_or(family),
        }
    }

    /// What the cases of one test share: its name without their parameters.
    pub fn family(&self) -> &str {
        let name = self.as_str();
        let colons = name.find("::");
        let before_colons = &name[..colons.unwrap_or(name.len())];
        // These names are free text, in which nothing marks a parameter.
        if before_colons.contains(" > ") {
            return without_ordinal(name);
        }
        // A path or a package stands before the test's own name, and may have these characters too.
        let own_start = colons.or(name.find('.')).unwrap_or(0);
        match name[own_start..].find(['[', '(', '/']) {
            Some(length) if length > 0 => &name[..own_start + length],
            _ => name,
        }
    }
}

impl fmt::Display for TestName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Tests of one name are told apart by an ending such as `[2]`.
fn without_ordinal(name: &str) -> &str {
    match name
        .strip_suffix(']')
        .and_then(|name| name.rsplit_once('['))
    {
        Some((bare, ordinal)) if ordinal.parse::<u32>().is_ok() => bare,
        _ => name,
    }
}

/// Takes out of a name what differs from run to run.
pub(crate) fn steady(name: &str) -> String {
    let mut name = without_addresses(name);
    for folder in TEMPORARY_FOLDERS {
        name = without_paths_in(folder, &name);
    }
    text::one_line(&name, LONGEST_NAME)
}

fn without_addresses(name: &str) -> String {
    shorten_after("0x", name, |rest| {
        let digits = rest.bytes().take_while(u8::is_ascii_hexdigit).count();
        if digits >= DIGITS_OF_AN_ADDRESS {
            digits
        } else {
            0
        }
    })
}

fn without_paths_in(folder: &str, name: &str) -> String {
    // Only parameters hold such paths. A project may have a folder of that name.
    let (own, parameters) = name.split_at(name.find(['[', '(', ' ']).unwrap_or(name.len()));
    let parameters = shorten_after(folder, parameters, |rest| {
        let end = rest.find([']', ')', ' ', ',', '"', '\'']);
        end.unwrap_or(rest.len())
    });
    format!("{own}{parameters}")
}

/// After each `marker`, puts an ellipsis for as many bytes as `length` says.
fn shorten_after(marker: &str, text: &str, length: impl Fn(&str) -> usize) -> String {
    let mut parts = text.split(marker);
    let mut shortened = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let length = length(part);
        shortened.push_str(marker);
        if length > 0 {
            shortened.push('…');
        }
        shortened.push_str(&part[length..]);
    }
    shortened
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_family_has_no_parameters() {
        for (name, family) in [
            (
                "tests/test_a.py::test_b[1-[x]::y]",
                "tests/test_a.py::test_b",
            ),
            ("tests/test_a.py::test_b[a > b]", "tests/test_a.py::test_b"),
            ("tests.test_a.Cart.test_b[2]", "tests.test_a.Cart.test_b"),
            (
                "example.com/shop::TestTax/zero",
                "example.com/shop::TestTax",
            ),
            ("Shop::Shop.Cart.Adds(a: 1.5)", "Shop::Shop.Cart.Adds"),
            ("shop.CartTest.adds(int)[1]", "shop.CartTest.adds"),
            ("Small/Cart.Adds/0", "Small/Cart.Adds"),
            (
                "app/[id]/a.test.js > f(x) [1, 2]",
                "app/[id]/a.test.js > f(x) [1, 2]",
            ),
            ("a.test.js > std::max[2]", "a.test.js > std::max"),
        ] {
            assert_eq!(TestName::new(name).family(), family);
        }
    }

    #[test]
    fn a_test_is_in_its_file_module_or_package() {
        for (name, file) in [
            ("tests/test_a.py::Cart::test_b[a > b]", "tests/test_a.py"),
            ("tests.test_a.Cart.test_b[2.5]", "tests.test_a"),
            ("a.test.js > std::max", "a.test.js"),
            ("example.com/shop::TestTax/zero", "example.com/shop"),
        ] {
            assert_eq!(TestName::new(name).file(), file);
        }
    }

    #[test]
    fn addresses_and_temporary_paths_are_left_out() {
        for (name, steadied) in [
            ("t[<A at 0x7f3a9c0d1e50>]", "t[<A at 0x…>]"),
            ("t[0xdeadbeef]", "t[0xdeadbeef]"),
            ("a/tmp/b.py::t[/tmp/al-x1/data]", "a/tmp/b.py::t[/tmp/…]"),
        ] {
            assert_eq!(steady(name), steadied);
        }
    }

    const NAMES: &str = r"(ก|a|0x|f{9}|/tmp/| > |::|[\[\]().2/]){0,12}";

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn any_name_starts_with_its_family(name in NAMES) {
            let name = TestName::new(steady(&name));
            prop_assert!(name.as_str().starts_with(name.family()));
        }
    }
}
