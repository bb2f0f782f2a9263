//! Reserve, then call.
//!
//! A worker may call a model only after the call has a row here. The job's and the day's counts
//! are tested and raised in one transaction, so no race can pass a cap, and a call that is in
//! flight at a crash still counts. This is also where a hold or a STOP file reaches the job.

use std::sync::Mutex;

use agentloop_proto::v1::{
    Decision, Outcome, ReserveCallRequest, ReserveCallResponse, SettleCallRequest, Tokens, Usage,
};
use agentloop_proto::{EventKind, Result};
use agentloop_root::Root;
use agentloop_text as text;

use crate::prices::Prices;
use crate::queue::budget::Budget;
use crate::queue::fleet::Fleet;
use crate::state::Transition;
use crate::stop::Stop;
use crate::store::calls::{NewCall, Spend};
use crate::store::database::{Database, Transaction};
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;
use crate::worker_id::WorkerId;

/// A reported cost of this many dollars or more is not believed.
const ABSURD_COST: f64 = 1e6;

pub struct Calls {
    pub database: Database,
    pub fleet: Fleet,
    pub budget: Budget,
    pub prices: Prices,
    pub stop: Stop,
    pub root: Root,
    /// The most that any worker has said that a call of its can use.
    pub largest_call: Mutex<Tokens>,
}

pub struct Reservation {
    pub job: JobRow,
    /// Its questions are as the database has them.
    pub response: ReserveCallResponse,
}

/// What the STOP files say. They are looked for before the transaction.
#[derive(Clone, Copy)]
struct Stops {
    job: bool,
    service: bool,
}

enum Refusal {
    /// The job has reached a limit of its own.
    End(Outcome, String),
    /// The limit on the job's money cannot be kept, as the model has no price.
    EndUnpriced,
    /// The job is held, or the service stops.
    Release,
    /// A daily cap is reached.
    ReleaseAtCap(String),
    /// The daily cap on money cannot be kept, as the model has no price.
    StepAside,
    /// Calls in flight may use up the day's money.
    Wait,
}

impl Calls {
    pub async fn reserve(
        &self,
        worker: &WorkerId,
        request: ReserveCallRequest,
    ) -> Result<Reservation> {
        let stops = self.look_for_stops(&request.lease_token);
        let mut db = self.database.write_in_group().await?;
        let decided = self.decide(&mut db, worker, &request, stops).await;
        let (job, decision) = db.conclude(decided).await?;
        let response = decision.unwrap_or_else(|refusal| self.explain(refusal, &request.model));
        let decision = response.decision();
        tracing::debug!(job = %job.id, ?decision, request.model, "asked to reserve a call");
        Ok(Reservation { job, response })
    }

    async fn decide(
        &self,
        db: &mut Transaction,
        worker: &WorkerId,
        request: &ReserveCallRequest,
        stops: Stops,
    ) -> Result<(JobRow, Result<ReserveCallResponse, Refusal>)> {
        let token = &request.lease_token;
        let mut job = db.running_job(LeaseClaim { token, worker }).await?;
        let spent = db.job_spend(job.whole()).await?;
        let mut call_number = spent.calls;
        let reserved_before = db.model_of_open_call(&request.call_key, worker).await?;
        if reserved_before.is_none() {
            if let Some(refusal) = self.refusal(db, &mut job, request, &spent, stops).await? {
                return Ok((job, Err(refusal)));
            }
            let call = NewCall {
                job: &job,
                key: &request.call_key,
                day: self.budget.day(db.now()),
                model: &request.model,
                estimate: self.prices.typical_call(&request.model),
            };
            db.reserve_call(call).await?;
            call_number += 1;
        }
        let questions = db.questions(job.whole()).await?;
        if job.attempt_of.is_some() {
            job = db.job(job.whole()).await?;
        }
        let response = ReserveCallResponse {
            decision: Decision::Granted.into(),
            questions,
            call_number,
            ..ReserveCallResponse::default()
        };
        Ok((job, Ok(response)))
    }

    fn look_for_stops(&self, token: &str) -> Stops {
        let job = self.fleet.leased_job(token);
        Stops {
            job: job.is_some_and(|job| self.root.job(&job).stop_file().exists()),
            service: self.stop.is_requested(),
        }
    }

    /// The job's own limits come first, so that a job which cannot go on ends and is not held.
    async fn refusal(
        &self,
        db: &mut Transaction,
        job: &mut JobRow,
        request: &ReserveCallRequest,
        spent: &Spend,
        stops: Stops,
    ) -> Result<Option<Refusal>> {
        let is_priced = request.reports_cost || self.prices.typical_call(&request.model).is_some();
        if let Some(refusal) = limit_of_job(job, spent, is_priced) {
            return Ok(Some(refusal));
        }
        if stops.job && !job.hold_requested {
            let hold = Transition::Hold("a STOP file is in the job's folder".into());
            db.apply(job, &hold).await?;
        }
        if job.hold_requested || stops.service {
            return Ok(Some(Refusal::Release));
        }
        let largest = self.note_size(request.largest_call.unwrap_or_default());
        self.limit_of_day(db, is_priced, largest).await
    }

