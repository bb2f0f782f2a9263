//! How cargo, nextest, go and ctest are asked for some tests alone. Each filter may take in more.

use std::collections::BTreeSet;

use crate::names::TestName;

/// A command line has a limit, which is lowest on Windows.
const LONGEST_FILTER: usize = 6000;

/// What to put after cargo's `--`.
pub fn for_cargo(only: &BTreeSet<TestName>) -> Option<Vec<String>> {
    own_names(only, |name| {
        Some(name.family().split_once(".rs::")?.1.into())
    })
}

/// A filterset.
pub fn for_nextest(only: &BTreeSet<TestName>) -> Option<String> {
    let filter = |name: &TestName| Some(format!("test(={})", name.family().split_once(' ')?.1));
    Some(own_names(only, filter)?.join(" | "))
}

/// A value for `-run`.
pub fn for_go(only: &BTreeSet<TestName>) -> Option<String> {
    let functions = own_names(only, |name| {
        let (package, function) = name.family().split_once("::")?;
        let is_gos = ["Test", "Example", "Fuzz"]
            .iter()
            .any(|start| function.starts_with(start));
        (is_gos && !package.ends_with(".py")).then(|| function.into())
    })?;
    Some(format!("^({})$", functions.join("|")))
}

/// A value for `-R`. CMake's expressions have few escapes, so a dot stands for any sign.
pub fn for_ctest(only: &BTreeSet<TestName>) -> Option<String> {
    let pattern = |name: &TestName| {
        let is_sign = |character: char| character.is_ascii() && !character.is_alphanumeric();
        let end = if name.family() == name.as_str() {
            "$"
        } else {
            ""
        };
        Some(format!("^{}{end}", name.family().replace(is_sign, ".")))
    };
    Some(own_names(only, pattern)?.join("|"))
}

/// `None` if one of the tests cannot be asked for.
fn own_names(
    only: &BTreeSet<TestName>,
    own_name: impl Fn(&TestName) -> Option<String>,
) -> Option<Vec<String>> {
    let names: BTreeSet<String> = only.iter().map(own_name).collect::<Option<_>>()?;
    let length: usize = names.iter().map(|name| name.len() + 3).sum();
    (!names.is_empty() && length <= LONGEST_FILTER).then(|| names.into_iter().collect())
}
