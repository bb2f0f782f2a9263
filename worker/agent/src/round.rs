//! A round: the model finishes, the judge rules, and the job ends or goes on.

use agentloop_judge::{Appeal, Ruling};
use agentloop_output::gist;
use agentloop_project::Project;
use agentloop_proto::v1::Outcome;
use agentloop_proto::{EventKind, MAX_WHOLE_BYTES, digest};
use agentloop_text as text;

use crate::brief::Brief;
use crate::halt::Halt;
use crate::memory::Finishing;
use crate::prompt::{changes, failures};
use crate::reader::{self, Opinion};
use crate::seams::{Judged, Workshop};
use crate::work::Work;

const FAILURE_BYTES: usize = 8000;
/// One for the whole suite, and one for a flaky test.
const MAX_APPEALS: usize = 2;

pub struct Round<'a> {
    pub brief: Brief<'a>,
    pub workshop: &'a mut dyn Workshop,
    pub work: &'a mut Work,
    pub last_round: &'a mut Project,
}

/// How a job ends whose checks pass, and whose objection was not mended.
pub fn stands(objection: &str) -> Halt {
    let message = format!("The checks pass, but the second reader objects: {objection}");
    Halt::End(Outcome::NeedsReview, message)
}

impl Round<'_> {
    /// `call` is the place of `finish` in the reply, unless the reply was in text.
    pub async fn finish(&mut self, call: Option<usize>) -> Result<(), Halt> {
        let has_no_edits = self.work.has_changed_nothing();
        let fix_may_do_it = has_no_edits && !self.brief.spec.fix().is_empty();
        if !fix_may_do_it && has_no_edits && self.work.memory.base_passed {
            return Err(self.no_changes(call));
        }
        if let Some(words) = self.work.memory.objection.clone()
            && !self.work.has_unjudged_edits()
        {
            // The model reads this only if the job is resumed.
            self.work
                .answer(call, "The objection stands. Mend it.", true);
            return Err(stands(&words));
        }
        // The same files are not simply judged twice, or a wrong change could pass by luck.
        let is_as_judged = !self.work.has_unjudged_edits();
        let project = &self.work.project;
        let reconsiders = is_as_judged
            && self
                .workshop
                .reconsiders(project, Appeal::ModelInsists)
                .await?;
        if !fix_may_do_it && is_as_judged && !reconsiders {
            self.refuse(
                call,
                "Every file is as it was at the last check, so the result is too.",
                "",
            );
            return Ok(());
        }
        self.work.memory.finishing = Some(Finishing { call });
        // Commands can take long, and the edits must not depend on the worker's outliving them.
        if self.brief.spec.all_argvs().next().is_some() {
            self.brief.ledger.checkpoint(self.work).await?;
        }
        self.judge(call, true).await
    }

    pub async fn judge(&mut self, call: Option<usize>, may_pass: bool) -> Result<(), Halt> {
        let Judged {
            draft,
            verdict,
            remarks,
        } = self.judge_with_appeals().await?;
        let change = changes::between(self.last_round, &draft.project, MAX_WHOLE_BYTES)?;
        *self.last_round = draft.project.clone();
        self.work.adopt(draft);
        // The round counts only after this, so one that a hold or a crash cuts short is done again.
        let opinion = self.second_opinion(call, &verdict.ruling, may_pass).await?;
        let memory = &mut self.work.memory;
        memory.finishing = None;
        memory.count_round();
        memory.take_verdict(&self.work.project, &verdict);

        let result = match verdict.failures.first() {
            Some(failure) if failure.output.trim().is_empty() => {
                text::one_line(&failure.heading, 160)
            }
            Some(failure) => gist(&failure.output),
            None => "the checks pass".into(),
        };
        let message = format!("round {} changed {}: {result}", memory.rounds, change.files);
        self.brief
            .ledger
            .log_with_detail(EventKind::Round, message, String::new(), &change.patch);

        match verdict.ruling {
            Ruling::Failed | Ruling::HiddenChecksFailed => {
                let shown = failures::show(&verdict.failures, "", FAILURE_BYTES);
                self.work
                    .answer(call, format!("Not passed. Your edits stay.\n{shown}"), true);
                self.note_step(self.work.project.fingerprint());
                self.count_hidden_failure(verdict.ruling)
            }
            _ if !may_pass => {
                // If the job is resumed, the model may finish with these same files.
                self.work.memory.judged.clear();
                Ok(())
            }
            _ if self.work.has_changed_nothing() => Err(self.no_changes(call)),
            Ruling::Suspect(lines) => {
                // The model reads this only if the job is resumed.
                let told = format!(
                    "The checks pass, but this is not accepted. Solve it without:\n{lines}"
                );
                self.work.answer(call, told, true);
                let message =
                    format!("The checks pass, but a person must judge these changes:\n{lines}");
                Err(Halt::End(Outcome::NeedsReview, message))
            }
            Ruling::Passed if opinion != Opinion::NoObjection => self.heed(call, opinion),
            Ruling::Passed => {
                self.work.answer(call, "Every check passed.", false);
                let rounds = text::count(self.work.memory.rounds, "round");
                let mut message = format!("Every check passed after {rounds}.");
                for remark in remarks {
                    message += format!("\n{} {}", remark.heading, gist(&remark.output)).trim_end();
                }
                Err(Halt::End(Outcome::Passed, message))
            }
        }
    }

    /// In the last round the model cannot insist, so the judge's own doubts are looked into.
    async fn judge_with_appeals(&mut self) -> Result<Judged, Halt> {
        let memory = &self.work.memory;
        let is_last = memory.rounds + 1 >= self.brief.limits.max_rounds
            || memory.calls >= self.brief.calls_for_work();
        let mut judged = self.workshop.judge(self.work.draft()).await?;
        for _ in 0..MAX_APPEALS {
            let project = &judged.draft.project;
            if !is_last
                || !self
                    .workshop
                    .reconsiders(project, Appeal::LastRound)
                    .await?
            {
                break;
            }
            judged = self.workshop.judge(judged.draft).await?;
        }
        Ok(judged)
    }

    async fn second_opinion(
        &mut self,
        call: Option<usize>,
        ruling: &Ruling,
        may_pass: bool,
    ) -> Result<Opinion, Halt> {
        let would_pass = *ruling == Ruling::Passed && may_pass;
        let was_read = self.work.project.fingerprint() == self.work.memory.was_read;
        if !self.brief.spec.review || !would_pass || was_read || self.work.has_changed_nothing() {
            return Ok(Opinion::NoObjection);
        }
        self.work.memory.finishing = Some(Finishing { call });
        reader::read(self.brief, self.work).await
    }

    /// The first objection goes back to the model, if it has the means to answer it.
    fn heed(&mut self, call: Option<usize>, opinion: Opinion) -> Result<(), Halt> {
        let memory = &mut self.work.memory;
        let can_go_on = !memory.was_objected_to
            && memory.rounds < self.brief.limits.max_rounds
            && memory.calls < self.brief.calls_for_work();
        let message = match opinion {
            Opinion::NoObjection => return Ok(()),
            Opinion::NotHad(why) => {
                // If the job is resumed, the same files may be read again.
                memory.judged.clear();
                self.work.answer(
                    call,
                    "The checks pass, but the review failed. Finish again.",
                    true,
                );
                format!("The checks pass, but the second reader gave no answer: {why}")
            }
            Opinion::Objection(words) => {
                memory.was_objected_to = true;
                memory.objection = Some(words.clone());
                memory.latest_objection = words.clone();
                let told = format!(
                    "The checks pass, but a reviewer objects:\n{words}\nMend that. If it is \
                     mistaken, finish as it is and a person will decide."
                );
                self.work.answer(call, told, true);
                let note = format!("the second reader objects: {}", text::one_line(&words, 300));
                self.brief.ledger.log(EventKind::Note, note);
                if can_go_on {
                    return Ok(());
                }
                return Err(stands(&words));
            }
        };
        Err(Halt::End(Outcome::NeedsReview, message))
    }

    /// Each failure tells the model a little about the hidden checks, so it gets only one more try.
    fn count_hidden_failure(&mut self, ruling: Ruling) -> Result<(), Halt> {
        if ruling == Ruling::HiddenChecksFailed {
            self.work.memory.holdout_failures += 1;
            self.work.memory.all_holdout_failures += 1;
        }
        if self.work.memory.holdout_failures < 2 {
            return Ok(());
        }
        let message = "The visible checks pass, but the hidden checks failed twice.";
        Err(Halt::End(Outcome::HoldoutFailed, message.into()))
    }

    fn no_changes(&mut self, call: Option<usize>) -> Halt {
        // The model reads this only if the job is resumed.
        self.work.answer(
            call,
            "You changed nothing, and a person asked you to go on.",
            false,
        );
        let mut message =
            "The checks passed before any edit, and the model changed nothing.".to_owned();
        if !self.work.memory.description.is_empty() {
            message += &format!(
                " It said: {}",
                text::one_line(&self.work.memory.description, 400)
            );
        }
        Halt::End(Outcome::NoChanges, message)
    }

    /// A reply that cannot be used costs a round. `about` tells it from others that are refused
    /// for the same reason.
    pub fn refuse(&mut self, call: Option<usize>, why: &str, about: &str) {
        self.work.memory.count_round();
        self.work.answer(call, why, true);
        self.note_step(digest(format!("{about}{why}")));
        let message = format!(
            "round {} was refused. {}",
            self.work.memory.rounds,
            text::one_line(why, 200)
        );
        self.brief
            .ledger
            .log_with_detail(EventKind::Round, message, String::new(), why);
    }

    pub fn note_step(&mut self, fingerprint: String) {
        if self.work.memory.note_step(fingerprint) {
            self.work
                .tell("You have tried exactly this before. Take another approach.");
        }
    }
}
