//! `agentloop evolve`.

use agentloop_lab::{Evolution, Lab, Plan, read_suite};
use agentloop_proto::Result;
use clap::{Args, value_parser};

use crate::commands::lab_session::{LabArgs, LabSession};
use crate::render;
use crate::settings::Settings;

#[derive(Args)]
pub struct EvolveArgs {
    /// The most model calls to make in all
    #[arg(long, value_name = "CALLS", default_value_t = 1000)]
    budget: u32,
    /// How many strategies to ask for
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = value_parser!(u32).range(1..=8))]
    candidates: u32,
    /// How often to run each held-out goal [default: the fewest that can tell]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    repeat: Option<u32>,
    #[command(flatten)]
    lab: LabArgs,
}

pub async fn run(args: EvolveArgs, settings: &Settings) -> Result<()> {
    let goals = read_suite(&args.lab.dir)?;
    let plan = Plan::new(goals, args.candidates, args.repeat, args.budget)?;
    render::note(format!(
        "{} training and {} held-out goals: up to {} jobs, within {} calls",
        plan.training.len(),
        plan.held_out.len(),
        plan.most_jobs(),
        plan.budget
    ));
    let session = LabSession::start(args.lab, settings).await?;
    let evolved = evolve(&session.lab, plan).await;
    session.close().await;
    evolved
}

async fn evolve(lab: &Lab, plan: Plan) -> Result<()> {
    let mut evolution = Evolution::open(lab, plan).await?;
    let evolved = challenge_and_promote(&mut evolution).await;
    render::note(format!(
        "{} calls were used; the strategies are in {}",
        evolution.calls_used(),
        lab.root.path().display()
    ));
    evolved
}

async fn challenge_and_promote(evolution: &mut Evolution<'_>) -> Result<()> {
    let finding = evolution.challenge().await?;
    let current = evolution.challenged_version();
    let Some(finding) = finding else {
        render::line(format!(
            "Strategy {current} stays: no candidate did better in training, \
             so the held-out goals were not used."
        ));
        return evolution.conclude(None).await;
    };
    let candidate = finding.candidate;
    render::line(format!(
        "Strategy {current} against strategy {candidate} on the held-out goals. {}",
        finding.held_out
    ));
    if finding.is_promoted() {
        evolution.conclude(Some(&finding)).await?;
        render::line(format!(
            "Strategy {candidate} is promoted. `ctl strategy use {current}` goes back."
        ));
    } else {
        render::line(format!("Strategy {current} stays."));
        evolution.conclude(None).await?;
    }
    Ok(())
}
