//! Acting on one reply, whether it has native calls or tags.

use agentloop_admit::VALID_SYNTAX;
use agentloop_models::{Completion, Entry, MAX_ACTIONS, MAX_REPLY_BYTES, Stop, ToolCall};
use agentloop_proto::{Result, digest};

use crate::brief::Brief;
use crate::caller::Caller;
use crate::change_calls::{self, ChangeCall};
use crate::editing::change::Change;
use crate::keeping::{Start, reasons};
use crate::prompt::failures;
use crate::seams::Workshop;
use crate::tags::{self, Tagged};
use crate::tools::action::Action;
use crate::tools::desk::{Desk, ToolError};
use crate::tools::edit;
use crate::work::Work;

const PROBE_BYTES: usize = 10_000;

/// What is left to do about a reply once its tools have run.
pub enum Step {
    /// It looked, ran or edited, and wants to go on.
    Worked {
        fingerprint: String,
    },
    /// It was asked whether it has finished.
    Reminded,
    Refused {
        why: String,
        about: String,
    },
    Finish {
        call: Option<usize>,
    },
    GiveUp {
        call: Option<usize>,
        reason: String,
    },
}

impl Step {
    fn refused(why: impl std::fmt::Display) -> Self {
        Self::Refused {
            why: format!("Nothing in your reply was applied. {why}"),
            about: String::new(),
        }
    }
}

pub struct Turn<'a, 'b> {
    pub brief: Brief<'a>,
    pub workshop: &'a mut dyn Workshop,
    pub work: &'a mut Work,
    pub caller: &'a mut Caller<'b>,
    /// See `Completion::is_from_elsewhere`.
    pub is_from_elsewhere: bool,
}

impl Turn<'_, '_> {
    pub async fn take(mut self, completion: &Completion) -> Result<Step> {
        let was_reminded = std::mem::take(&mut self.work.memory.was_reminded);
        let reply = &completion.reply;
        match completion.stop {
            Stop::CutOff => Ok(Step::refused(
                "It was cut off at the output limit, which your thinking counts against too. Send \
                 less at once: small edits, not whole files.",
            )),
            Stop::TooLarge => Ok(Step::refused(format!(
                "A reply may have at most {} MiB and {MAX_ACTIONS} calls. Do the work in several \
                 replies.",
                MAX_REPLY_BYTES >> 20
            ))),
            Stop::Declined => Ok(Step::refused(
                "The provider withheld it. If this task cannot be done, give up.",
            )),
            Stop::Finished if !reply.calls.is_empty() => {
                self.take_calls(&reply.calls, &reply.text).await
            }
            Stop::Finished => match tags::parse(&reply.text) {
                Ok(tagged) => self.take_text(tagged, was_reminded).await,
                Err(why) => Ok(Step::refused(why)),
            },
        }
    }

