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
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use crate::commands::{Arguments, Command};
use crate::settings::{Settings, data_folder};
use crate::settings_file;
use crate::verbs::CtlArgs;

/// The commands whose options may also come from variables and the file.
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
    if let Command::Ctl(ctl) = &mut arguments.command
        && let Some(given) = matches.subcommand_matches("ctl")
    {
        prefer_flag_to_variable(ctl, given);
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

/// `--root` and `--connect` exclude each other, so the flag for one sets aside the other's
/// variable.
fn prefer_flag_to_variable(ctl: &mut CtlArgs, given: &ArgMatches) {
    use ValueSource::{CommandLine, EnvVariable};
    match (given.value_source("root"), given.value_source("connect")) {
        (Some(CommandLine), Some(EnvVariable)) => ctl.connect = None,
        (Some(EnvVariable), Some(CommandLine)) => ctl.root = None,
        _ => {}
    }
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
    if command == "ctl" {
        return Ok(None);
    }
    let shared = data_folder();
    let own = folder_option(given, "sandbox").unwrap_or(&shared);
    Ok(Some(Root::for_one_job(own, &shared)?.settings()))
}

fn folder_option<'a>(given: &'a ArgMatches, id: &str) -> Option<&'a PathBuf> {
    // The error says that this command has no such option.
    given.try_get_one(id).unwrap_or_default()
}
