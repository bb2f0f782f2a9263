//! Where a setting comes from: a flag, then an `AGENTLOOP_` variable, then `agentloop.toml`.
//!
//! The file's values become the flags' defaults, so each option is defined and checked in one place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_coordinator::{Ceilings, Channel, Config, DailyCaps, Mode, Price, Prices};
use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_root::Root;
use agentloop_text as text;
use clap::{
    Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, builder::BoolishValueParser,
    parser::ValueSource,
};
use serde::Deserialize;

use crate::args::{Arguments, Command, PolicyArgs};

const WITH_SETTINGS: [&str; 8] = [
    "run",
    "validate",
    "bench",
    "evolve",
    "worker",
    "coordinator",
    "doctor",
    "ctl",
];
/// Flags that say where to start or what to do this once.
const NOT_IN_FILE: [&str; 3] = ["root", "connect", "status"];

/// The parts of `agentloop.toml` that have no flag.
#[derive(Default, Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    ceilings: Ceilings,
    prices: BTreeMap<String, Price>,
    allowed_paths: Vec<PathBuf>,
    pub notify: Vec<Channel>,
}

const TABLES: [&str; 4] = ["ceilings", "prices", "allowed_paths", "notify"];

/// Where `run` keeps its jobs, lessons and settings.
pub fn data_folder() -> PathBuf {
    let given = std::env::var_os("AGENTLOOP_DATA")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    given.unwrap_or_else(|| {
        dirs::data_local_dir()
            .unwrap_or_else(std::env::temp_dir)
            .join("agentloop")
    })
}

impl Settings {
    pub fn coordinator(&self, root: &Root, mode: Mode, policy: Option<&PolicyArgs>) -> Config {
        let mut config = Config::new(root.clone(), mode);
        (config.ceilings, config.prices) = (self.ceilings, Prices::with(self.prices.clone()));
        config.allowed_paths = self
            .allowed_paths
            .iter()
            .map(|folder| root.path().join(folder))
            .collect();
        if let Some(policy) = policy {
            config.caps = DailyCaps {
                calls: policy.daily_cap,
                cost_usd: policy.daily_cost_cap,
                time_zone: policy.time_zone.clone(),
            };
            (config.poll, config.lease, config.listen) =
                (policy.poll, policy.lease_seconds, policy.listen);
            (config.web, config.metrics, config.notify) =
                (policy.web, policy.metrics, self.notify.clone());
        }
        config
    }
}

pub fn parse_arguments() -> Result<(Command, Settings)> {
    let with_settings = |change: &dyn Fn(Arg) -> Arg, program: clap::Command| {
        program.mut_subcommands(|command| {
            if WITH_SETTINGS.contains(&command.get_name()) {
                command.mut_args(change)
            } else {
                command
            }
        })
    };
    let program = with_settings(&with_variable, Arguments::command());
    let mut matches = program.clone().get_matches();
    let mut settings = Settings::default();
    if let Some(file) = settings_file(&matches)?
        && let Some(bytes) = disk::read_if_present(&file)?
    {
        let defaults;
        (defaults, settings) =
            read(&bytes).map_err(|why| Error::bad_input(format!("{}: {why}", file.display())))?;
        let with_default = |arg: Arg| match defaults.get(arg.get_id().as_str()) {
            Some(values) => arg.default_values(values.clone()),
            None => arg,
        };
        matches = with_settings(&with_default, program).get_matches();
    }
    let mut command = Arguments::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit())
        .command;
    if let (Command::Ctl(ctl), Some((_, given))) = (&mut command, matches.subcommand()) {
        match (given.value_source("root"), given.value_source("connect")) {
            (Some(ValueSource::CommandLine), Some(ValueSource::EnvVariable)) => ctl.connect = None,
            (Some(ValueSource::EnvVariable), Some(ValueSource::CommandLine)) => ctl.root = None,
            _ => {}
        }
    }
    Ok((command, settings))
}

fn with_variable(arg: Arg) -> Arg {
    let name = format!("AGENTLOOP_{}", arg.get_id().as_str().to_uppercase());
    if arg.is_positional() || std::env::var_os(&name).is_none_or(|value| value.is_empty()) {
        return arg;
    }
    let is_switch = matches!(arg.get_action(), ArgAction::SetTrue);
    let arg = arg.env(name).hide_env(true);
    if is_switch {
        arg.value_parser(BoolishValueParser::new())
    } else {
        arg
    }
}

