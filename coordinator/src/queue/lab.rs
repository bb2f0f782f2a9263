//! Strategies and benchmark runs. A run's jobs are ordinary ones that carry its id.

use agentloop_proto::v1::{Run, SpendHeldOutRequest, Strategy, TrialResult};
use agentloop_proto::{Error, ErrorKind, Result};

use crate::Core;
use crate::store::{Connection, Db};

/// Each look at held-out goals is another chance of a lucky promotion.
const HELD_OUT_USES: u32 = 5;

/// The version, or the current one for 0.
pub async fn strategy(db: &mut Db<impl Connection>, version: u32) -> Result<Strategy> {
    let version = if version == 0 {
        db.current_strategy().await?
    } else {
        version
    };
    let missing = || {
        Error::new(
            ErrorKind::NotFound,
            format!("there is no strategy {version}. `strategy list` shows them"),
        )
    };
    db.strategies(Some(version))
        .await?
        .pop()
        .ok_or_else(missing)
}

impl Core {
    pub async fn add_strategy(&self, strategy: Strategy) -> Result<u32> {
        let text_bytes =
            strategy.guidance.len() + strategy.lessons.iter().map(String::len).sum::<usize>();
        if text_bytes > 4000 || strategy.note.len() > 1000 || strategy.first_model.len() > 200 {
            return Err(Error::bad_input(
                "a strategy's guidance and lessons may have 4000 bytes in all, and its note 1000",
            ));
        }
        if strategy.context_bytes != 0 && !(2000..=200_000).contains(&strategy.context_bytes) {
            return Err(Error::bad_input(
                "context_bytes must be between 2000 and 200000, or 0 for the default",
            ));
        }
        let mut db = self.store.write().await?;
        let version = db
            .add_strategy(&Strategy {
                version: 0,
                ..strategy
            })
            .await?;
        db.commit().await.map(|()| version)
    }

    pub async fn use_strategy(&self, version: u32, reason: &str) -> Result<()> {
        let mut db = self.store.write().await?;
        let version = strategy(&mut db, version).await?.version;
        db.set_fact("strategy", &version).await?;
        db.log_once(
            None,
            "STRATEGY_USED",
            format!("version {version}. {reason}").trim_end(),
        )
        .await?;
        db.commit().await
    }

    pub async fn open_run(&self, key: &str, run: Run) -> Result<u32> {
        let mut db = self.store.write().await?;
        let strategy = strategy(&mut db, run.strategy).await?.version;
        let run_id = db
            .open_run(
                key,
                &Run {
                    strategy,
                    label: agentloop_text::one_line(&run.label, 200),
                    ..run
                },
            )
            .await?;
        db.commit().await.map(|()| run_id)
    }

    /// The latest ones, or the one with this id.
    pub async fn runs(&self, run_id: Option<u32>) -> Result<Vec<Run>> {
        let mut db = self.store.read().await?;
        let mut runs = db.runs(run_id).await?;
        if let (Some(run_id), true) = (run_id, runs.is_empty()) {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no run {run_id}. `runs` lists them"),
            ));
        }
        for run in &mut runs {
            let spent = db.run_spend(run.run_id).await?;
            for job in db.jobs_of_run(run.run_id).await? {
                let spent = spent.get(&job.seq).cloned().unwrap_or_default();
                let (status, outcome, seconds) = (
                    job.status().into(),
                    job.outcome().into(),
                    job.progress.active_seconds,
                );
                run.trials.push(TrialResult {
                    job_id: job.id.to_string(),
                    trial: job.trial,
                    status,
                    outcome,
                    llm_calls: spent.calls,
                    usage: Some(spent.usage()),
                    seconds,
                });
            }
        }
        Ok(runs)
    }

    pub async fn spend_held_out(
        &self,
        SpendHeldOutRequest { goals, request_key }: SpendHeldOutRequest,
    ) -> Result<u32> {
        let mut db = self.store.write().await?;
        let left = HELD_OUT_USES.saturating_sub(db.held_out_uses(&goals, &request_key).await?);
        if left == 0 {
            return Err(Error::refused(format!(
                "a held-out goal has been used {HELD_OUT_USES} times, and is no longer a fair test. Write new held-out goals"
            )));
        }
        if !request_key.is_empty() {
            db.use_held_out(&goals, &request_key).await?;
        }
        db.commit()
            .await
            .map(|()| left - u32::from(!request_key.is_empty()))
    }
}
