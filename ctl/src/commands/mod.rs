//! The commands other than `ctl`.

mod coordinator;
mod doctor;
mod init;
mod join;
mod one_job;
mod reference;
mod run;
mod validate;
mod worker;

use agentloop_proto::Result;
use agentloop_spec::Spec;
use clap::CommandFactory;

use crate::args::{Arguments, Command};
use crate::settings::Settings;
use crate::{Ending, lab, render, verbs};

pub async fn dispatch(command: Command, settings: Settings) -> Result<Ending> {
    match command {
        Command::Run(args) => return run::run(args, &settings).await,
        Command::Validate(args) => return validate::run(args, &settings).await,
        Command::Doctor(args) => return doctor::run(args).await,
        Command::Ctl(args) => return verbs::dispatch(args, &settings).await,
        Command::Bench(args) => lab::bench::run(args, &settings).await?,
        Command::Evolve(args) => lab::evolve::run(args, &settings).await?,
        Command::Init(args) => init::run(&args)?,
        Command::Worker(args) => worker::run(args, &settings).await?,
        Command::Coordinator(args) => coordinator::run(args, &settings).await?,
        Command::Schema => render::json(&Spec::json_schema()),
        Command::Reference => render::raw(reference::markdown()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "agentloop", &mut script);
            render::raw(script);
        }
    }
    Ok(Ending::Success)
}
