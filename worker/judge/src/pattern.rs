//! The regular expressions of `runners.toml` and `kinds.toml`, each compiled when it is first
//! needed. Most jobs need only a few.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use regex::{Regex, RegexBuilder};

pub fn pattern(source: &'static str) -> Regex {
    static COMPILED: LazyLock<Mutex<HashMap<&str, Regex>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().expect("no thread panics with the lock");
    let regex = compiled.entry(source).or_insert_with(|| {
        let built = RegexBuilder::new(source).multi_line(true).build();
        built.expect("built-in patterns are valid")
    });
    regex.clone()
}