fn settings_file(matches: &ArgMatches) -> Result<Option<PathBuf>> {
    let Some((name, given)) = matches
        .subcommand()
        .filter(|(name, _)| WITH_SETTINGS.contains(name))
    else {
        return Ok(None);
    };
    let folder = |id: &str| {
        given
            .try_get_one::<PathBuf>(id)
            .ok()
            .flatten()
            .map(PathBuf::as_path)
    };
    Ok(match (folder("root"), name) {
        (Some(root), _) => Some(Root::new(root)?.settings()),
        (None, "ctl") => None,
        (None, _) => Some(
            Root::for_one_job(folder("sandbox").unwrap_or(&data_folder()), &data_folder())?
                .settings(),
        ),
    })
}

/// The values for flags, as they would be typed, and the rest.
fn read(bytes: &[u8]) -> Result<(BTreeMap<String, Vec<String>>, Settings), String> {
    let content = text::decode_exactly(bytes)?;
    // toml's own message quotes the line, which may hold a password.
    let explain = |error: toml::de::Error| {
        let line = error.span().map_or(0, |span| {
            content[..content.floor_char_boundary(span.start)]
                .matches('\n')
                .count()
                + 1
        });
        let hint = if error.message().contains("escape") || error.message().contains("unicode") {
            ". Put a Windows path in single quotes"
        } else {
            ""
        };
        format!("line {line}: {}{hint}", error.message())
    };
    let (table, settings): (toml::Table, Settings) = (
        toml::from_str(&content).map_err(explain)?,
        toml::from_str(&content).map_err(explain)?,
    );
    if let Some((model, _)) = settings.prices.iter().find(|(_, price)| !price.is_valid()) {
        return Err(format!(
            "a price of {model} is below 0",
            model = text::quoted(model)
        ));
    }
    if !settings.ceilings.are_positive() {
        return Err("each of the ceilings must be above 0".into());
    }
    let program = Arguments::command();
    let flags = program
        .find_subcommand("worker")
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    let flags: BTreeMap<_, _> = flags
        .map(|arg| (arg.get_id().as_str(), arg))
        .filter(|(id, _)| !NOT_IN_FILE.contains(id))
        .collect();
    let mut defaults = BTreeMap::new();
    for (key, value) in table
        .iter()
        .filter(|(key, _)| !TABLES.contains(&key.as_str()))
    {
        let id = key.replace('-', "_");
        let Some(flag) = flags.get(&*id) else {
            let meant = text::closest(&id, flags.keys().copied().chain(TABLES));
            let fix = meant.map_or(
                "The keys are the flags of `agentloop worker --help`, with _ for -".into(),
                |meant| format!("Did you mean {meant}?", meant = text::quoted(meant)),
            );
            return Err(format!("unknown key {key}. {fix}", key = text::quoted(key)));
        };
        defaults.insert(
            id,
            as_typed(flag, value).map_err(|why| format!("{key}: {why}"))?,
        );
    }
    Ok((defaults, settings))
}

fn as_typed(flag: &Arg, value: &toml::Value) -> Result<Vec<String>, String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let typed: Vec<_> = items
        .iter()
        .map(|item| item.as_str().map_or(item.to_string(), String::from))
        .collect();
    match flag.get_action() {
        ArgAction::SetTrue => {
            return value
                .as_bool()
                .map(|_| typed)
                .ok_or("give true or false".into());
        }
        ArgAction::Set if value.is_array() || value.is_table() => {
            return Err("give one value".into());
        }
        _ => {}
    }
    let words = typed
        .iter()
        .map(|text| format!("--{}={text}", flag.get_long().unwrap_or_default()));
    let tried = clap::Command::new("settings")
        .no_binary_name(true)
        .arg(flag.clone())
        .try_get_matches_from(words);
    let explain = |error: clap::Error| {
        text::one_line(
            error
                .to_string()
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: "),
            300,
        )
    };
    tried.map(|_| typed.clone()).map_err(explain)
}

pub fn require_root(path: &Path) -> Result<Root> {
    let root = Root::new(path)?;
    if root.database().is_file() {
        return Ok(root);
    }
    let what = if root.credential().exists() {
        "a remote worker's root; its queue is on the coordinator"
    } else {
        "not a root: it has no state/agentloop.db"
    };
    Err(Error::bad_input(format!(
        "{} is {what}. Check --root; `submit` and `worker` create a new one",
        root.path().display()
    )))
}
