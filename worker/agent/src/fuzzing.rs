//! What holds for any reply and any file. `tests/fuzz` looks for exceptions.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use agentloop_models::MAX_ACTIONS;
use agentloop_project::{Content, Project};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use crate::editing::change::{Change, Edit, Write};
use crate::editing::editor::Editor;
use crate::tags;

static EMPTY: LazyLock<(Project, PathRules)> = LazyLock::new(|| {
    let project = Project::in_memory([]).unwrap();
    let spec = r#"{"goal": "g", "checks": [{"type": "file_exists", "path": "a"}]}"#;
    let spec = Spec::parse(spec, "spec").unwrap();
    let rules = PathRules::new(&spec, project.base.tree.clone(), &[], false).unwrap();
    (project, rules)
});

/// `file` is what each file that the reply changes has in it before.
pub fn check(reply: &str, file: &[u8]) {
    any_text_can_be_a_body(reply);
    // A BOM that a model writes is dropped, and so is a file's second one.
    if let Some(content) = Content::file(file).text()
        && !content.starts_with('\u{feff}')
    {
        let path = "a.txt".into();
        changes_nothing(&Change::Write(Write { path, content }), file);
    }
    let parsed = tags::parse(reply);
    if !reply.contains('\r') {
        assert_eq!(parsed, tags::parse(&reply.replace('\n', "\r\n")));
    }
    let Ok(tagged) = parsed else { return };
    assert!(tagged.actions.len() <= MAX_ACTIONS);
    for change in tagged.changes().into_iter().take(4) {
        apply(change, file);
        if let Change::Edit(edit) = change {
            check_edit(edit, file);
        }
    }
}

fn any_text_can_be_a_body(body: &str) {
    if body.contains(":own>") || body.contains("```") || body.contains('\r') {
        return;
    }
    let reply = format!("<file:own path=\"a\">\n{body}\n</file:own>");
    let (path, content) = ("a".into(), format!("{body}\n"));
    let written = Change::Write(Write { path, content });
    assert_eq!(tags::parse(&reply).unwrap().changes(), [&written]);
}

fn check_edit(edit: &Edit, file: &[u8]) {
    let as_call = Edit {
        old: edit.old.trim_end().into(),
        new: edit.new.trim_end().into(),
        is_lines: false,
        ..edit.clone()
    };
    apply(&Change::Edit(as_call.clone()), file);
    if edit.old.trim_start_matches('\u{feff}').trim().is_empty() {
        return;
    }
    for mut idle in [edit.clone(), as_call] {
        idle.new = idle.old.clone();
        changes_nothing(&Change::Edit(idle), file);
    }
}

fn changes_nothing(change: &Change, file: &[u8]) {
    if let Some(after) = apply(change, file) {
        let shown = |bytes: &[u8]| bytes.escape_ascii().to_string();
        assert_eq!(shown(&after), shown(file), "{change:?}");
    }
}

/// `None` if the change is refused, or leaves no file.
fn apply(change: &Change, file: &[u8]) -> Option<Vec<u8>> {
    let (empty, rules) = &*EMPTY;
    let path = RelPath::portable(change.path()).ok()?;
    let mut project = empty.clone();
    project.set(path.clone(), Some(Content::file(file)));
    let mut editor = Editor::new(project, BTreeSet::new(), true);
    editor.apply(change, rules).ok()?;
    let after = editor.project.file(&path).unwrap()?.bytes.to_vec();
    let is_exact = |bytes| text::decode(bytes).map(|decoded| decoded.is_exact);
    if is_exact(file) == Some(true) {
        assert_ne!(is_exact(&after), Some(false), "the encoding is spoilt");
    }
    Some(after)
}

#[test]
fn it_holds_for_an_edit() {
    let reply = "<edit path=\"a.py\">\n<old>\nb = 2\n</old>\n<new>\nb = 3\n</new>\n</edit>\n";
    check(reply, b"def a():\r\n\tb = 2\r\n");
}
