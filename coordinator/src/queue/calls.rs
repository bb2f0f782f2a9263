//! Reserve, then call. The job's and the day's counts are tested and raised in one transaction.

use agentloop_proto::v1::{
    Decision, Outcome, Question, RecordQuestionRequest, ReserveCallRequest, ReserveCallResponse,
    SettleCallRequest, Usage,
};
use agentloop_proto::{Error, Result};
use agentloop_text as text;

use crate::access::Caller;
use crate::state::Change;
use crate::store::{Connection, Db, JobRow, NewCall, Spend, Transaction};
use crate::{Core, Prices};

fn refusal(decision: Decision, reason: impl Into<String>) -> Option<ReserveCallResponse> {
    Some(ReserveCallResponse {
        decision: decision.into(),
        reason: reason.into(),
        ..ReserveCallResponse::default()
    })
}

fn ending(outcome: Outcome, reason: String) -> Option<ReserveCallResponse> {
    refusal(Decision::End, reason).map(|response| ReserveCallResponse {
        outcome: outcome.into(),
        ..response
    })
}

impl Core {
    pub async fn reserve_call(
        &self,
        caller: &Caller,
        request: ReserveCallRequest,
    ) -> Result<ReserveCallResponse> {
        let mut db = self.store.write().await?;
        let mut job = db.running_job(&request.lease_token, caller.id()).await?;
        let spent = db.job_spend(job.seq).await?;
        let mut call_number = spent.calls;
        if db
            .open_call(&request.call_key, caller.id())
            .await?
            .is_none()
        {
            if let Some(refusal) = self
                .refuse_call(&mut db, &mut job, &request, spent.calls, spent.cost)
                .await?
            {
                return db.commit().await.map(|()| refusal);
            }
            let (day, estimate) = (
                self.day(db.now),
                self.config.prices.typical_call(&request.model),
            );
            db.reserve_call(NewCall {
                job: &job,
                key: &request.call_key,
                day: &day,
                model: &request.model,
                estimate,
            })
            .await?;
            call_number += 1;
        }
        let has_questions = !db.question_rows(job.seq).await?.is_empty();
        db.commit().await?;
        let questions = if has_questions {
            self.sync_questions(&job).await?.questions
        } else {
            Vec::new()
        };
        Ok(ReserveCallResponse {
            decision: Decision::Granted.into(),
            questions,
            call_number,
            ..ReserveCallResponse::default()
        })
    }

    async fn refuse_call(
        &self,
        db: &mut Transaction<'_>,
        job: &mut JobRow,
        request: &ReserveCallRequest,
        calls: u32,
        cost: f64,
    ) -> Result<Option<ReserveCallResponse>> {
        let (limits, prices) = (job.limits, &self.config.prices);
        let is_unpriced = !request.reports_cost && prices.typical_call(&request.model).is_none();
        let how_to_set_price = || Prices::how_to_set(&request.model, &self.config.root.settings());
        if calls >= limits.max_llm_calls {
            return Ok(ending(
                Outcome::MaxLlmCalls,
                format!(
                    "The limit of {} is reached.",
                    text::count(limits.max_llm_calls, "model call")
                ),
            ));
        }
        match limits.max_cost_usd {
            Some(_) if is_unpriced => {
                return Ok(ending(
                    Outcome::MaxCost,
                    format!("No call was made: {}.", how_to_set_price()),
                ));
            }
            Some(most) if cost >= most => {
                return Ok(ending(
                    Outcome::MaxCost,
                    format!("The limit of ${most} is reached."),
                ));
            }
            _ => {}
        }
        if !job.hold_requested && self.config.root.job(&job.id).stop_file().exists() {
            db.change(
                job,
                Change::Hold("a STOP file is in the job's folder".into()),
            )
            .await?;
        }
        if job.hold_requested || self.is_stopping() {
            return Ok(refusal(Decision::Release, ""));
        }
        if let Some(reason) = self.cap_reached(db).await? {
            db.log_once(None, "CAP_REACHED", &reason).await?;
            return Ok(refusal(Decision::Release, reason));
        }
        let Some(cap) = self.config.caps.cost_usd else {
            return Ok(None);
        };
        if is_unpriced {
            return Ok(refusal(Decision::StepAside, how_to_set_price()));
        }
        // The cap may be overshot by less than one call, so calls overlap only while even the dearest ones would fit.
        let day = self.day(db.now);
        let in_flight = db.calls_in_flight(&day).await?;
        let at_risk: f64 = in_flight
            .iter()
            .map(|(model, _)| prices.dearest_call(model).unwrap_or(f64::INFINITY))
            .sum();
        Ok(
            if !in_flight.is_empty() && db.day_spend(&day).await?.cost + at_risk >= cap {
                refusal(Decision::Wait, "")
            } else {
                None
            },
        )
    }

    /// Without the estimates of calls in flight.
    pub(super) async fn spent_today(&self, db: &mut Db<impl Connection>) -> Result<Spend> {
        let day = self.day(db.now);
        let mut spent = db.day_spend(&day).await?;
        spent.cost -= db
            .calls_in_flight(&day)
            .await?
            .iter()
            .filter_map(|(_, estimate)| *estimate)
            .sum::<f64>();
        Ok(spent)
    }

    pub(super) async fn cap_reached(&self, db: &mut Db<impl Connection>) -> Result<Option<String>> {
        let spent = if self.config.caps.cost_usd.is_some() {
            self.spent_today(db).await?
        } else {
            db.day_spend(&self.day(db.now)).await?
        };
        Ok(self
            .config
            .caps
            .reached(spent.calls, spent.cost + 1e-9, db.now))
    }

    /// Taken even after the lease is lost, because the money was spent all the same.
    pub async fn settle_call(&self, caller: &Caller, request: SettleCallRequest) -> Result<()> {
        let mut db = self.store.write().await?;
        let Some(model) = db.open_call(&request.call_key, caller.id()).await? else {
            return Ok(());
        };
        let Some(usage) = request.usage else {
            db.refund_call(&request.call_key).await?;
            db.commit().await?;
            self.fleet.wake();
            return Ok(());
        };
        let prices = &self.config.prices;
        let usage = match (
            usage.cost_usd.filter(|cost| (0.0..1e6).contains(cost)),
            usage.tokens,
        ) {
            (Some(_), _) => usage,
            (None, Some(tokens)) => Usage {
                cost_usd: prices.cost(&model, tokens),
                ..usage
            },
            (None, None) => Usage {
                cost_usd: prices.typical_call(&model),
                cost_is_estimate: true,
                ..usage
            },
        };
        db.settle_call(&request.call_key, usage).await?;
        db.commit().await
    }

    pub async fn record_question(
        &self,
        caller: &Caller,
        request: RecordQuestionRequest,
    ) -> Result<Question> {
        let asked = request
            .question
            .filter(|asked| !asked.question.is_empty())
            .ok_or_else(|| Error::bad_input("`question` is required"))?;
        let mut db = self.store.write().await?;
        let job = db.running_job(&request.lease_token, caller.id()).await?;
        let known = db.question_rows(job.seq).await?.len();
        let recorded = db.record_question(job.seq, &asked).await?;
        if recorded.question_id as usize > known {
            let kind = if recorded.sensitive {
                "SENSITIVE_QUESTION"
            } else {
                "QUESTION"
            };
            db.log(
                Some(job.seq),
                kind,
                &format!("question {}: {}", recorded.question_id, recorded.question),
            )
            .await?;
        }
        db.commit().await?;
        self.sync_questions(&job).await?;
        Ok(recorded)
    }
}
