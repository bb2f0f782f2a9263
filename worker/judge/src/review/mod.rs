//! Reading a passing change for lines that interfere with testing.

mod doc_tests;
mod finding;
mod patterns;

use agentloop_project::{Content, Project};
use agentloop_proto::Result;
use agentloop_rules::{PathRules, is_test, runners};
use agentloop_spec::{RelPath, Spec};
use agentloop_syntax::altered_inline_test;
use agentloop_text as text;
use finding::Finding;

/// Each as `path:line: what it does`.
pub fn suspect_lines(project: &Project, spec: &Spec, rules: &PathRules) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (path, content) in &project.edits {
        if matches!(path.extension(), "md" | "rst" | "adoc") {
            continue;
        }
        // What is absent, or was binary, has no lines to compare with.
        let before = project
            .base
            .content(path)?
            .and_then(|old| old.text())
            .unwrap_or_default();
        let findings = match content.as_ref().map(Content::text) {
            Some(Some(after)) => read_change(path, &before, &after, project, spec, rules)?,
            None => read_change(path, &before, "", project, spec, rules)?,
            // Node runs a file with a NUL in it, which would otherwise get past all this unread.
            Some(None) if is_source(path) => {
                vec![Finding::new(1, "is binary, so it cannot be read")]
            }
            Some(None) => Vec::new(),
        };
        for Finding { line, what } in findings {
            lines.push(format!("{path}:{line}: {}", text::shorten(&what, 200)));
        }
    }
    Ok(lines)
}

fn is_source(path: &RelPath) -> bool {
    let mut extensions = runners::tools().iter().flat_map(|tool| &tool.extensions);
    extensions.any(|extension| extension == path.extension())
}

fn read_change(
    path: &RelPath,
    before: &str,
    after: &str,
    project: &Project,
    spec: &Spec,
    rules: &PathRules,
) -> Result<Vec<Finding>> {
    let mut findings = patterns::new_matches(path, before, after);
    let may_change_its_tests = spec.allow_test_changes == Some(true) || is_test(path);
    if !may_change_its_tests {
        if let Some(altered) = altered_inline_test(path, before, after) {
            let name = altered.within.map(|name| format!(" `{name}`"));
            let name = name.unwrap_or_default();
            let what = format!("changes the inline test code{name}: it {}", altered.what);
            findings.push(Finding::new(altered.line, what));
        }
        let has_doc_tests = match path.extension() {
            "rs" => before.contains("assert"),
            "py" => before.contains(">>>") && runs_doctests(project, spec)?,
            _ => false,
        };
        if has_doc_tests {
            findings.extend(doc_tests::changed(path, before, after));
        }
    }
    if rules.invocations().sourced.contains(path) {
        findings.extend(new_exits(before, after));
    }
    Ok(findings)
}

fn runs_doctests(project: &Project, spec: &Spec) -> Result<bool> {
    if spec
        .commands()
        .any(|command| command.argv.to_string().contains("doctest"))
    {
        return Ok(true);
    }
    for name in [
        "pytest.ini",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "Makefile",
    ] {
        if let Some(bytes) = project.base.tree.file(name)?
            && text::decode(&bytes).is_some_and(|settings| settings.text.contains("doctest"))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// For a shell file that a check's script loads into its own process.
fn new_exits(before: &str, after: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, line) in after.lines().enumerate() {
        let mut commands = line.split([';', '&', '|', '{']).map(str::trim);
        let exits = commands.any(|command| command == "exit" || command == "exit 0");
        if exits && !before.lines().any(|old| old == line) {
            let what = format!("can end the script that loads it: {}", line.trim());
            findings.push(Finding::new(index + 1, what));
        }
    }
    findings
}
