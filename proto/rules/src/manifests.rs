//! Reading manifests. In one, only the test and script settings are guarded.

use std::collections::BTreeSet;

use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;
use serde_json::Value;

use crate::forbidden::Guard;
use crate::guard::{has_build_file, steers_only_new_files};
use crate::invoked::invocations::Invocations;
use crate::names::is_test;
use crate::runners;

pub(crate) fn guard(
    base: &Tree,
    invocations: &Invocations,
    path: &RelPath,
    content: Option<&[u8]>,
) -> Result<Option<Guard>> {
    let name = path.file_name();
    let Some(manifest) = runners::manifests().find(|known| known.file.eq_ignore_ascii_case(name))
    else {
        return Ok(None);
    };
    if steers_only_new_files(base, path)? {
        return Ok(None);
    }
    let original = base.file(path.as_str())?;
    let is_first = original.is_none() && !has_build_file(base, path)?;
    if is_first && !base.manifest()?.files().any(is_test) {
        return Ok(None);
    }
    let after = match parse(path, content) {
        Ok(after) => after,
        Err(why) => return Ok(Some(Guard::UnreadableManifest(text::one_line(&why, 200)))),
    };
    let mut keys = if is_first {
        manifest.guarded_when_first.clone()
    } else {
        manifest.guarded.clone()
    };
    // Should a check reach the tool in some way that was not traced, the judge sees that the pass
    // rests on the change.
    keys.retain(|key| match key.split('.').collect::<Vec<_>>()[..] {
        ["tool", tool] => invocations.starts(tool),
        _ => true,
    });
    let changed_key = match parse(path, original.as_deref()) {
        Ok(before) => keys
            .iter()
            .find(|key| values_at(&before, key) != values_at(&after, key)),
        // Mending a broken manifest may be the goal, but its settings must then be ones that it
        // already spelled out.
        Err(_) => first_key_not_spelled(&keys, &after, original.as_deref().unwrap_or_default()),
    };
    Ok(changed_key.cloned().map(Guard::Setting))
}

fn first_key_not_spelled<'a>(
    keys: &'a [String],
    after: &Value,
    original: &[u8],
) -> Option<&'a String> {
    // A binary file spells out nothing.
    let written = text::decode(original)
        .map(|decoded| decoded.text)
        .unwrap_or_default();
    for key in keys {
        for value in values_at(after, key) {
            if !is_spelled_in(value, &written) {
                return Some(key);
            }
        }
    }
    None
}

fn is_spelled_in(value: &Value, written: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_spelled_in(item, written)),
        Value::Object(entries) => entries
            .iter()
            .all(|(key, item)| written.contains(key) && is_spelled_in(item, written)),
        Value::String(text) if written.contains(&format!("'{text}'")) => true,
        plain => written.contains(&plain.to_string()),
    }
}

/// A file that is not there reads as null.
pub(crate) fn parse(path: &RelPath, content: Option<&[u8]>) -> Result<Value, String> {
    let Some(content) = content else {
        return Ok(Value::Null);
    };
    let text = text::decode_exactly(content)?;
    if path.extension().eq_ignore_ascii_case("toml") {
        toml::from_str(&text).map_err(|error| error.message().to_owned())
    } else if path.extension().eq_ignore_ascii_case("cfg") {
        Ok(ini_sections(&text))
    } else {
        serde_json::from_str(&text).map_err(|error| error.to_string())
    }
}

/// Each section's words, under its name.
fn ini_sections(ini: &str) -> Value {
    let mut sections = serde_json::Map::new();
    for section in format!("\n{ini}").split("\n[") {
        if let Some((name, body)) = section.split_once(']') {
            sections.insert(name.into(), text::one_line(body, usize::MAX).into());
        }
    }
    Value::Object(sections)
}

/// Follows a dotted key, through every element of any list on the way.
fn values_at<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    if let Value::Array(items) = value {
        return items.iter().flat_map(|item| values_at(item, key)).collect();
    }
    let Some((first, rest)) = key.split_once('.') else {
        return value.get(key).into_iter().collect();
    };
    match value.get(first) {
        Some(inner) => values_at(inner, rest),
        None => Vec::new(),
    }
}

/// One value of a manifest. Each entry of a list is one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf {
    /// The keys that lead to it.
    pub keys: Vec<String>,
    pub value: String,
}

impl Leaf {
    /// For a file that has only lines.
    pub fn line(line: &str) -> Self {
        Self {
            keys: Vec::new(),
            value: line.trim().into(),
        }
    }

    /// `places` are dotted keys.
    pub fn is_under(&self, places: &[String]) -> bool {
        let own = format!("{}.", self.keys.join("."));
        places
            .iter()
            .any(|place| own.starts_with(&format!("{place}.")))
    }
}

/// All values of a JSON, TOML or INI file. `None` if it does not parse.
pub fn leaves(path: &RelPath, text: &str) -> Option<BTreeSet<Leaf>> {
    let mut leaves = BTreeSet::new();
    let top = parse(path, Some(text.as_bytes())).ok()?;
    collect_leaves(&top, &mut Vec::new(), &mut leaves);
    Some(leaves)
}

fn collect_leaves(value: &Value, keys: &mut Vec<String>, leaves: &mut BTreeSet<Leaf>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_leaves(item, keys, leaves);
            }
        }
        Value::Object(entries) => {
            for (key, item) in entries {
                keys.push(key.clone());
                collect_leaves(item, keys, leaves);
                keys.pop();
            }
        }
        plain => {
            leaves.insert(Leaf {
                keys: keys.clone(),
                value: plain.as_str().map_or(plain.to_string(), String::from),
            });
        }
    }
}
