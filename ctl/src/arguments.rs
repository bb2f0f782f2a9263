//! Where an option's value comes from: a flag, then an `AGENTLOOP_` variable, then
//! `agentloop.toml`.
//!
//! The arguments are parsed once to find the file. Its values then become the flags' defaults, and
//! the arguments are parsed again. So each option is defined and checked in one place.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_root::Root;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use crate::commands::{Arguments, Command};
use crate::folders::{data_folder, default_root};
use crate::settings::Settings;
use crate::settings_file;

/// The commands whose options may also come from variables and the file.
const WITH_SETTINGS: [&str; 9] = [
    "run",
    "validate",
    "bench",
    "evolve",
    "worker",
    "coordinator",
    "doctor",
    "ctl",
    "mcp",
];

/// Those of them that work on the default root. It has the settings of `run`, unless it has its own.
const WITH_DEFAULT_ROOT: [&str; 5] = ["worker", "coordinator", "doctor", "ctl", "mcp"];

pub struct Invocation {
    pub arguments: Arguments,
    pub settings: Settings,
}

pub fn parse() -> Result<Invocation> {
    let program = change_options(Arguments::command(), &with_variable);
    let mut matches = program.clone().get_matches();
    let mut settings = Settings::default();
    if let Some(path) = settings_path(&matches)?
        && let Some(bytes) = disk::read_if_present(&path)?
    {
        let file = settings_file::read(&bytes, &Arguments::command())
            .map_err(|why| Error::bad_input(format!("{}: {why}", path.display())))?;
        let with_default = |option: Arg| match file.flag_values.get(option.get_id().as_str()) {
            Some(values) => option.default_values(values.clone()),
            None => option,
        };
        matches = change_options(program, &with_default).get_matches();
        settings = file.settings;
    }
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match (&mut arguments.command, matches.subcommand()) {
        (Command::Ctl(ctl), Some((_, given))) => {
            ctl.place.prefer_flag_to_variable(given);
            ctl.job_of_verb = job_of_verb(given);
        }
        (Command::Mcp(mcp), Some((_, given))) => mcp.place.prefer_flag_to_variable(given),
        _ => {}
    }
    Ok(Invocation {
        arguments,
        settings,
    })
}

fn change_options(program: clap::Command, change: &dyn Fn(Arg) -> Arg) -> clap::Command {
    program.mut_args(change).mut_subcommands(|command| {
        if WITH_SETTINGS.contains(&command.get_name()) {
            command.mut_args(change)
        } else {
            command
        }
    })
}

fn with_variable(option: Arg) -> Arg {
    let name = format!("AGENTLOOP_{}", option.get_id().as_str().to_uppercase());
    let is_set = std::env::var_os(&name).is_some_and(|value| !value.is_empty());
    if option.is_positional() || !is_set {
        return option;
    }
    let option = option.env(name).hide_env(true);
    if matches!(option.get_action(), ArgAction::SetTrue) {
        option.value_parser(BoolishValueParser::new())
    } else {
        option
    }
}

/// Every verb that is about one job calls that argument `job`. `submit --after` goes to where
/// that job is, too.
fn job_of_verb(ctl: &ArgMatches) -> Option<String> {
    let (_verb, given) = ctl.subcommand()?;
    // The error says that this verb has no such argument.
    let value_of = |id| given.try_get_one(id).unwrap_or_default().cloned();
    value_of("job").or(value_of("after"))
}

fn settings_path(matches: &ArgMatches) -> Result<Option<PathBuf>> {
    let Some((command, given)) = matches.subcommand() else {
        return Ok(None);
    };
    if !WITH_SETTINGS.contains(&command) {
        return Ok(None);
    }
    if let Some(root) = folder_option(given, "root") {
        return Ok(Some(Root::new(root)?.settings()));
    }
    let is_remote = || given.contains_id("connect") || given.contains_id("connect_file");
    if matches!(command, "ctl" | "mcp") && is_remote() {
        return Ok(None);
    }
    let shared = data_folder();
    let own = match folder_option(given, "sandbox") {
        Some(sandbox) => sandbox.clone(),
        None if WITH_DEFAULT_ROOT.contains(&command) => default_root(),
        None => shared.clone(),
    };
    Ok(Some(Root::for_one_job(&own, &shared)?.settings()))
}

fn folder_option<'a>(given: &'a ArgMatches, id: &str) -> Option<&'a PathBuf> {
    // The error says that this command has no such option.
    given.try_get_one(id).unwrap_or_default()
}
