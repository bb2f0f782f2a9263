use agentloop_proto::Result;
use agentloop_proto::v1::Run;
use agentloop_report::benchmark::Score;
use agentloop_report::benchmark::Scored;
use serde_json::{Value, json};

use super::runner::Runner;
use super::suite;
use crate::args::Bench;
use crate::render;
use crate::settings::Settings;

pub async fn run(args: Bench, settings: &Settings) -> Result<()> {
    let goals = suite::read(&args.lab.dir)?;
    let mut runner = Runner::start(args.lab, settings).await?;
    let ran = runner
        .run("", &goals, args.repeat, args.strategy.unwrap_or(0), false)
        .await;
    let root = runner.root.path().display().to_string();
    runner.close().await;
    let run = ran?;
    if args.json {
        render::json(&as_json(&run));
    } else {
        render::line(Score::of(&run.trials).to_string());
    }
    render::note(format!(
        "this is run {0}, under strategy {1}. To compare: agentloop ctl --root \"{root}\" compare OTHER {0}",
        run.run_id, run.strategy
    ));
    Ok(())
}

pub fn as_json(run: &Run) -> Value {
    let mut all = json!(Score::of(&run.trials));
    let job = |it: &agentloop_proto::v1::TrialResult| {
        let outcome = it.status().has_ended().then(|| it.outcome().name());
        json!({"goal": it.goal(), "job_id": it.job_id, "outcome": outcome, "solvable": it.is_solvable(), "llm_calls": it.llm_calls, "seconds": it.seconds})
    };
    (all["run_id"], all["label"], all["strategy"]) = (
        run.run_id.into(),
        run.label.clone().into(),
        run.strategy.into(),
    );
    all["jobs"] = run.trials.iter().map(job).collect();
    all
}
