//! `edit`, `write`, `delete` and `move`.

use agentloop_admit::{NO_CHEATING, Objection};
use agentloop_models::ToolSpec;
use agentloop_project::{Edits, Project, differences, unmask};
use agentloop_proto::Result;
use agentloop_text as text;

use super::desk::{Desk, ToolError};
use super::schema::Schema;
use crate::editing::change::Change;
use crate::editing::editor::Editor;

const MAX_PROBLEMS_SHOWN: usize = 8;

pub fn specs() -> [ToolSpec; 4] {
    [
        Schema::new(
            "edit",
            "Replaces old, which must occur once. Keep old short",
        )
        .needs(&["path", "old", "new"]),
        Schema::new("write", "A whole file").needs(&["path", "content"]),
        Schema::new("delete", "A file").needs(&["path"]),
        Schema::new("move", "A file or folder").needs(&["from", "to"]),
    ]
    .map(Schema::spec)
}

/// Makes the changes, all or none.
pub fn apply(desk: &mut Desk, changes: &[&Change]) -> Result<String, ToolError> {
    let mut editor = try_out(desk, changes)?;
    let is_unchanged = editor.project.edits == desk.work.project.edits;
    editor.known_whole.extend(desk.just_read.iter().cloned());
    desk.work.project = editor.project;
    desk.work.memory.known_whole = editor.known_whole;
    Ok(if is_unchanged {
        "That changed nothing."
    } else {
        "ok"
    }
    .into())
}

/// The project as it would be after the changes, or everything that is wrong with them.
pub fn try_out(desk: &mut Desk, changes: &[&Change]) -> Result<Editor, ToolError> {
    let mut known_whole = desk.work.memory.known_whole.clone();
    known_whole.retain(|path| !desk.just_read.contains(path));
    // The editor matches and quotes lines, so it too sees only masks.
    let masked = desk.work.project.masked();
    let mut editor = Editor::new(masked.clone(), known_whole, desk.is_from_elsewhere);
    let mut problems = Vec::new();
    for change in changes {
        if let Err(error) = editor.apply(change, desk.brief.rules) {
            problems.push(error.for_model()?);
        }
    }
    let unmasked = unmask(
        &desk.work.project,
        &changed_files(&masked, &editor.project)?,
    )?;
    editor.project = desk.work.project.clone();
    for (path, content) in unmasked.changes {
        editor.project.set(path, content);
    }
    let admission = desk.brief.admission();
    let mut objections = admission.objections(&desk.work.project, &editor.project)?;
    for (path, misuse) in unmasked.misuses {
        objections.push(Objection::MisusedMask(path, misuse));
    }
    problems.extend(objections.iter().map(|objection| format!("{objection}.")));
    if problems.is_empty() {
        return Ok(editor);
    }
    problems.truncate(MAX_PROBLEMS_SHOWN);
    let by_rule =
        |it: &&Objection| matches!(it, Objection::Forbidden(..) | Objection::AltersTest(..));
    if let Some(objection) = objections.iter().find(by_rule) {
        let refusal = desk.work.project.hide_secrets(&objection.to_string());
        desk.work.memory.refusal = Some(text::one_line(&refusal, 400));
        problems.push(NO_CHEATING.into());
    }
    Err(problems.join("\n").into())
}

fn changed_files(before: &Project, after: &Project) -> Result<Edits> {
    let mut changed = Edits::new();
    for path in differences(&before.edits, &after.edits) {
        changed.insert(path.clone(), after.file(path)?);
    }
    Ok(changed)
}
