//! Strategies and benchmark runs. A run's jobs are ordinary ones that carry its id.

use std::collections::BTreeMap;

use agentloop_proto::v1::{
    Attempt, CloseAttemptRequest, ListStrategiesResponse, OpenAttemptResponse, OpenRunRequest, Run,
    SpendHeldOutRequest, Strategy, TrialResult,
};
use agentloop_proto::{Error, ErrorKind, EventKind, Result, random_secret};
use agentloop_text as text;
use serde::{Deserialize, Serialize};

use crate::store::database::{Database, Reader, Transaction};
use crate::store::facts::Fact;

/// Each look at held-out goals is another chance of a lucky promotion.
const HELD_OUT_USES: u32 = 5;

/// How far an open attempt has come.
#[derive(Serialize, Deserialize)]
struct Progress {
    id: String,
    run_by_step: BTreeMap<String, u32>,
}

pub struct Experiments {
    pub database: Database,
}

impl Experiments {
    /// Returns its version.
    pub async fn add_strategy(&self, mut strategy: Strategy) -> Result<u32> {
        refuse_bad_sizes(&strategy)?;
        // The version is not part of the content, by which strategies are told apart.
        strategy.version = 0;
        let mut db = self.database.write().await?;
        let version = db.add_strategy(&strategy).await?;
        db.commit().await?;
        Ok(version)
    }

    pub async fn strategies(&self) -> Result<ListStrategiesResponse> {
        let mut db = self.database.read().await?;
        Ok(ListStrategiesResponse {
            strategies: db.strategies().await?,
            current: db.current_strategy().await?,
        })
    }

    pub async fn use_strategy(&self, version: u32, reason: &str) -> Result<()> {
        let mut db = self.database.write().await?;
        adopt_strategy(&mut db, version, reason).await?;
        db.commit().await
    }

    pub async fn open_attempt(&self, key: String) -> Result<OpenAttemptResponse> {
        let mut db = self.database.write().await?;
        let open = db.fact(Fact::Attempt(&key)).await?;
        let progress = open.unwrap_or_else(|| Progress {
            id: random_secret(),
            run_by_step: BTreeMap::new(),
        });
        db.set_fact(Fact::Attempt(&key), &progress).await?;
        db.commit().await?;
        Ok(OpenAttemptResponse {
            has_begun: !progress.run_by_step.is_empty(),
            attempt: Some(Attempt {
                key,
                id: progress.id,
            }),
        })
    }

    pub async fn close_attempt(&self, request: CloseAttemptRequest) -> Result<()> {
        let attempt = request.attempt.unwrap_or_default();
        let mut db = self.database.write().await?;
        if progress_of(&mut db, &attempt).await?.is_none() {
            return Ok(());
        }
        if let Some(promotion) = request.promotion {
            adopt_strategy(&mut db, promotion.version, &promotion.reason).await?;
        }
        db.forget_fact(Fact::Attempt(&attempt.key)).await?;
        db.commit().await
    }

    /// Returns the run's id.
    pub async fn open_run(&self, request: OpenRunRequest) -> Result<u32> {
        let run = request.run.unwrap_or_default();
        let mut db = self.database.write().await?;
        let Some(attempt) = request.attempt else {
            let run_id = unfinished_or_new_run(&mut db, &request.key, run).await?;
            db.commit().await?;
            return Ok(run_id);
        };
        let Some(mut progress) = progress_of(&mut db, &attempt).await? else {
            return Err(Error::refused(
                "the same command, started elsewhere, has finished this work",
            ));
        };
        if let Some(run_id) = progress.run_by_step.get(&request.step) {
            return Ok(*run_id);
        }
        let run_id = unfinished_or_new_run(&mut db, &request.key, run).await?;
        progress.run_by_step.insert(request.step, run_id);
        db.set_fact(Fact::Attempt(&attempt.key), &progress).await?;
        db.commit().await?;
        Ok(run_id)
    }

