//! Reading a spec, and the rules that span several keys.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;
use serde_json::Value;

use crate::diagnostic::parse_json;
use crate::service;
use crate::spec::Spec;

pub const MAX_SPEC_BYTES: usize = 1 << 20;
const MAX_ATTEMPTS: u32 = 16;
const TOO_LARGE: &str =
    "a spec may be at most 1 MiB. Put long material in a file among the job's files";

/// The text of a spec file, however an editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = disk::read_at_most(path, MAX_SPEC_BYTES)
        .cannot("read the spec", path)
        .map_err(|error| error.with_kind(ErrorKind::BadInput))?;
    bytes
        .as_deref()
        .ok_or(TOO_LARGE)
        .and_then(text::decode_exactly)
        .map(String::from)
        .map_err(|why| Error::bad_input(format!("{}: {why}", path.display())))
}

impl Spec {
    /// `name` is what errors call the spec.
    pub fn parse(json: &str, name: &str) -> Result<Self> {
        parse(json.trim_start_matches('\u{feff}'))
            .map_err(|why| Error::bad_input(format!("{name}{why}")))
    }
}

/// The text of the same spec with another goal. A commit message that was written for the spec's
/// own goal goes with that.
pub fn with_goal(json: &str, name: &str, goal: &str) -> Result<String> {
    let naming_the_spec = |why| Error::bad_input(format!("{name}{why}"));
    let json = json.trim_start_matches('\u{feff}');
    // The person's own text is read first, so that an error shows its place there.
    let written = read_keys(json).map_err(naming_the_spec)?;
    let mut keys: Value = parse_json(json).map_err(naming_the_spec)?;
    keys["goal"] = goal.into();
    if !written.goal.is_empty()
        && written.goal != goal
        && let Some(Value::Object(repo)) = keys.get_mut("repo")
    {
        repo.shift_remove("commit_message");
    }
    Ok(keys.to_string())
}

/// The text of a spec less the keys that cannot change how its checks run on the base.
pub fn without_task(json: &str) -> String {
    const OF_THE_TASK: [&str; 14] = [
        "$schema",
        "attempts",
        "base_ref",
        "benchmark",
        "commit_message",
        "constraints",
        "context",
        "goal",
        "id",
        "max_files_changed",
        "require_new_test",
        "review",
        "shell",
        "stop",
    ];
    let Ok(mut keys) = parse_json::<Value>(json.trim_start_matches('\u{feff}')) else {
        return json.into();
    };
    for pointer in ["", "/repo"] {
        if let Some(Value::Object(object)) = keys.pointer_mut(pointer) {
            object.retain(|key, _| !OF_THE_TASK.contains(&key.as_str()));
        }
    }
    keys.to_string()
}

/// An error is worded to follow the spec's name.
fn parse(json: &str) -> Result<Spec, String> {
    let mut spec = read_keys(json)?;
    lift_repo_keys(&mut spec).map_err(|why| format!(": {why}"))?;
    validate(&spec).map_err(|why| format!(": {why}"))?;
    Ok(spec)
}

fn read_keys(json: &str) -> Result<Spec, String> {
    if json.len() > MAX_SPEC_BYTES {
        return Err(format!(": {TOO_LARGE}"));
    }
    if json.trim().is_empty() {
        return Err(": it is empty. A spec needs \"goal\" and \"checks\"".into());
    }
    if let Some(place) = list_in_place_of_object(&parse_json(json)?) {
        return Err(format!(": {place} must be an object in {{ }}, not a list"));
    }
    parse_json(json)
}

/// serde would fill a struct from a list, field by field.
fn list_in_place_of_object(spec: &Value) -> Option<String> {
    const OBJECTS: [&str; 7] = [
        "/stop",
        "/repo",
        "/repo/refresh",
        "/refresh",
        "/requires",
        "/holdout",
        "/benchmark",
    ];
    if spec.is_array() {
        return Some("the spec".into());
    }
    let mut pointers = Vec::from(OBJECTS.map(String::from));
    for list in ["/checks", "/holdout/checks", "/services", "/repo/services"] {
        if let Some(Value::Array(checks)) = spec.pointer(list) {
            pointers.extend((0..checks.len()).map(|index| format!("{list}/{index}")));
        }
    }
    let found = pointers
        .iter()
        .find(|pointer| spec.pointer(pointer).is_some_and(Value::is_array))?;
    Some(found[1..].replace('/', "."))
}

