//! Making a call: reserve it, send it, settle it, and do as `retry` says when it fails.

use agentloop_proto::Result;
use agentloop_proto::v1::{Outcome, Question, Usage};

use super::{Engine, Halt, Judge, Ledger, Pause};
use crate::model::retry::Next;
use crate::model::{Completion, Request, Stop, retry};
use crate::prompt::{MAX_SHRINK, Prompt};

/// Rounds without fewer failures, after which the cheaper first model hands over.
const FIRST_MODEL_PATIENCE: u32 = 2;

impl<L: Ledger, J: Judge> Engine<'_, L, J> {
    pub(super) async fn call_model(&mut self) -> Result<(Prompt, Completion), Halt> {
        let model = self
            .models
            .first
            .as_ref()
            .filter(|_| !self.memory.escalated)
            .unwrap_or(&self.models.main);
        self.call(model, None).await
    }

    pub(super) fn is_on_first_model(&self) -> bool {
        self.models.first.is_some() && !self.memory.escalated
    }

    pub(super) fn climb_ladder(&mut self) {
        if self.is_on_first_model()
            && (self.memory.stalled > 0 || self.memory.fruitless >= FIRST_MODEL_PATIENCE)
        {
            (self.memory.escalated, self.memory.stalled) = (true, 0);
            self.ledger.log(
                "NOTE",
                format!("the job has stalled, so {} takes over", self.models.main),
            );
        }
    }

    pub(super) async fn consult_advisor(&mut self) -> Result<(), Halt> {
        // Advice is worth nothing without a call left to use it.
        while let (Some(advisor), Some(asked)) =
            (&self.models.advisor, self.memory.unadvised.first().cloned())
            && self.memory.calls + 1 < self.limits.max_llm_calls
        {
            match self.call(advisor, Some(&asked.question)).await {
                Ok((_, advice))
                    if advice.stop != Stop::Declined && !advice.text.trim().is_empty() =>
                {
                    let advisor_answer =
                        Some(agentloop_text::shorten(advice.text.trim(), 4000).into());
                    self.ledger
                        .record_question(Question {
                            advisor_answer,
                            ..asked
                        })
                        .await?;
                }
                Ok(_) => {}
                Err(Halt::StepAside(pause)) => self.ledger.log(
                    "NOTE",
                    format!("no advice, so the question stays open: {}", pause.reason),
                ),
                Err(halt) => return Err(halt),
            }
            self.memory.unadvised.remove(0);
        }
        self.memory.unadvised.clear();
        Ok(())
    }

    pub fn prompt(&mut self, questions: &[Question]) -> Result<Prompt> {
        let mut reads = Vec::new();
        for (path, _) in &self.memory.reads {
            reads.extend(self.readable(path)?.map(|content| (path.clone(), content)));
        }
        self.prompter
            .for_worker(self.project, &reads, self.memory, questions)
    }

    async fn call(
        &mut self,
        model: &str,
        question_for_advisor: Option<&str>,
    ) -> Result<(Prompt, Completion), Halt> {
        let (provider, for_advisor) = (&self.models.provider, question_for_advisor.is_some());
        let mut failures = 0;
        loop {
            let grant = self.ledger.reserve(model, provider.reports_cost()).await?;
            let prompt = match question_for_advisor {
                Some(question) => {
                    self.prompter
                        .for_advisor(self.project, question, self.memory.shrink)?
                }
                None => self.prompt(&grant.questions)?,
            };
            self.records.prompt(grant.number, &prompt)?;
            self.ledger.log(
                "CALL",
                format!(
                    "call {} to {model}{}",
                    grant.number,
                    if for_advisor { ", the advisor" } else { "" }
                ),
            );
            let failure = match self
                .models
                .complete(&Request {
                    model,
                    prompt: &prompt,
                    for_advisor,
                })
                .await
            {
                Ok(completion) => {
                    self.ledger.settle(&grant, Some(completion.usage)).await?;
                    self.records.reply(grant.number, &completion, for_advisor)?;
                    self.memory.calls = grant.number;
                    return Ok((prompt, completion));
                }
                Err(failure) => failure,
            };
            self.ledger
                .settle(
                    &grant,
                    retry::is_counted(&failure.kind).then(Usage::default),
                )
                .await?;
            failures += 1;
            let pause = |length, needs_person| {
                Halt::StepAside(Pause {
                    reason: failure.message.clone(),
                    length,
                    needs_person,
                    is_about_model: true,
                })
            };
            match retry::after(&failure.kind, failures) {
                Next::TryAgainAfter(wait) => {
                    self.ledger.log(
                        "NOTE",
                        format!(
                            "{}; trying again in {:.1} s",
                            failure.message,
                            wait.as_secs_f64()
                        ),
                    );
                    tokio::time::sleep(wait).await;
                }
                Next::ShrinkPrompt => {
                    failures -= 1;
                    self.shrink(&prompt, &failure.message)?;
                }
                Next::StepAside(length) => return Err(pause(length, false)),
                Next::CallForAPerson => return Err(pause(None, true)),
            }
        }
    }

    /// Shrinks until the prompt really is shorter, since sending the same one again would be in vain.
    fn shrink(&mut self, too_long: &Prompt, said: &str) -> Result<(), Halt> {
        while self.memory.shrink < MAX_SHRINK {
            self.memory.shrink += 1;
            if self.prompt(&[])?.to_string().len() < too_long.to_string().len() * 9 / 10 {
                self.ledger.log(
                    "NOTE",
                    "the prompt was too long; sending a shorter one".into(),
                );
                return Ok(());
            }
        }
        self.memory.shrink = 0;
        let fix =
            "Shorten the goal, lower --max-output-tokens, or use a model with a larger context";
        Err(Halt::End(
            Outcome::NoProgress,
            format!("Even the shortest prompt is too long ({said}). {fix}."),
        ))
    }
}