    fn desk(&mut self) -> Desk<'_> {
        let mut entries = self.work.transcript.entries().iter().rev();
        let vouches = entries.find_map(|entry| match entry {
            Entry::Reply(reply) => Some(reply.text.contains(VALID_SYNTAX)),
            _ => None,
        });
        let mut desk = Desk::new(self.brief, self.workshop, self.work, self.is_from_elsewhere);
        desk.vouches_for_syntax = vouches == Some(true);
        desk
    }

    /// Each call takes effect by itself, in order. `finish` waits until the others have.
    async fn take_calls(&mut self, calls: &[ToolCall], text: &str) -> Result<Step> {
        let mut desk = self.desk();
        let mut finish = None;
        let mut has_failed = false;
        let mut changes = Vec::new();
        for (place, call) in calls.iter().enumerate() {
            let action = match Action::of_call(call, desk.brief.has_shell) {
                Ok(Action::Change(change)) => {
                    changes.push(ChangeCall { place, change });
                    continue;
                }
                other => other,
            };
            has_failed |= change_calls::take(&mut desk, &std::mem::take(&mut changes))?;
            let done = match action {
                Ok(Action::GiveUp(give_up)) => {
                    return Ok(give_up_among(calls, place, give_up.reason, desk.work));
                }
                Ok(Action::Finish(_)) if finish.is_some() => Ok("Once is enough.".into()),
                Ok(Action::Finish(wanted)) => {
                    finish = Some((place, wanted));
                    continue;
                }
                Ok(action) => action.perform(&mut desk).await,
                Err(why) => Err(ToolError::ForModel(why)),
            };
            has_failed |= done.is_err();
            desk.answer(Some(place), done)?;
        }
        has_failed |= change_calls::take(&mut desk, &changes)?;
        let has_tags = tags::parse(text).is_ok_and(|tagged| !tagged.actions.is_empty());
        if has_tags {
            desk.work
                .tell("The tags beside your calls were not acted on. Use calls for all.");
        }

        if let Some((place, finish)) = finish {
            if !has_failed && !has_tags {
                finish.remember(&mut desk.work.memory);
                return Ok(Step::Finish { call: Some(place) });
            }
            desk.work.answer(
                Some(place),
                "Not taken, since something else in this reply failed.",
                true,
            );
        }
        let asked: Vec<_> = calls
            .iter()
            .map(|call| (&call.name, &call.arguments))
            .collect();
        Ok(self.worked(&format!("{asked:?}")))
    }

    async fn take_text(&mut self, tagged: Tagged, was_reminded: bool) -> Result<Step> {
        if let Some(lookalike) = &tagged.lookalike
            && !self.is_from_elsewhere
        {
            return Ok(self.refuse_form(&format!("{lookalike} is no action that you have.")));
        }
        for action in &tagged.actions {
            if let Action::GiveUp(give_up) = action {
                return Ok(Step::GiveUp {
                    call: None,
                    reason: give_up.reason.clone(),
                });
            }
        }
        self.work.memory.take_lessons(&tagged.lessons);
        if tagged.is_plain() {
            return Ok(self.take_plain(&tagged, was_reminded));
        }
        if tagged.probe {
            return self.take_probe(&tagged).await;
        }
        if let Some(why) = self.take_tags(&tagged).await? {
            let about = format!("{:?}", tagged.changes());
            return Ok(Step::Refused {
                why: format!("None of your changes were applied. {why}"),
                about,
            });
        }
        if tagged.finishes() {
            self.work
                .memory
                .take_summary(tagged.summary.as_deref().unwrap_or_default());
            return Ok(Step::Finish { call: None });
        }
        if !tagged.changes().is_empty() {
            self.work
                .tell("Your changes are applied, and not yet checked. A lone <summary> finishes.");
        } else if tagged.actions.is_empty() {
            self.work.tell("Go on.");
        }
        Ok(self.worked(&format!("{:?}", tagged.actions)))
    }

    /// Takes the actions in order. If a change fails, all of the reply's changes are taken back,
    /// only its lookups and questions go on, and the reason is returned.
    async fn take_tags(&mut self, tagged: &Tagged) -> Result<Option<String>> {
        let mut desk = self.desk();
        let reply_start = Start::of(&desk);
        let mut refusal = None;
        // Changes that follow one another are admitted together, by their result.
        for batch in tagged
            .actions
            .chunk_by(|a, b| a.as_change().is_some() && b.as_change().is_some())
        {
            let changes: Vec<&Change> = batch.iter().filter_map(Action::as_change).collect();
            if batch[0].may_write() && refusal.is_some() {
                continue;
            }
            if changes.is_empty() {
                let done = batch[0].clone().perform(&mut desk).await;
                desk.answer_tag(&batch[0].title(), done)?;
                continue;
            }
            let start = Start::of(&desk);
            let mut lost = Vec::new();
            if let Err(error) = edit::apply(&mut desk, &changes) {
                refusal = Some(error.for_model()?);
            } else {
                lost = start.lost_by_changes(&desk, &changes, &desk.work.project)?;
            }
            if !lost.is_empty() {
                refusal = Some(reasons(&lost));
            }
            if refusal.is_some() {
                reply_start.go_back(&mut desk, &lost);
            }
        }
        Ok(refusal)
    }

    /// Runs the checks on the reply's changes, and drops them.
    async fn take_probe(&mut self, tagged: &Tagged) -> Result<Step> {
        let mut draft = self.work.draft();
        let mut desk = self.desk();
        let tried = edit::try_out(&mut desk, &tagged.changes());
        for action in tagged
            .actions
            .iter()
            .filter(|action| action.as_change().is_none())
        {
            let done = action.clone().perform(&mut desk).await;
            desk.answer_tag(&action.title(), done)?;
        }
        match tried {
            Ok(edited) => {
                draft.project = edited.project;
                let outputs = self.workshop.probe(draft).await?;
                let shown = failures::show(&outputs, "", PROBE_BYTES);
                self.work
                    .tell(format!("Your probe, whose changes were dropped:\n{shown}"));
            }
            Err(error) => self
                .work
                .tell(format!("The probe was not run. {}", error.for_model()?)),
        }
        Ok(self.worked(&format!("probe {:?}", tagged.actions)))
    }

    /// A reply with no action at all.
    fn take_plain(&mut self, tagged: &Tagged, was_reminded: bool) -> Step {
        let has_unjudged_edits = self.work.has_unjudged_edits();
        if !has_unjudged_edits && tagged.has_loose_code && self.work.memory.rounds < 2 {
            let entries = self.work.transcript.entries().iter();
            let replies = entries.filter(|entry| matches!(entry, Entry::Reply(_)));
            if replies.count() == 1 && self.work.memory.prehistory.is_empty() {
                self.caller.start_over_in_text();
            }
            return self.refuse_form("Code in your text changes nothing.");
        }
        let memory = &mut self.work.memory;
        // Checks that passed from the start cannot tell half of the work from all of it.
        if has_unjudged_edits && memory.base_passed && !was_reminded {
            memory.was_reminded = true;
            let how = if self.caller.uses_text() {
                "give your <summary>"
            } else {
                "call finish"
            };
            self.work
                .tell(format!("If the whole goal is met, {how}. If not, go on."));
            return Step::Reminded;
        }
        let has_nothing_to_do = memory.base_passed && self.work.project.edits.is_empty();
        if has_unjudged_edits || has_nothing_to_do || memory.objection.is_some() {
            memory.take_summary(&tagged.commentary);
            return Step::Finish { call: None };
        }
        Step::refused(format!("It had no action. {}", self.caller.how_to_act()))
    }

    /// A model that writes its actions as text, and has never made a call, probably cannot.
    fn refuse_form(&mut self, why: &str) -> Step {
        let mut entries = self.work.transcript.entries().iter();
        if !entries.any(|entry| matches!(entry, Entry::Reply(reply) if !reply.calls.is_empty())) {
            self.caller.switch_to_text();
        }
        Step::refused(format!("{why} {}", self.caller.how_to_act()))
    }

    /// The same actions with the same results on the same files are a repeat. Digits are left out
    /// of the results, since a command prints other times on each run.
    fn worked(&self, asked: &str) -> Step {
        let mut results = agentloop_models::as_text(self.work.transcript.unanswered());
        results.retain(|character| !character.is_ascii_digit());
        let files = self.work.project.fingerprint();
        Step::Worked {
            fingerprint: digest(format!("{asked}\0{results}\0{files}")),
        }
    }
}

/// Every other call of the reply must have a result too.
fn give_up_among(calls: &[ToolCall], place: usize, reason: String, work: &mut Work) -> Step {
    for other in work.transcript.calls_without_result() {
        if other != place {
            work.answer(
                Some(other),
                format!(
                    "Not carried out, since you also called {}.",
                    calls[place].name
                ),
                true,
            );
        }
    }
    Step::GiveUp {
        call: Some(place),
        reason,
    }
}
