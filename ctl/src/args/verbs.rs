use std::path::PathBuf;

use agentloop_proto::v1::{Role, Status};
use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::options::above_zero;

/// JOB is a job's id, or any unique start of it.
#[derive(Subcommand)]
pub enum Verb {
    /// Queue specs, and print each job's id. Their files are read now
    Submit {
        #[arg(value_name = "SPEC", required = true)]
        specs: Vec<PathBuf>,
        /// Follow each job, and print its summary in place of its id
        #[arg(long)]
        wait: bool,
    },
    /// List jobs, newest first
    List {
        /// Only jobs with this status
        #[arg(long, value_parser = PossibleValuesParser::new(Status::ALL.map(Status::name)).try_map(|name| name.parse::<Status>()))]
        status: Option<Status>,
        /// The most jobs to list [default: 50; with --json, all]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show where a job stands. Here and below, JOB is an id or any unique start of one
    Show {
        job: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a job's log
    Logs {
        job: String,
        /// Go on until the job ends
        #[arg(long, short)]
        follow: bool,
    },
    /// Hold a queued job now, or a running one at the end of its round
    Hold {
        job: String,
        /// A note for `show`
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true,
            allow_hyphen_values = true
        )]
        reason: String,
    },
    /// Continue a held or needs_human job from its last round
    Resume { job: String },
    /// End a queued, held or needs_human job
    Cancel { job: String },
    /// Answer one of the model's questions
    Answer {
        job: String,
        question_id: u32,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Queue a new job from the same spec, with the answers so far, and print its id
    Retry { job: String },
    /// Show what a job has changed, also before it has ended
    Diff {
        job: String,
        /// Add the patch, which `git apply` takes
        #[arg(long)]
        full: bool,
        /// Write the patch to a file. In Windows PowerShell, > would change its encoding
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Bring a result to this machine: the branch into its repository, or a seed job's files into a folder
    Fetch {
        job: String,
        /// Another clone of the repository, or the new folder [default: the job's id]
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
    /// Remove an ended job's workspace and branch
    Discard {
        job: String,
        /// Confirm it
        #[arg(long)]
        yes: bool,
    },
    /// List the workers
    Workers {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the queue's counts and today's use of its caps, as JSON
    Status,
    /// Show calls, tokens and dollars by day and model
    Usage {
        /// Only this job's
        job: Option<String>,
        /// How many days, today included
        #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
        days: u32,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Free the workspaces of ended jobs. Results, diffs, branches and runs/ stay
    Prune {
        /// Only jobs that ended at least this many days ago
        #[arg(long, value_name = "DAYS", default_value_t = 7.0)]
        older_than: f64,
        /// Only print which
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy the root's data to a new folder, also while the service runs. The copy works as a root
    Backup { dir: PathBuf },
    /// Open the web page in a browser, signed in
    Open {
        /// Only print the link
        #[arg(long)]
        print: bool,
    },
    /// List benchmark runs
    Runs {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Compare two benchmark runs, goal by goal
    Compare {
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        first: u32,
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        second: u32,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the lessons, with how the jobs that saw them ended
    Lessons {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// See and choose how the model is prompted
    #[command(subcommand)]
    Strategy(StrategyVerb),
    /// Try the notifications
    #[command(subcommand)]
    Notify(NotifyVerb),
    /// Make, list and revoke connect strings
    #[command(subcommand)]
    Token(TokenVerb),
}

#[derive(Subcommand)]
pub enum NotifyVerb {
    /// Send a test message to each channel in agentloop.toml
    Test,
}

#[derive(Subcommand)]
pub enum TokenVerb {
    /// Print a new connect string
    Create {
        /// A worker's string lets any number of workers join until it expires; an operator's is for `ctl --connect`
        #[arg(long, value_parser = PossibleValuesParser::new(["worker", "operator"]).map(|name| if name == "worker" { Role::Worker } else { Role::Operator }))]
        role: Role,
        /// How long it works [default: 1 for a worker, 90 for an operator]
        #[arg(long, value_name = "DAYS", value_parser = above_zero)]
        expires_in: Option<f64>,
        /// Where other machines reach the coordinator [default: from its --listen]
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
        /// A note for `token list`
        #[arg(long, value_name = "TEXT")]
        name: Option<String>,
    },
    /// List tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token at once
    Revoke { id: String },
}

#[derive(Subcommand)]
pub enum StrategyVerb {
    /// List the versions
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a version, by default the one in use, as JSON
    Show { version: Option<u32> },
    /// Give new jobs this version, which may be an earlier one
    Use {
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        version: u32,
    },
    /// Store a JSON file like those from `show` as a new version, and print its number
    Add { file: PathBuf },
}
