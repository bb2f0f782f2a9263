//! Examples in documentation, which are tests too.

use std::collections::HashSet;

use agentloop_spec::RelPath;
use agentloop_syntax::split_lines;

use super::finding::Finding;

struct Example {
    line: usize,
    /// Without indentation.
    text: String,
}

/// Each example of the base that is different or gone.
pub fn changed(path: &RelPath, before: &str, after: &str) -> Vec<Finding> {
    let now = examples(path, after).into_iter();
    let now: HashSet<String> = now.map(|example| unspaced(&example.text)).collect();
    let mut findings = Vec::new();
    for Example { line, text } in examples(path, before) {
        if !now.contains(&unspaced(&text)) {
            findings.push(Finding::new(
                line,
                format!("changes or removes a test in the docs: {text}"),
            ));
        }
    }
    findings
}

fn unspaced(text: &str) -> String {
    text.split_whitespace().collect()
}

/// In Rust, an assertion. In Python, a prompt with the output below it.
fn examples(path: &RelPath, source: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut is_in_output = false;
    for (index, line) in split_lines(path, source).iter().enumerate() {
        let said = line.remark.trim().trim_matches(['"', '\'']);
        let is_rust_doc = said.starts_with("///") || said.starts_with("//!");
        if said.starts_with(">>>") || is_rust_doc && said.contains("assert") && said.contains("!(")
        {
            is_in_output = !is_rust_doc;
            examples.push(Example {
                line: index + 1,
                text: said.into(),
            });
        } else if said.is_empty() {
            is_in_output = false;
        } else if is_in_output && let Some(example) = examples.last_mut() {
            example.text += &format!(" {said}");
        }
    }
    examples
}
