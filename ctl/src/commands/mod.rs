//! The program's commands. The doc comments are the help, and `docs/cli.md` is generated from them.
//!
//! A new command is a file here with its arguments and its `run`, a variant of [`Command`], and a
//! line in [`Command::run`]. One that only talks to a coordinator belongs in `verbs/` instead.

mod bench;
mod coordinator;
mod doctor;
mod evolve;
mod init;
mod join;
mod lab_session;
mod mcp;
mod one_job;
mod reference;
mod run;
mod service;
mod validate;
mod worker;
mod worker_status;

use agentloop_proto::Result;
use agentloop_spec::Spec;
use clap::{CommandFactory, Parser, Subcommand};

use crate::ending::Ending;
use crate::settings::Settings;
use crate::{render, verbs};

/// Has a model edit a private copy of your files until your checks pass.
///
/// Each option can also be set as a variable, such as AGENTLOOP_DAILY_CAP, or in the root's
/// agentloop.toml, as daily_cap. A flag wins, then a variable.
#[derive(Parser)]
#[command(
    name = "agentloop",
    bin_name = "agentloop",
    version,
    max_term_width = 110
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Say on stderr what the program is doing. RUST_LOG, if set, decides in its place
    #[arg(long, global = true, display_order = 900)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one spec or goal, and print its summary
    Run(run::RunArgs),
    /// Run a spec's setup and checks, and show the first prompt, without calling a model
    Validate(validate::ValidateArgs),
    /// Write a starting spec for the git repository that you are in
    Init(init::InitArgs),
    /// Work on a root's queue, serving it too unless a coordinator does; or work for a remote
    /// coordinator
    Worker(worker::WorkerArgs),
    /// Serve a root's queue to workers, without running jobs
    Coordinator(coordinator::CoordinatorArgs),
    /// Submit, watch and steer jobs
    #[command(visible_alias = "jobctl")]
    Ctl(verbs::CtlArgs),
    /// Serve MCP on stdio, so that another agent can queue jobs and read their results
    Mcp(mcp::McpArgs),
    /// Run every spec in a folder, and report the pass rate and what a solved job costs
    Bench(bench::BenchArgs),
    /// Have the advisor propose strategies, and adopt one only if it wins on held-out goals
    Evolve(evolve::EvolveArgs),
    /// Check that this machine is ready, and say how to fix what is not
    Doctor(doctor::DoctorArgs),
    /// Print the JSON Schema of a spec
    Schema,
    /// Print a script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
    /// Print the reference of all commands as Markdown
    #[command(hide = true)]
    Reference,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<Ending> {
        match self {
            // These can fall short without an error.
            Self::Run(args) => return run::run(args, settings).await,
            Self::Doctor(args) => return doctor::run(args).await,
            Self::Ctl(args) => return verbs::run(args, settings).await,

            Self::Validate(args) => validate::run(args, settings).await?,
            Self::Bench(args) => bench::run(args, settings).await?,
            Self::Evolve(args) => evolve::run(args, settings).await?,
            Self::Mcp(args) => mcp::run(args, settings).await?,
            Self::Init(args) => init::run(&args)?,
            Self::Worker(args) => worker::run(args, settings).await?,
            Self::Coordinator(args) => coordinator::run(args, settings).await?,
            Self::Schema => render::json(&Spec::json_schema()),
            Self::Reference => render::raw(reference::markdown(Arguments::command())),
            Self::Completions { shell } => print_completions(shell),
        }
        Ok(Ending::Success)
    }

    /// What its traces are filed under.
    pub fn role(&self) -> &'static str {
        match self {
            Self::Coordinator(_) => "coordinator",
            Self::Ctl(_) | Self::Mcp(_) => "ctl",
            _ => "worker",
        }
    }
}

fn print_completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "agentloop", &mut script);
    render::raw(script);
}