/// Moves the keys that a repo job writes inside `repo` to the top, where other jobs have them.
fn lift_repo_keys(spec: &mut Spec) -> Result<(), String> {
    let Some(repo) = &mut spec.repo else {
        return Ok(());
    };
    lift("writable", &mut repo.writable, &mut spec.writable)?;
    lift("protected", &mut repo.protected, &mut spec.protected)?;
    lift("context", &mut repo.context, &mut spec.context)?;
    lift(
        "expose_to_checks",
        &mut repo.expose_to_checks,
        &mut spec.expose_to_checks,
    )?;
    // It says where the job runs, as `requires` does, so it may stand at the top level too.
    if repo.image.is_some() {
        lift("image", &mut repo.image, &mut spec.image)?;
    }
    lift("setup", &mut repo.setup, &mut spec.setup)?;
    lift("services", &mut repo.services, &mut spec.services)?;
    lift("fix", &mut repo.fix, &mut spec.fix)?;
    lift("refresh", &mut repo.refresh, &mut spec.refresh)?;
    lift(
        "max_files_changed",
        &mut repo.max_files_changed,
        &mut spec.max_files_changed,
    )?;
    spec.reuse_setup = repo.reuse_setup.or(spec.reuse_setup);
    spec.shell = repo.shell.or(spec.shell);
    spec.allow_test_changes = repo.allow_test_changes.or(spec.allow_test_changes);
    Ok(())
}

fn lift<T>(key: &str, in_repo: &mut Option<T>, at_top: &mut Option<T>) -> Result<(), String> {
    if at_top.is_some() {
        return Err(format!(
            "{key}: with \"repo\", this key belongs inside it. Move it to repo.{key}"
        ));
    }
    *at_top = in_repo.take();
    Ok(())
}

fn validate(spec: &Spec) -> Result<(), String> {
    const ADD_A_CHECK: &str =
        r#"at least one check is needed, such as {"type": "command", "argv": ["npm", "test"]}"#;
    let fault = |key: &str, why: &str| Err(format!("{key}: {why}"));
    if spec.attempts() > MAX_ATTEMPTS {
        return fault("attempts", "at most 16 can run side by side");
    }
    if spec.goal.trim().is_empty() {
        return fault(
            "goal",
            "it is missing or empty. Say what must be true afterwards, here or with --goal",
        );
    }
    if spec.checks.is_empty() {
        return fault("checks", ADD_A_CHECK);
    }
    if let Some(holdout) = &spec.holdout
        && holdout.checks.is_empty()
    {
        return fault("holdout.checks", ADD_A_CHECK);
    }
    let mut hidden = spec.hidden_commands();
    if hidden.any(|command| !command.may_fail.patterns().is_empty()) {
        let why = "hidden checks do not run on the base, so \"may_fail\" can excuse nothing";
        return fault("holdout.checks", why);
    }
    if spec.require_new_test && spec.commands().next().is_none() {
        return fault("require_new_test", "no check runs tests. Add one that does");
    }
    if let Some(why) = service::fault(spec.services()) {
        return fault("services", &why);
    }
    let has_one_call = spec.limits().max_llm_calls < 2;
    if spec.review && has_one_call {
        let why = "the second reader needs a call of its own. Raise stop.max_llm_calls";
        return fault("review", why);
    }
    if spec.repo.is_some() && spec.seed_dir.is_some() {
        return fault(
            "seed_dir",
            "the files come from \"repo\" or from here. Keep one",
        );
    }
    if let Some(writable) = &spec.writable
        && writable.patterns().is_empty()
    {
        let why = "an empty list lets the model write nothing. \
                   Name some files, or leave the key out to allow all";
        return fault("writable", why);
    }
    if let Some(repo) = &spec.repo
        && let Some(message) = &repo.commit_message
        && (message.trim().is_empty() || message.contains('\0'))
    {
        let why = "git cannot use it. Write some text, or leave the key out";
        return fault("repo.commit_message", why);
    }
    for folder in spec.written_folders() {
        if folder.text.trim().is_empty() {
            return fault(
                folder.key,
                "it is empty. Name a folder; \".\" is the spec's own",
            );
        }
        if folder.text.contains(char::is_control) {
            let shown = text::quoted(folder.text);
            let why = format!(r"a backslash in {shown} was read as an escape. Write \\, or use /");
            return fault(folder.key, &why);
        }
    }
    Ok(())
}
