//! Strategies and benchmark runs. A run's jobs are ordinary ones that carry its id.

use agentloop_proto::v1::{
    ListStrategiesResponse, Run, SpendHeldOutRequest, Strategy, TrialResult,
};
use agentloop_proto::{Error, ErrorKind, EventKind, Result};
use agentloop_text as text;

use crate::store::database::{Database, Reader, Transaction};
use crate::store::facts::Fact;

/// Each look at held-out goals is another chance of a lucky promotion.
const HELD_OUT_USES: u32 = 5;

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
        let version = existing_version(&mut db, version).await?;
        db.set_fact(Fact::Strategy, &version).await?;
        let message = format!("version {version}. {reason}");
        db.log_once(None, EventKind::StrategyUsed, message.trim_end())
            .await?;
        db.commit().await
    }

    /// Returns the id of a new run, or of the unfinished one with the same key.
    pub async fn open_run(&self, key: &str, mut run: Run) -> Result<u32> {
        run.label = text::one_line(&run.label, 200);
        let mut db = self.database.write().await?;
        run.strategy = existing_version(&mut db, run.strategy).await?;
        if let Some(unfinished) = db.unfinished_run(key, run.strategy).await? {
            return Ok(unfinished);
        }
        let run_id = db.insert_run(key, &run).await?;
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

    /// Returns how many uses are left. A request without a key only asks.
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
        if request.request_key.is_empty() {
            return Ok(left);
        }
        db.use_held_out(&request.goals, &request.request_key)
            .await?;
        db.commit().await?;
        Ok(left - 1)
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
