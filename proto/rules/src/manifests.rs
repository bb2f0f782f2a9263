//! In a manifest, only the test and script settings are guarded.

use serde_json::Value;

use super::guard::{Guard, has_build_file, is_test};
use crate::runners;
use agentloop_files::snapshot::Tree;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;

pub(super) fn guard(base: &Tree, path: &RelPath, content: Option<&[u8]>) -> Result<Option<Guard>> {
    let mut manifests = runners::tools()
        .iter()
        .filter_map(|tool| tool.manifest.as_ref());
    let Some(manifest) = manifests.find(|known| known.file.eq_ignore_ascii_case(path.file_name()))
    else {
        return Ok(None);
    };
    let original = base.file(path.as_str())?;
    let is_first = original.is_none() && !has_build_file(base, path)?;
    if is_first && !base.manifest()?.files().any(is_test) {
        return Ok(None);
    }
    let after = match parse(path, content) {
        Ok(after) => after,
        Err(why) => return Ok(Some(Guard::UnreadableManifest(text::one_line(&why, 200)))),
    };
    let before = parse(path, original.as_deref());
    let written = String::from_utf8_lossy(original.as_deref().unwrap_or_default());
    let is_changed = |key: &&String| match &before {
        Ok(before) => values_at(before, key) != values_at(&after, key),
        // Mending a broken manifest may be the goal, but its settings must then be ones that it already spelled out.
        Err(_) => !values_at(&after, key)
            .into_iter()
            .all(|value| is_spelled_in(value, &written)),
    };
    let keys = if is_first {
        &manifest.guarded_when_first
    } else {
        &manifest.guarded
    };
    Ok(keys.iter().find(is_changed).cloned().map(Guard::Setting))
}

fn is_spelled_in(value: &Value, written: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_spelled_in(item, written)),
        Value::Object(entries) => entries
            .iter()
            .all(|(key, item)| written.contains(key) && is_spelled_in(item, written)),
        plain => {
            written.contains(&plain.to_string())
                || plain
                    .as_str()
                    .is_some_and(|text| written.contains(&format!("'{text}'")))
        }
    }
}

pub(super) fn parse(path: &RelPath, content: Option<&[u8]>) -> Result<Value, String> {
    let Some(content) = content else {
        return Ok(Value::Null);
    };
    let text = text::decode_exactly(content)?;
    if path.extension().eq_ignore_ascii_case("toml") {
        toml::from_str(&text).map_err(|error| error.message().to_owned())
    } else if path.extension().eq_ignore_ascii_case("cfg") {
        let sections = format!("\n{text}");
        let sections = sections
            .split("\n[")
            .filter_map(|section| section.split_once(']'));
        Ok(sections
            .map(|(name, body)| (name, text::one_line(body, usize::MAX)))
            .collect())
    } else {
        serde_json::from_str(&text).map_err(|error| error.to_string())
    }
}

/// Follows a dotted key, through every element of any list on the way.
fn values_at<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    let (first, rest) = key
        .split_once('.')
        .map_or((key, None), |(first, rest)| (first, Some(rest)));
    match (value, value.get(first), rest) {
        (Value::Array(items), ..) => items.iter().flat_map(|item| values_at(item, key)).collect(),
        (_, Some(inner), Some(rest)) => values_at(inner, rest),
        (_, found, _) => found.into_iter().collect(),
    }
}
