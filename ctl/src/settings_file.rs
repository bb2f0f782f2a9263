//! Reading `agentloop.toml`, whose keys are the flags of `worker` and a few tables.

use std::collections::BTreeMap;

use agentloop_text as text;
use clap::{Arg, ArgAction};

use crate::settings::Settings;

/// Flags that say where to start or what to do this once.
const NOT_IN_FILE: [&str; 4] = ["root", "connect", "connect_file", "status"];

pub struct SettingsFile {
    /// The values for flags, by the flag's id and as they would be typed.
    pub flag_values: BTreeMap<String, Vec<String>>,
    pub settings: Settings,
}

pub fn read(bytes: &[u8], program: &clap::Command) -> Result<SettingsFile, String> {
    let content = text::decode_exactly(bytes)?;
    let table: toml::Table = toml::from_str(&content).map_err(|error| explain(&error, &content))?;
    let settings: Settings = toml::from_str(&content).map_err(|error| explain(&error, &content))?;
    settings.validate()?;
    let flags = flags_by_id(program);
    let mut flag_values = BTreeMap::new();
    for (key, value) in &table {
        if Settings::KEYS.contains(&key.as_str()) {
            continue;
        }
        let id = key.replace('-', "_");
        let Some(flag) = flags.get(id.as_str()) else {
            let known = flags.keys().copied().chain(Settings::KEYS);
            let fix = match text::closest(&id, known) {
                Some(meant) => format!("Did you mean {}?", text::quoted(meant)),
                None => "The keys are the flags of `agentloop worker --help`, with _ for -".into(),
            };
            return Err(format!("unknown key {}. {fix}", text::quoted(key)));
        };
        let typed = as_typed(flag, value).map_err(|why| format!("{key}: {why}"))?;
        flag_values.insert(id, typed);
    }
    Ok(SettingsFile {
        flag_values,
        settings,
    })
}

/// toml's own message quotes the line, which may hold a password.
fn explain(error: &toml::de::Error, content: &str) -> String {
    let line = match error.span() {
        Some(span) => {
            let before = &content[..content.floor_char_boundary(span.start)];
            before.matches('\n').count() + 1
        }
        None => 0,
    };
    let said = error.message();
    // toml's errors have no kinds, and the words only decide whether a hint is added.
    if said.contains("escape") || said.contains("unicode") {
        format!("line {line}: {said}. Put a Windows path in single quotes")
    } else {
        format!("line {line}: {said}")
    }
}

fn flags_by_id(program: &clap::Command) -> BTreeMap<&str, &Arg> {
    let worker = program
        .find_subcommand("worker")
        .expect("there is a worker command");
    let mut flags = BTreeMap::new();
    for flag in program.get_arguments().chain(worker.get_arguments()) {
        let id = flag.get_id().as_str();
        if !NOT_IN_FILE.contains(&id) {
            flags.insert(id, flag);
        }
    }
    flags
}

fn as_typed(flag: &Arg, value: &toml::Value) -> Result<Vec<String>, String> {
    let typed = match value {
        toml::Value::Array(items) => items.iter().map(as_word).collect(),
        single => vec![as_word(single)],
    };
    match flag.get_action() {
        ArgAction::SetTrue if value.is_bool() => {}
        ArgAction::SetTrue => return Err("give true or false".into()),
        ArgAction::Set if value.is_array() || value.is_table() => {
            return Err("give one value".into());
        }
        _ => try_on_flag(flag, &typed)?,
    }
    Ok(typed)
}

fn as_word(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Has the flag's own parser check the values, so that the error can name the file and the key.
fn try_on_flag(flag: &Arg, values: &[String]) -> Result<(), String> {
    let name = flag.get_long().unwrap_or_default();
    let words = values.iter().map(|value| format!("--{name}={value}"));
    let alone = clap::Command::new("settings")
        .no_binary_name(true)
        .arg(flag.clone());
    let Err(error) = alone.try_get_matches_from(words) else {
        return Ok(());
    };
    let full = error.to_string();
    let first_paragraph = full.split("\n\n").next().unwrap_or_default();
    Err(text::one_line(
        first_paragraph.trim_start_matches("error: "),
        300,
    ))
}
