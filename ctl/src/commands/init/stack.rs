//! What one language's tools add to a spec.

use std::collections::BTreeSet;

use serde::Serialize;

/// A program and its arguments. No shell reads them, so they work on every system.
pub type Words = Vec<String>;

#[derive(Default)]
pub struct Stack {
    pub name: &'static str,
    pub has_tests: bool,
    /// None of these may change a committed file.
    pub setup: Vec<Words>,
    pub refresh: Option<Refresh>,
    pub fix: Option<Words>,
    pub checks: Vec<Check>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Refresh {
    pub when: Words,
    pub argv: Words,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deliver: Words,
}

pub struct Check {
    pub name: String,
    pub argv: Words,
    /// Empty for the top.
    pub folder: String,
}

pub fn words(line: &str) -> Words {
    line.split_whitespace().map(String::from).collect()
}

/// `more` may hold spaces, as paths do.
pub fn words_and<T: ToString>(line: &str, more: impl IntoIterator<Item = T>) -> Words {
    let mut all = words(line);
    all.extend(more.into_iter().map(|word| word.to_string()));
    all
}

impl Check {
    pub fn new(name: impl ToString, argv: Words) -> Self {
        Self {
            name: name.to_string(),
            argv,
            folder: String::new(),
        }
    }
}

impl Stack {
    /// Those that setup starts and this machine lacks. A worker finds `python` by itself.
    pub fn missing_programs(&self) -> BTreeSet<&str> {
        let programs = self.setup.iter().map(|command| command[0].as_str());
        programs
            .filter(|program| *program != "python" && !program.contains('/'))
            .filter(|program| which::which(program).is_err())
            .collect()
    }

    pub fn leave_out_formatter(&mut self, name: &str) {
        self.notes.push(format!(
            "{name} is left out of \"fix\", since it may change files that a job does not touch"
        ));
    }
}
