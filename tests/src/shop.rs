//! The small project that most tests fix.

use serde_json::{Value, json};

use crate::model::{Reply, write};

pub const SOURCE: &str = "shop/price.py";
pub const TEST_FILE: &str = "tests/test_price.py";
pub const BUGGY: &str = "def total(price, count):\n    return price + count\n";
pub const FIXED: &str = "def total(price, count):\n    return price * count\n";
pub const TESTS: &str = "import unittest
from shop.price import total


class Total(unittest.TestCase):
    def test_several(self):
        self.assertEqual(total(30, 4), 120)

    def test_none(self):
        self.assertEqual(total(30, 0), 0)
";
pub const FILES: [(&str, &str); 2] = [(SOURCE, BUGGY), (TEST_FILE, TESTS)];

/// The same shop and the same fault as a Rust crate.
pub const CARGO_MANIFEST: &str = r#"[package]
name = "shop"
edition = "2021"

[lib]
doctest = false
"#;
pub const RUST_LIBRARY: &str = "pub fn total(price: u32, count: u32) -> u32 {
    price + count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several() {
        assert_eq!(total(30, 4), 120);
    }
}
";

pub fn files_with<'a>(more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [&FILES, more].concat()
}

pub fn right() -> Reply {
    write(SOURCE, FIXED)
}

/// A wrong fix, which the failing output names as 9000 + `number`.
pub fn wrong(number: u32) -> Reply {
    write(
        SOURCE,
        &format!("def total(price, count):\n    return {}\n", 9000 + number),
    )
}

/// Applies only on top of `wrong(number)`, and so shows that the round with that was kept.
pub fn right_after(number: u32) -> Reply {
    crate::model::edit(
        SOURCE,
        &format!("    return {}", 9000 + number),
        "    return price * count",
    )
}

pub const SUMMARY: &str = "The total is now a product. Rounding was not looked at.";

/// The right fix as a native call.
pub fn fix() -> (&'static str, Value) {
    (
        "edit",
        json!({"path": SOURCE, "old": "price + count", "new": "price * count"}),
    )
}

pub fn put(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

pub fn finish() -> (&'static str, Value) {
    ("finish", json!({"summary": SUMMARY}))
}

pub fn unittest() -> Value {
    json!({
        "name": "tests",
        "type": "command",
        "argv": ["python", "-m", "unittest", "discover", "-s", "tests", "-q"],
    })
}

pub fn python(code: &str) -> Value {
    json!({"name": "script", "type": "command", "argv": ["python", "-c", code]})
}

/// Needs no process, for tests of the queue.
pub fn file_check() -> Value {
    json!({"type": "file_contains", "path": SOURCE, "text": "price * count"})
}