    pub async fn run(&self, run_id: u32) -> Result<Run> {
        let mut db = self.database.read().await?;
        let Some(mut run) = db.run(run_id).await? else {
            let message = format!("there is no run {run_id}. `runs` lists them");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        run.trials = trials_of(&mut db, run_id).await?;
        Ok(run)
    }

    pub async fn latest_runs(&self) -> Result<Vec<Run>> {
        let mut db = self.database.read().await?;
        let mut runs = db.latest_runs().await?;
        for run in &mut runs {
            run.trials = trials_of(&mut db, run.run_id).await?;
        }
        Ok(runs)
    }

    /// Returns how many uses are left.
    pub async fn spend_held_out(&self, request: SpendHeldOutRequest) -> Result<u32> {
        let mut db = self.database.write().await?;
        let used = db
            .held_out_uses(&request.goals, &request.request_key)
            .await?;
        if used >= HELD_OUT_USES {
            return Err(Error::refused(format!(
                "a held-out goal has been used {HELD_OUT_USES} times, and is no longer a fair \
                 test. Write new held-out goals"
            )));
        }
        let left = HELD_OUT_USES - used;
        if request.only_ask || request.request_key.is_empty() {
            return Ok(left);
        }
        db.use_held_out(&request.goals, &request.request_key)
            .await?;
        db.commit().await?;
        Ok(left - 1)
    }
}

async fn adopt_strategy(db: &mut Transaction, version: u32, reason: &str) -> Result<()> {
    let version = existing_version(db, version).await?;
    db.set_fact(Fact::Strategy, &version).await?;
    let message = format!("version {version}. {reason}");
    db.log_once(None, EventKind::StrategyUsed, message.trim_end())
        .await
}

/// `None` once it has been closed.
async fn progress_of(db: &mut Transaction, attempt: &Attempt) -> Result<Option<Progress>> {
    let open: Option<Progress> = db.fact(Fact::Attempt(&attempt.key)).await?;
    Ok(open.filter(|progress| progress.id == attempt.id))
}

async fn unfinished_or_new_run(db: &mut Transaction, key: &str, mut run: Run) -> Result<u32> {
    run.label = text::one_line(&run.label, 200);
    run.strategy = existing_version(db, run.strategy).await?;
    match db.unfinished_run(key, run.strategy).await? {
        Some(run_id) => Ok(run_id),
        None => db.insert_run(key, &run).await,
    }
}

fn refuse_bad_sizes(strategy: &Strategy) -> Result<()> {
    let lesson_bytes: usize = strategy.lessons.iter().map(String::len).sum();
    let prompt_bytes = strategy.guidance.len() + lesson_bytes;
    if prompt_bytes > 4000 || strategy.note.len() > 1000 || strategy.first_model.len() > 200 {
        return Err(Error::bad_input(
            "a strategy's guidance and lessons may have 4000 bytes in all, and its note 1000",
        ));
    }
    if strategy.context_bytes != 0 && !(2000..=200_000).contains(&strategy.context_bytes) {
        return Err(Error::bad_input(
            "context_bytes must be between 2000 and 200000, or 0 for the default",
        ));
    }
    Ok(())
}

/// On the wire, version 0 stands for the current one.
async fn existing_version(db: &mut Transaction, version: u32) -> Result<u32> {
    if version == 0 {
        return db.current_strategy().await;
    }
    Ok(db.strategy(version).await?.version)
}

async fn trials_of(db: &mut Reader, run_id: u32) -> Result<Vec<TrialResult>> {
    let mut spend_by_job = db.run_spend(run_id).await?;
    let mut trials = Vec::new();
    for job in db.jobs_of_run(run_id).await? {
        let spent = spend_by_job.remove(&job.seq).unwrap_or_default();
        trials.push(TrialResult {
            job_id: job.id.to_string(),
            status: job.status().into(),
            outcome: job.outcome().into(),
            llm_calls: spent.calls,
            usage: Some(spent.usage()),
            seconds: job.progress.active_seconds,
            trial: job.trial,
        });
    }
    Ok(trials)
}
