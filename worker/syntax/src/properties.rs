//! What holds for any text, whether or not it parses.

use agentloop_spec::RelPath;
use proptest::prelude::*;

use crate::{altered_test, new_fault, only_test_changes, strings};

const LINES: [&str; 14] = [
    "def test_a():\n",
    "    assert f('ก')  # note\n",
    "class A:\n",
    "import os\n",
    "it('a', () => {\n",
    "});\n",
    "#[cfg(test)]\nmod tests {\n",
    "#[test]\nfn a() {\n",
    "func TestA(t *testing.T) {\n",
    "}\n",
    "[1,\n",
    "\"\"\"\n",
    "/* ก */ x",
    "\n",
];

fn code() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&LINES[..]), 0..8).prop_map(|lines| lines.concat())
}

fn path() -> impl Strategy<Value = RelPath> {
    let names = &["a.py", "a.ts", "a.rs", "a.go", "a.cs", "a.json", "a.rb"][..];
    prop::sample::select(names).prop_map(|name| RelPath::portable(name).unwrap())
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn no_change_is_no_offence(path in path(), code in code()) {
        prop_assert!(altered_test(&path, &code, &code).is_none());
        prop_assert!(new_fault(&path, &code, &code).is_none());
        prop_assert_eq!(only_test_changes(&path, &code, &code), code);
    }

    #[test]
    fn any_change_can_be_read(path in path(), before in code(), after in code()) {
        if let Some(alteration) = altered_test(&path, &before, &after) {
            prop_assert!(alteration.line >= 1);
        }
        only_test_changes(&path, &before, &after);
        for string in strings(&path, &after) {
            prop_assert!(after.get(string).is_some());
        }
    }
}
