//! `agentloop ctl`.

mod diff;
mod discard;
mod fetch;
mod list;
mod logs;
mod notify;
mod open;
mod retry;
mod runs;
mod show;
mod steer;
mod strategy;
mod submit;
mod token;
mod upkeep;
mod usage;
mod workers;

use agentloop_coordinator::Mode;
use agentloop_proto::link::Link;
use agentloop_proto::v1::GetStatusRequest;
use agentloop_proto::{Error, Result};
use agentloop_root::Root;

use crate::args::{Ctl, Verb};
use crate::connection::Target;
use crate::settings::{Settings, require_root};
use crate::{Ending, render};

pub async fn dispatch(args: Ctl, settings: &Settings) -> Result<Ending> {
    let target = match (args.root, args.connect) {
        (None, Some(remote)) => Target::Remote(remote.parse()?),
        (Some(path), None) => {
            let may_be_new = matches!(args.verb, Verb::Submit { .. } | Verb::Notify(_))
                && !Root::new(&path)?.credential().exists();
            let root = if may_be_new {
                Root::new(&path)?
            } else {
                require_root(&path)?
            };
            Target::Root(settings.coordinator(&root, Mode::OneCall, None).into())
        }
        _ => {
            return Err(Error::bad_input(
                "give either --root DIR or --connect STRING, or set AGENTLOOP_ROOT",
            ));
        }
    };
    let is_remote = target.root().is_none();
    match args.verb {
        Verb::Submit { specs, wait } => return submit::run(&target, &specs, wait).await,
        Verb::Notify(_) => return notify::test(target.root(), settings).await,
        Verb::Open { print } => target.with(async |link| open::run(link, print).await).await,
        Verb::Logs { job, follow } => logs::run(&target, &job, follow).await,
        Verb::List {
            status,
            limit,
            json,
        } => {
            target
                .with(async |link| list::run(link, status, limit, json).await)
                .await
        }
        Verb::Show { job, json } => {
            target
                .with(async |link| show::run(link, job, json).await)
                .await
        }
        Verb::Hold { job, reason } => {
            target
                .with(async |link| steer::hold(link, job, reason).await)
                .await
        }
        Verb::Resume { job } => {
            target
                .with(async |link| steer::resume(link, job).await)
                .await
        }
        Verb::Cancel { job } => {
            target
                .with(async |link| steer::cancel(link, job).await)
                .await
        }
        Verb::Answer {
            job,
            question_id,
            text,
        } => {
            target
                .with(async |link| steer::answer(link, job, question_id, text).await)
                .await
        }
        Verb::Retry { job } => {
            target
                .with(async |link| retry::run(link, job, is_remote).await)
                .await
        }
        Verb::Diff { job, full, output } => {
            target
                .with(async |link| diff::run(link, job, full, output).await)
                .await
        }
        Verb::Fetch { job, to } => {
            target
                .with(async |link| fetch::run(link, job, to).await)
                .await
        }
        Verb::Discard { job, yes } => {
            target
                .with(async |link| discard::run(link, job, yes).await)
                .await
        }
        Verb::Workers { json } => {
            target
                .with(async |link| workers::run(link, json).await)
                .await
        }
        Verb::Status => target.with(print_status).await,
        Verb::Usage { job, days, json } => {
            target
                .with(async |link| usage::run(link, job, days, json).await)
                .await
        }
        Verb::Prune {
            older_than,
            dry_run,
        } => {
            target
                .with(async |link| upkeep::prune(link, older_than, dry_run).await)
                .await
        }
        Verb::Backup { dir } => {
            target
                .with(async |link| upkeep::backup(link, &dir).await)
                .await
        }
        Verb::Runs { json } => target.with(async |link| runs::list(link, json).await).await,
        Verb::Compare {
            first,
            second,
            json,
        } => {
            target
                .with(async |link| runs::compare(link, first, second, json).await)
                .await
        }
        Verb::Lessons { json } => {
            target
                .with(async |link| runs::lessons(link, json).await)
                .await
        }
        Verb::Strategy(verb) => {
            target
                .with(async |link| strategy::run(link, verb).await)
                .await
        }
        Verb::Token(verb) => target.with(async |link| token::run(link, verb).await).await,
    }
    .map(|()| Ending::Success)
}

pub async fn print_status(link: &Link) -> Result<()> {
    render::json(&serde_json::json!(
        link.admin()
            .get_status(GetStatusRequest {})
            .await?
            .into_inner()
    ));
    Ok(())
}
