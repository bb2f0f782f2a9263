//! `run`.

use std::fmt::Display;
use std::time::Duration;

use agentloop_exec::{Ending, SHELL_NAME};
use agentloop_models::ToolSpec;
use agentloop_project::{Project, differences};
use agentloop_text as text;
use serde::Deserialize;

use super::desk::{Desk, ToolError};
use super::schema::Schema;
use crate::keeping::Start;
use crate::prompt::failures;

const USUAL_SECONDS: f64 = 300.0;
/// A day. The job's own limit usually comes first.
const LONGEST_SECONDS: f64 = 86_400.0;
/// What a command line can hold on every system.
const MAX_COMMAND_BYTES: usize = 30_000;
const KEPT_START_BYTES: usize = 4000;
const KEPT_END_BYTES: usize = 6000;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub command: String,
    /// In seconds.
    pub timeout: Option<f64>,
}

impl Run {
    pub fn spec() -> ToolSpec {
        let description = format!(
            "A {SHELL_NAME} command at the project's top, with no network, read-only git and a \
             fresh temp folder. Its changes to the project are kept. If it fails, a finish in the \
             same reply is not taken"
        );
        Schema::new("run", description)
            .needs(&["command"])
            .takes("timeout", "number")
            .spec()
    }

    pub async fn perform(self, desk: &mut Desk<'_>) -> Result<String, ToolError> {
        if !desk.brief.has_shell {
            return Err("You cannot run commands here. Finishing runs the checks.".into());
        }
        if self.command.len() > MAX_COMMAND_BYTES || self.command.contains('\0') {
            return Err("A command may have 30,000 bytes and no NUL. Write it to a file.".into());
        }
        desk.check_room()?;
        let seconds = self
            .timeout
            .filter(|seconds| *seconds > 0.0)
            .unwrap_or(USUAL_SECONDS);
        let timeout = Duration::from_secs_f64(seconds.min(LONGEST_SECONDS));
        // It can take long, and the edits before it must not depend on the worker's outliving it.
        desk.brief.ledger.checkpoint(desk.work).await?;
        let mut done = desk
            .workshop
            .run(desk.work.draft(), &self.command, timeout)
            .await?;

        let mut result = failures::show(done.install_failure.as_slice(), "", 3000);
        result += &start_and_end(done.finished.output.trim_end());
        match done.finished.ending {
            Ending::Exited(code) => result += &format!("\n[exit code {code}]"),
            Ending::TimedOut => result += &format!("\n[ended after its timeout of {seconds} s]"),
            Ending::Stopped(excess) if excess.is_about_disk() => {
                result += &format!("\n[{excess}; all of its changes are undone]");
            }
            Ending::Stopped(excess) => result += &format!("\n[{excess}]"),
            Ending::NotStarted(_) => {}
        }
        if !self.command.contains("chmod") {
            keep_modes(&desk.work.project, &mut done.draft.project)?;
        }
        let start = Start::of(desk);
        let lost = start.lost_by_command(desk, &done.draft.project)?;
        if !lost.is_empty() {
            start.go_back(desk, &lost);
            done.draft = desk.work.draft();
            done.undone.push("all of its changes".into());
            done.undone.extend(lost.iter().map(ToString::to_string));
        }
        let before = &desk.work.project;
        let after = &done.draft.project;
        let (mut changed, mut new, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for path in differences(&before.edits, &after.edits) {
            match (before.file(path)?, after.file(path)?) {
                (None, _) => new.push(path.clone()),
                (_, None) => removed.push(path.clone()),
                _ => changed.push(path.clone()),
            }
        }
        result += &note("changed", &changed);
        result += &note("new", &new);
        result += &note("removed", &removed);
        result += &note("ignored, so gone before the checks", &done.left_out);
        result += &note("undone", &done.undone);
        desk.work.memory.known_whole.extend(new);

        let has_failed = !done.finished.succeeded() || !done.undone.is_empty();
        desk.work.adopt(done.draft);
        let result = result.trim_start_matches('\n').to_owned();
        if has_failed {
            Err(result.into())
        } else {
            Ok(result)
        }
    }
}

/// Writing a new file and moving it over an old one loses the old one's mode, which nobody means.
fn keep_modes(before: &Project, after: &mut Project) -> agentloop_proto::Result<()> {
    let changed = differences(&before.edits, &after.edits);
    for path in changed.into_iter().cloned().collect::<Vec<_>>() {
        if let (Some(old), Some(mut new)) = (before.file(&path)?, after.file(&path)?) {
            new.mode = old.mode;
            after.set(path, Some(new));
        }
    }
    Ok(())
}

fn note(title: &str, items: &[impl Display]) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!("\n[{title}: {}]", text::list(items, 8))
}

/// Lines stay exactly as they are, since the model may copy them into an edit.
fn start_and_end(output: &str) -> String {
    if output.len() <= KEPT_START_BYTES + KEPT_END_BYTES {
        return output.into();
    }
    let start = &output[..output.floor_char_boundary(KEPT_START_BYTES)];
    let end = &output[output.ceil_char_boundary(output.len() - KEPT_END_BYTES)..];
    let left_out = output.len() - start.len() - end.len();
    format!("{start}\n[{left_out} bytes left out]\n{end}")
}
