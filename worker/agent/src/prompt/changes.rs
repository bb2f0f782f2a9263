//! How two states of a project differ, for a model or a person to read.

use std::time::Duration;

use agentloop_project::{Project, differences};
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;
use similar::TextDiff;

/// Less would show too little of a file.
const LEAST_SHARE_BYTES: usize = 400;

pub struct Described {
    /// The first few names.
    pub files: String,
    pub patch: String,
}

/// Each file gets its share of the budget, so that one large change hides no other. Secrets are
/// masked.
pub fn between(before: &Project, after: &Project, budget: usize) -> Result<Described> {
    let (before, after) = (&before.masked(), &after.masked());
    let paths = differences(&before.edits, &after.edits);
    let mut patch = String::new();
    let shown = &paths[..paths.len().min(budget / LEAST_SHARE_BYTES)];
    for (index, path) in shown.iter().enumerate() {
        let share = budget.saturating_sub(patch.len()) / (shown.len() - index);
        let lines = diff(before, after, path)?;
        let lines = lines.trim_end_matches('\n');
        patch += &format!("diff --git {path}\n{}\n", text::start_of(lines, share));
    }
    if shown.len() < paths.len() {
        let others = text::count(paths.len() - shown.len(), "more file");
        patch += &format!("[{others} left out]\n");
    }
    let files = if paths.is_empty() {
        "nothing".into()
    } else {
        text::list(paths, 4)
    };
    Ok(Described { files, patch })
}

fn diff(before: &Project, after: &Project, path: &RelPath) -> Result<String> {
    let (Some(old), Some(new)) = (text_or_empty(before, path)?, text_or_empty(after, path)?) else {
        return Ok("(a binary file)".into());
    };
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(&old, &new);
    Ok(diff.unified_diff().to_string())
}

/// Empty for a file that is absent, and `None` for a binary one.
fn text_or_empty(project: &Project, path: &RelPath) -> Result<Option<String>> {
    Ok(match project.file(path)? {
        Some(content) => content.text(),
        None => Some(String::new()),
    })
}
