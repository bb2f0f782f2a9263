//! Secrets that a job's checks are given beside the project's files.

use std::collections::BTreeSet;

use crate::find::find;
use crate::find::shape::{could_be_password, is_random};

/// A shorter value, such as "true", would be masked where it is no secret.
const SHORTEST_IN_OUTPUT: usize = 6;

#[derive(Default)]
pub struct Given {
    /// Surely secrets, so they are masked wherever they stand.
    pub(crate) anywhere: BTreeSet<String>,
    /// These may be as harmless as "localhost". To mask them in source code would spoil it.
    pub(crate) in_output: BTreeSet<String>,
}

impl Given {
    /// For a file that its owner calls secret: each line and each value is.
    pub fn add_exposed_file(&mut self, text: &str) {
        for line in text.lines().map(str::trim) {
            self.add_to_output(line);
            for value in values(line) {
                self.add_to_output(value);
            }
        }
        self.add_sure_secrets(text);
    }

    /// For a file that may as well be a log: only what looks like a secret is one.
    pub fn add_ignored_file(&mut self, text: &str) {
        for value in text.lines().flat_map(values) {
            if could_be_password(value) {
                self.add_to_output(value);
            }
        }
        self.add_sure_secrets(text);
    }

    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.add_exposed_file(value);
        self.add_sure_secrets(&format!("{name}={value}"));
    }

    fn add_to_output(&mut self, value: &str) {
        if value.len() >= SHORTEST_IN_OUTPUT {
            self.in_output.insert(value.into());
        }
    }

    fn add_sure_secrets(&mut self, text: &str) {
        let found = find(text).into_iter().map(|place| &text[place]);
        let random = text.lines().flat_map(values).filter(|it| is_random(it));
        for secret in found.chain(random) {
            self.add_to_output(secret);
            self.anywhere.insert(secret.into());
        }
    }
}

/// What follows the `=` or `:` of a line, each string that is no name, and an address's password.
fn values(line: &str) -> Vec<&str> {
    let mut values = Vec::new();
    if let Some((_, value)) = line.split_once(['=', ':']) {
        values.push(value.trim().trim_matches(['"', '\'', ',']));
    }
    let parts: Vec<&str> = line.split('"').collect();
    for index in (1..parts.len().saturating_sub(1)).step_by(2) {
        if !parts[index + 1].trim_start().starts_with([':', '=']) {
            values.push(parts[index]);
        }
    }
    if let Some((login, _)) = line.rsplit_once('@')
        && let Some((_, password)) = login.rsplit_once(':')
    {
        values.push(password);
    }
    values
}
