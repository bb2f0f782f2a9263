//! The loop: call the model, act on its reply, save.

use agentloop_models::{Completion, Stop};
use agentloop_project::Project;
use agentloop_proto::v1::Outcome;
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;
use tracing::Instrument;

use crate::advice;
use crate::brief::Brief;
use crate::caller::Caller;
use crate::halt::Halt;
use crate::memory::Finishing;
use crate::round::{self, Round};
use crate::seams::Workshop;
use crate::turn::{Step, Turn};
use crate::work::Work;

/// Rounds without fewer failures, after which the cheaper first model hands over.
const FIRST_MODEL_PATIENCE: u32 = 2;

pub struct Agent<'a> {
    brief: Brief<'a>,
    workshop: &'a mut dyn Workshop,
    work: &'a mut Work,
    caller: Caller<'a>,
    /// The files as of the latest round, for the log to show what the next one changes.
    last_round: Project,
}

impl<'a> Agent<'a> {
    pub fn new(brief: Brief<'a>, workshop: &'a mut dyn Workshop, work: &'a mut Work) -> Self {
        Self {
            caller: Caller::new(brief),
            last_round: work.project.clone(),
            brief,
            workshop,
            work,
        }
    }

    /// The first request, as text.
    pub fn preview(&mut self) -> Result<String> {
        self.caller.preview(self.work)
    }

    pub async fn run(&mut self) -> Halt {
        let mut stepped = self.pick_up().await;
        while stepped.is_ok() {
            let round = i64::from(self.work.memory.rounds + 1);
            let span = tracing::info_span!("round", agentloop.round = round);
            stepped = self.take_turn().instrument(span).await;
        }
        let halt = stepped.expect_err("the loop ends only with a halt");
        let has_run_out = matches!(halt, Halt::End(Outcome::MaxLlmCalls | Outcome::MaxCost, _));
        if has_run_out && self.work.has_unjudged_edits() {
            // Work on checks that passed from the start is whole only when the model says so.
            let may_pass = !self.work.memory.base_passed;
            if let Err(other) = self.judge_last_edits(may_pass).await {
                return other;
            }
        }
        let has_ended = matches!(halt, Halt::End(outcome, _) if outcome != Outcome::Stopped);
        // A model that leaves an objection unanswered still has a change that passes.
        if let Some(objection) = &self.work.memory.objection
            && has_ended
            && !self.work.has_unjudged_edits()
        {
            return round::stands(objection);
        }
        halt
    }

    async fn judge_last_edits(&mut self, may_pass: bool) -> Result<(), Halt> {
        self.round().judge(None, may_pass).await?;
        Ok(self.brief.ledger.checkpoint(self.work).await?)
    }

    /// Makes up for whatever a crash cut short.
    async fn pick_up(&mut self) -> Result<(), Halt> {
        let finishing = self.work.memory.finishing;
        for call in self.work.transcript.calls_without_result() {
            if finishing.is_none_or(|finishing| finishing.call != Some(call)) {
                let note = "The job was interrupted, so this was not carried out.";
                self.work.answer(Some(call), note, true);
            }
        }
        self.check_limits()?;
        if let Some(Finishing { call }) = finishing {
            self.round().judge(call, true).await?;
            self.end_turn().await?;
        }
        Ok(())
    }

    async fn take_turn(&mut self) -> Result<(), Halt> {
        advice::consult_advisor(self.brief, self.work).await?;
        if self.brief.spec.review && self.work.memory.calls >= self.brief.calls_for_work() {
            let limit = text::count(self.brief.limits.max_llm_calls, "model call");
            let message = format!("The limit of {limit} is reached, with one kept for the review.");
            return Err(Halt::End(Outcome::MaxLlmCalls, message));
        }
        let mut completion = self.caller.call(self.model(), self.work).await?;
        if completion.stop != Stop::Finished {
            // Its calls will get no results, and a provider refuses a conversation with such.
            completion.reply.calls.clear();
            completion.reply.original = None;
        }
        self.work.transcript.push(completion.reply.to_entry());
        self.act_on(completion).await?;
        self.end_turn().await
    }

    async fn act_on(&mut self, completion: Completion) -> Result<(), Halt> {
        let turn = Turn {
            brief: self.brief,
            workshop: self.workshop,
            work: self.work,
            caller: &mut self.caller,
            is_from_elsewhere: completion.is_from_elsewhere,
        };
        let step = turn.take(&completion).await?;
        // It may be large, and a round needs the memory.
        drop(completion);
        match step {
            Step::Worked { fingerprint } => self.round().note_step(fingerprint),
            Step::Reminded => {}
            Step::Refused { why, about } => self.round().refuse(None, &why, &about),
            Step::Finish { call } => self.round().finish(call).await?,
            Step::GiveUp { call, reason } => self.give_up(call, reason)?,
        }
        Ok(())
    }

    async fn end_turn(&mut self) -> Result<(), Halt> {
        if self.is_on_first_model() && self.first_model_is_stuck() {
            self.hand_over();
        }
        self.check_limits()?;
        Ok(self.brief.ledger.checkpoint(self.work).await?)
    }

    fn round(&mut self) -> Round<'_> {
        Round {
            brief: self.brief,
            workshop: self.workshop,
            work: self.work,
            last_round: &mut self.last_round,
        }
    }

    fn check_limits(&self) -> Result<(), Halt> {
        let memory = &self.work.memory;
        let limits = self.brief.limits;
        if memory.stalled >= limits.max_stalled_rounds {
            let times = text::count(memory.stalled, "time");
            return Err(Halt::End(
                Outcome::NoProgress,
                format!("The model only repeated itself, {times} in a row."),
            ));
        }
        if memory.rounds >= limits.max_rounds {
            let limit = text::count(limits.max_rounds, "round");
            return Err(Halt::End(
                Outcome::MaxRounds,
                format!("The limit of {limit} is reached."),
            ));
        }
        Ok(())
    }

    fn give_up(&mut self, call: Option<usize>, reason: String) -> Result<(), Halt> {
        if self.is_on_first_model() {
            self.work.answer(call, "Not yet.", false);
            self.hand_over();
            return Ok(());
        }
        // The model reads this only if the job is resumed.
        self.work
            .answer(call, "You gave up, and a person asked you to go on.", false);
        let reason = match reason.trim() {
            "" => "The model gave no reason.".into(),
            given => text::shorten(given, 4000).into(),
        };
        Err(Halt::End(Outcome::GaveUp, reason))
    }

    fn model(&self) -> &'a str {
        let models = self.brief.models;
        match &models.first {
            Some(first) if !self.work.memory.escalated => first,
            _ => &models.main,
        }
    }

    fn is_on_first_model(&self) -> bool {
        self.brief.models.first.is_some() && !self.work.memory.escalated
    }

    fn first_model_is_stuck(&self) -> bool {
        let memory = &self.work.memory;
        let has_used_its_share = memory.calls * 2 >= self.brief.limits.max_llm_calls;
        memory.stalled > 0 || memory.fruitless >= FIRST_MODEL_PATIENCE || has_used_its_share
    }

    fn hand_over(&mut self) {
        self.work.memory.escalated = true;
        self.work.memory.stalled = 0;
        self.work
            .tell("A weaker model wrote the replies so far, and is stuck. You take over.");
        let main = &self.brief.models.main;
        self.brief.ledger.log(
            EventKind::Note,
            format!("the job has stalled, so {main} takes over"),
        );
    }
}
