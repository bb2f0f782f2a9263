//! A benchmark run as `bench --json` and `ctl runs --json` print it.

use agentloop_proto::v1::{Run, TrialResult};
use agentloop_report::benchmark::{Score, Scored};
use serde_json::{Value, json};

pub fn run_as_json(run: &Run) -> Value {
    let mut all = json!(Score::of(&run.trials));
    all["run_id"] = run.run_id.into();
    all["label"] = run.label.clone().into();
    all["strategy"] = run.strategy.into();
    all["jobs"] = run.trials.iter().map(job_as_json).collect();
    all
}

fn job_as_json(trial: &TrialResult) -> Value {
    let outcome = if trial.status().has_ended() {
        Some(trial.outcome().name())
    } else {
        None
    };
    json!({
        "goal": trial.goal(),
        "job_id": trial.job_id,
        "outcome": outcome,
        "solvable": trial.is_solvable(),
        "llm_calls": trial.llm_calls,
        "seconds": trial.seconds,
    })
}
