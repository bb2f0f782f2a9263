//! The command line. The doc comments are the help, and `docs/cli.md` is generated from them.

mod options;
mod verbs;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
pub use options::{HostArgs, ModelArgs, PolicyArgs};
pub use verbs::{StrategyVerb, TokenVerb, Verb};

/// Has a model edit a private copy of your files until your checks pass.
///
/// Each option can also be set as a variable, such as AGENTLOOP_DAILY_CAP, or in the root's agentloop.toml, as
/// daily_cap. A flag wins, then a variable.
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
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one spec, and print its summary
    Run(Run),
    /// Run a spec's setup and checks, and show the first prompt, without calling a model
    Validate(Validate),
    /// Write a starting spec for the git repository that you are in
    Init(Init),
    /// Work on a root's queue, serving it too unless a coordinator does; or work for a remote coordinator
    Worker(Worker),
    /// Serve a root's queue to workers, without running jobs
    Coordinator(Coordinator),
    /// Submit, watch and steer jobs
    #[command(visible_alias = "jobctl")]
    Ctl(Ctl),
    /// Run every spec in a folder, and report the pass rate and what a solved job costs
    Bench(Bench),
    /// Have the advisor propose strategies, and adopt one only if it wins on held-out goals
    Evolve(Evolve),
    /// Check that this machine is ready, and say how to fix what is not
    Doctor(Doctor),
    /// Print the JSON Schema of a spec
    Schema,
    /// Print a script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
    /// Print the reference of all commands as Markdown
    #[command(hide = true)]
    Reference,
}

impl Command {
    /// What its traces are filed under.
    pub fn role(&self) -> &'static str {
        match self {
            Self::Coordinator(_) => "coordinator",
            Self::Ctl(_) => "ctl",
            _ => "worker",
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// The spec file
    pub spec: PathBuf,
    /// The folder for workspace/, runs/ and STOP [default: a new one in your data folder]
    #[arg(long, value_name = "DIR")]
    pub sandbox: Option<PathBuf>,
    /// Use recorded replies in place of a model: a job's runs/replies.jsonl
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub host: HostArgs,
}

#[derive(Args)]
pub struct Validate {
    /// The spec file
    pub spec: PathBuf,
    /// Accepted so that a `run` command line works here too
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub host: HostArgs,
}

#[derive(Args)]
pub struct Init {
    /// The spec file to write
    #[arg(default_value = "agentloop.json")]
    pub file: PathBuf,
    /// What must be true afterwards
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "Make the failing tests pass by fixing the code that they test."
    )]
    pub goal: String,
}

#[derive(Args)]
pub struct Worker {
    /// The folder that holds the queue and the workspaces
    #[arg(long, value_name = "DIR")]
    pub root: PathBuf,
    /// Join a remote coordinator, with a string from `ctl token create --role worker`. Needed only the first time
    #[arg(long, value_name = "STRING")]
    pub connect: Option<String>,
    /// How many jobs to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub slots: u16,
    /// Exit when nothing can run now
    #[arg(long)]
    pub stop_when_idle: bool,
    /// Print the status as JSON and exit
    #[arg(long)]
    pub status: bool,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub host: HostArgs,
}

#[derive(Args)]
pub struct Coordinator {
    /// The folder that holds the queue
    #[arg(long, value_name = "DIR")]
    pub root: PathBuf,
    #[command(flatten)]
    pub policy: PolicyArgs,
}

#[derive(Args)]
pub struct Ctl {
    /// The queue's folder on this machine. The service need not be running
    #[arg(long, value_name = "DIR", global = true)]
    pub root: Option<PathBuf>,
    /// A remote coordinator, as a string from `ctl token create --role operator`
    #[arg(long, value_name = "STRING", global = true)]
    pub connect: Option<String>,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Args)]
pub struct Doctor {
    /// The root to check [default: your data folder, which `run` uses]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub host: HostArgs,
}

#[derive(Args)]
pub struct Bench {
    /// How often to run each spec
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub repeat: u32,
    /// The strategy to run under [default: the one in use]
    #[arg(long, value_name = "VERSION")]
    pub strategy: Option<u32>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub lab: LabArgs,
}

#[derive(Args)]
pub struct Evolve {
    /// The most model calls to make in all
    #[arg(long, value_name = "CALLS", default_value_t = 1000)]
    pub budget: u32,
    /// How many strategies to ask for
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=8))]
    pub candidates: u32,
    /// How often to run each held-out goal [default: the fewest that can tell]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub repeat: Option<u32>,
    #[command(flatten)]
    pub lab: LabArgs,
}

#[derive(Args)]
pub struct LabArgs {
    /// The folder of specs
    pub dir: PathBuf,
    /// The root that keeps the results. If it has workers online, they run the jobs [default: bench in your data folder]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// How many jobs to run at once, without workers
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub slots: u16,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub host: HostArgs,
}
