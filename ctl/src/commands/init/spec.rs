//! The text of the spec for some stacks.

use serde_json::{Value, json};

use crate::commands::init::stack::{Check, Stack};

const CHECK_TIMEOUT_SECONDS: u32 = 600;

pub fn write(id: &str, goal: &str, path: &str, stacks: &[Stack]) -> String {
    let setup: Vec<_> = stacks.iter().flat_map(|stack| &stack.setup).collect();
    let mut repo = json!({"path": path, "setup": setup});
    if let Some(refresh) = stacks.iter().find_map(|stack| stack.refresh.as_ref()) {
        repo["refresh"] = json!(refresh);
    }
    let protected = without_refresh(stacks);
    if !protected.is_empty() {
        repo["protected"] = json!(protected);
    }
    let fix: Vec<_> = stacks.iter().flat_map(|stack| &stack.fix).collect();
    if !fix.is_empty() {
        repo["fix"] = json!(fix);
    }
    let checks = stacks.iter().flat_map(|stack| &stack.checks);
    let spec = json!({
        "id": id,
        "goal": goal,
        "repo": repo,
        "checks": checks.map(as_json).collect::<Value>(),
        "review": true,
    });
    with_commands_on_one_line(&spec)
}

/// The manifests whose change nothing would install.
pub fn without_refresh(stacks: &[Stack]) -> Vec<&String> {
    let refreshes = stacks.iter().filter_map(|stack| stack.refresh.as_ref());
    refreshes
        .skip(1)
        .flat_map(|refresh| &refresh.when)
        .collect()
}

fn as_json(check: &Check) -> Value {
    let mut json = json!({
        "name": check.name,
        "type": "command",
        "argv": check.argv,
        "timeout": CHECK_TIMEOUT_SECONDS,
    });
    if !check.folder.is_empty() {
        json["cwd"] = json!(check.folder);
    }
    json
}

/// Pretty JSON would give each word of a command a line of its own.
fn with_commands_on_one_line(spec: &Value) -> String {
    let is_string = |line: &&str| line.trim_start().starts_with('"');
    let pretty = format!("{spec:#}");
    let mut lines = pretty.lines().peekable();
    let mut text = String::new();
    while let Some(line) = lines.next() {
        text += line;
        if line.ends_with('[') && lines.peek().is_some_and(is_string) {
            let mut words = Vec::new();
            while let Some(word) = lines.next_if(is_string) {
                words.push(word.trim());
            }
            let closing_bracket = lines.next().unwrap_or_default();
            text += &words.join(" ");
            text += closing_bracket.trim();
        }
        text.push('\n');
    }
    text.trim_end().into()
}