    fn note_size(&self, call: Tokens) -> Tokens {
        let mut largest = self
            .largest_call
            .lock()
            .expect("no thread panics with the lock");
        largest.input = largest.input.max(call.input);
        largest.output = largest.output.max(call.output);
        *largest
    }

    async fn limit_of_day(
        &self,
        db: &mut Transaction,
        is_priced: bool,
        largest: Tokens,
    ) -> Result<Option<Refusal>> {
        if let Some(reason) = self.budget.cap_reached(db).await? {
            db.log_once(None, EventKind::CapReached, &reason).await?;
            return Ok(Some(Refusal::ReleaseAtCap(reason)));
        }
        let Some(cap) = self.budget.caps.cost_usd else {
            return Ok(None);
        };
        if !is_priced {
            return Ok(Some(Refusal::StepAside));
        }
        // The cap may be overshot by less than one call. So calls overlap only while even the
        // dearest ones would fit.
        let day = self.budget.day(db.now());
        let in_flight = db.calls_in_flight(day).await?;
        if in_flight.is_empty() {
            return Ok(None);
        }
        let mut at_worst = db.day_spend(day).await?.cost;
        for call in &in_flight {
            at_worst += self
                .prices
                .dearest_call(&call.model, largest)
                .unwrap_or(f64::INFINITY);
        }
        if at_worst >= cap {
            return Ok(Some(Refusal::Wait));
        }
        Ok(None)
    }

    /// Finding the settings file touches the disk, so this comes after the commit.
    fn explain(&self, refusal: Refusal, model: &str) -> ReserveCallResponse {
        let how_to_set_price = || Prices::how_to_set(model, &self.root.settings());
        let response = |decision: Decision, reason: String| ReserveCallResponse {
            decision: decision.into(),
            reason,
            ..ReserveCallResponse::default()
        };
        match refusal {
            Refusal::End(outcome, reason) => ReserveCallResponse {
                outcome: outcome.into(),
                ..response(Decision::End, reason)
            },
            Refusal::EndUnpriced => {
                let reason = format!("No call was made: {}.", how_to_set_price());
                self.explain(Refusal::End(Outcome::MaxCost, reason), model)
            }
            Refusal::Release => response(Decision::Release, String::new()),
            Refusal::ReleaseAtCap(reason) => response(Decision::Release, reason),
            Refusal::StepAside => response(Decision::StepAside, how_to_set_price()),
            Refusal::Wait => response(Decision::Wait, String::new()),
        }
    }

    /// Records what a call cost. There is no fence, because the money was spent even if the lease
    /// has been lost since.
    pub async fn settle(&self, worker: &WorkerId, request: SettleCallRequest) -> Result<()> {
        let key = &request.call_key;
        let mut db = self.database.write_in_group().await?;
        let settling = async {
            match (db.model_of_open_call(key, worker).await?, request.usage) {
                (Some(model), Some(usage)) => db.settle_call(key, self.priced(&model, usage)).await,
                (Some(_), None) => db.refund_call(key).await,
                (None, _) => Ok(()),
            }
        };
        let settled = settling.await;
        db.conclude(settled).await?;
        if request.usage.is_none() {
            tracing::debug!(%worker, "took back a call that the provider turned away");
            self.fleet.wake();
        }
        Ok(())
    }

    /// The provider's own figure, or else the price of the tokens, or else an estimate.
    fn priced(&self, model: &str, mut usage: Usage) -> Usage {
        if usage
            .cost_usd
            .is_some_and(|cost| (0.0..ABSURD_COST).contains(&cost))
        {
            return usage;
        }
        if let Some(tokens) = usage.tokens {
            usage.cost_usd = self.prices.cost(model, tokens, usage.cache_write_1h);
        } else {
            usage.cost_usd = self.prices.typical_call(model);
            usage.cost_is_estimate = true;
        }
        usage
    }
}

fn limit_of_job(job: &JobRow, spent: &Spend, is_priced: bool) -> Option<Refusal> {
    if spent.calls >= job.limits.max_llm_calls {
        let limit = text::count(job.limits.max_llm_calls, "model call");
        let reason = format!("The limit of {limit} is reached.");
        return Some(Refusal::End(Outcome::MaxLlmCalls, reason));
    }
    let most = job.limits.max_cost_usd?;
    if !is_priced {
        return Some(Refusal::EndUnpriced);
    }
    if spent.cost >= most {
        let reason = format!("The limit of ${most} is reached.");
        return Some(Refusal::End(Outcome::MaxCost, reason));
    }
    None
}
