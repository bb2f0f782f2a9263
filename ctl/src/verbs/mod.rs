//! `agentloop ctl`: the verbs that talk to a coordinator. The doc comments are the help.
//!
//! A new verb is a file here with its arguments and its `run`, a variant of [`Verb`], and a line in
//! `run_connected`. `retry.rs` is a short example. Then regenerate `docs/cli.md`.

mod backup;
mod branch_history;
mod compare;
mod diff;
mod discard;
mod fetch;
mod lessons;
mod list;
mod logs;
mod notify;
mod open;
mod prune;
mod publish;
mod retry;
mod revise;
mod runs;
pub mod sequel;
mod show;
pub mod status;
mod steer;
mod strategy;
mod submit;
mod token;
mod usage;
mod workers;

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use clap::{Args, Subcommand};

use crate::ending::Ending;
use crate::place::Place;
use crate::run_index;
use crate::settings::Settings;

#[derive(Args)]
pub struct CtlArgs {
    #[command(flatten)]
    pub place: Place,
    /// The job that the verb is about, if it is about one.
    #[arg(skip)]
    pub job_of_verb: Option<String>,
    #[command(subcommand)]
    verb: Verb,
}

/// JOB is a job's id, or any unique start of it.
#[derive(Subcommand)]
pub enum Verb {
    /// Queue specs or goals, and print each job's id. Their files are read now
    Submit(submit::SubmitArgs),
    /// List jobs, newest first. Without --root or --connect, also those of `run`
    List(list::ListArgs),
    /// Show where a job stands. Here and below, JOB is an id or any unique start of one
    Show(show::ShowArgs),
    /// Print a job's log
    Logs(logs::LogsArgs),
    /// Hold a queued job now, or a running one before its next model call
    Hold(steer::HoldArgs),
    /// Continue a held or needs_human job from its last round
    Resume(steer::ResumeArgs),
    /// End a queued, held or needs_human job, or with --force a running one
    Cancel(steer::CancelArgs),
    /// Take the change of a NEEDS_REVIEW job as it is. The job becomes done, and keeps that outcome
    Accept(steer::AcceptArgs),
    /// Answer one of the model's questions
    Answer(steer::AnswerArgs),
    /// Queue a new job from the same spec, with the answers so far, and print its id
    Retry(retry::RetryArgs),
    /// Queue a job that goes on from an ended one's edits and adds to its branch, and print its id
    Revise(revise::ReviseArgs),
    /// Queue a job that checks an ended one's change on today's base, and print its id
    Rebase(sequel::RebaseArgs),
    /// Show what a job has changed, also before it has ended
    Diff(diff::DiffArgs),
    /// Bring a result to this machine: the branch into its repository, or a seed job's files into a
    /// folder
    Fetch(fetch::FetchArgs),
    /// Push a job's branch, never by force, and open or update its pull request on GitHub or Gitea
    Publish(publish::PublishArgs),
    /// Remove an ended job's workspace, branch and frozen files
    Discard(discard::DiscardArgs),
    /// List the workers
    Workers(workers::WorkersArgs),
    /// Print the queue's counts and today's use of its caps, as JSON
    Status,
    /// Show calls, tokens and dollars by day and model
    Usage(usage::UsageArgs),
    /// Free the workspaces and exposed files of ended jobs. Results, diffs, branches and runs/ stay
    Prune(prune::PruneArgs),
    /// Copy the root's data to a new folder, also while the service runs. The copy works as a root
    Backup(backup::BackupArgs),
    /// Open the web page in a browser, signed in
    Open(open::OpenArgs),
    /// List benchmark runs
    Runs(runs::RunsArgs),
    /// Compare two benchmark runs, goal by goal
    Compare(compare::CompareArgs),
    /// List the lessons, with how the jobs that saw them ended
    Lessons(lessons::LessonsArgs),
    /// See and choose how the model is prompted
    #[command(subcommand)]
    Strategy(strategy::StrategyVerb),
    /// Try the notifications
    #[command(subcommand)]
    Notify(notify::NotifyVerb),
    /// Make, list and revoke connect strings
    #[command(subcommand)]
    Token(token::TokenVerb),
}

pub async fn run(args: CtlArgs, settings: &Settings) -> Result<Ending> {
    let may_be_new = matches!(args.verb, Verb::Submit(_) | Verb::Notify(_));
    let target = match &args.job_of_verb {
        Some(job) => args.place.target_with(job, settings).await?,
        None => args.place.target(settings, may_be_new)?,
    };
    match args.verb {
        // These wait without holding the root open, or need several coordinators or none.
        Verb::List(list) => list::run(&target, &args.place, settings, list).await,
        Verb::Submit(args) => submit::run(&target, args).await,
        Verb::Logs(args) => logs::run(&target, args).await,
        Verb::Publish(args) => publish::run(&target, args).await,
        Verb::Revise(args) => revise::run(&target, args).await,
        Verb::Notify(notify::NotifyVerb::Test) => notify::test(target.root(), settings).await,
        verb => {
            let is_remote = target.root().is_none();
            target
                .with(async |link| {
                    run_connected(verb, link, is_remote).await?;
                    run_index::note_new_jobs(&target, link).await
                })
                .await?;
            Ok(Ending::Success)
        }
    }
}

async fn run_connected(verb: Verb, link: &Link, is_remote: bool) -> Result<()> {
    match verb {
        Verb::Show(args) => show::run(link, args).await,
        Verb::Hold(args) => steer::hold(link, args).await,
        Verb::Resume(args) => steer::resume(link, args).await,
        Verb::Cancel(args) => steer::cancel(link, args).await,
        Verb::Accept(args) => steer::accept(link, args).await,
        Verb::Answer(args) => steer::answer(link, args).await,
        Verb::Retry(args) => retry::run(link, args, is_remote).await,
        Verb::Rebase(args) => sequel::run_rebase(link, args).await,
        Verb::Diff(args) => diff::run(link, args).await,
        Verb::Fetch(args) => fetch::run(link, args).await,
        Verb::Discard(args) => discard::run(link, args).await,
        Verb::Workers(args) => workers::run(link, args).await,
        Verb::Usage(args) => usage::run(link, args).await,
        Verb::Prune(args) => prune::run(link, args).await,
        Verb::Backup(args) => backup::run(link, args).await,
        Verb::Open(args) => open::run(link, args).await,
        Verb::Runs(args) => runs::run(link, args).await,
        Verb::Compare(args) => compare::run(link, args).await,
        Verb::Lessons(args) => lessons::run(link, args).await,
        Verb::Status => status::run(link).await,
        Verb::Strategy(verb) => strategy::run(link, verb).await,
        Verb::Token(verb) => token::run(link, verb).await,
        Verb::List(_)
        | Verb::Submit(_)
        | Verb::Logs(_)
        | Verb::Publish(_)
        | Verb::Revise(_)
        | Verb::Notify(_) => {
            unreachable!("`run` takes these")
        }
    }
}
