//! Acting on one reply.

use agentloop_proto::v1::{Outcome, Question};
use agentloop_proto::{Result, digest};
use agentloop_rules::Forbidden;
use agentloop_secrets::is_secret;
use agentloop_spec::RelPath;
use agentloop_text as text;

use super::{Engine, Halt, Judge, Ledger, Ruling, Verdict};
use crate::edits::{Document, Editor, Refusal};
use crate::model::{Completion, Stop};
use crate::prompt::{Prompt, describe_change, output};
use crate::reply::{Ask, Lookup, Reply};
use crate::{reply, search};
use agentloop_project::{Content, Project};

const MAX_LOOKUPS: usize = 20;
const MAX_ASKS: usize = 3;
const MAX_LESSONS: usize = 5;

pub(super) enum Turn {
    /// It only read, searched or asked.
    Look,
    Probe(Project),
    Refuse(Refusal),
    GiveUp(String),
    Change(Project),
}

impl<L: Ledger, J: Judge> Engine<'_, L, J> {
    /// Does what has no effect on the files, and says what is left to do.
    pub(super) async fn understand(
        &mut self,
        prompt: &Prompt,
        completion: &Completion,
    ) -> Result<Turn, Halt> {
        self.memory.notes.clear();
        let reply = match completion.stop {
            Stop::Finished => reply::parse(&completion.text),
            Stop::CutOff => {
                Err("It was cut off at the output limit. Send less at once: small edits, not whole files.".into())
            }
            Stop::Declined => Err("The provider withheld it. If this task cannot be done, use <give_up>.".into()),
        };
        let reply = match reply {
            Ok(reply) => reply,
            Err(why) => return Ok(Turn::Refuse(why)),
        };
        if let Some(why) = reply.give_up {
            return Ok(Turn::GiveUp(why));
        }
        self.note_lessons(&reply);
        for ask in reply.asks.iter().take(MAX_ASKS) {
            self.ask(ask).await?;
        }
        for lookup in reply.lookups.iter().take(MAX_LOOKUPS) {
            self.look_up(lookup)?;
        }
        if reply.lookups.len() > MAX_LOOKUPS || reply.asks.len() > MAX_ASKS {
            self.memory
                .notes
                .push(format!("Only the first {MAX_LOOKUPS} reads and searches and {MAX_ASKS} questions were taken."));
        }
        let editor = Editor {
            spec: self.prompter.spec,
            rules: self.prompter.rules,
            seen_in_part: &prompt.seen_in_part,
        };
        Ok(match editor.apply(self.project, &reply.changes)? {
            Err(why) if reply.probe => {
                self.memory
                    .notes
                    .push(format!("The probe was not run. {why}"));
                Turn::Look
            }
            Err(why) => Turn::Refuse(why),
            Ok(trial) if reply.probe => Turn::Probe(trial),
            Ok(changed) if changed.edits != self.project.edits => Turn::Change(changed),
            Ok(_) if reply.inquires() => Turn::Look,
            Ok(_) if reply.changes.is_empty() && reply.has_loose_code && self.memory.rounds < 2 => {
                Turn::Refuse(NO_TAGS.into())
            }
            Ok(_) if self.memory.base_passed && self.project.edits.is_empty() => {
                return Err(no_changes(&completion.text));
            }
            Ok(_) if reply.changes.is_empty() => Turn::Refuse(NO_TAGS.into()),
            Ok(_) => {
                Turn::Refuse("It left every file as it was, so the checks fail as before.".into())
            }
        })
    }

    fn note_lessons(&mut self, reply: &Reply) {
        for lesson in reply
            .lessons
            .iter()
            .map(|lesson| text::one_line(lesson, 500))
        {
            if !self.memory.lessons.contains(&lesson) && self.memory.lessons.len() < MAX_LESSONS {
                self.memory.lessons.push(lesson);
            }
        }
    }

    async fn ask(&mut self, ask: &Ask) -> Result<()> {
        let Ask {
            question,
            sensitive,
        } = ask.clone();
        let asked = Question {
            question,
            sensitive,
            round_number: self.memory.rounds + 1,
            ..Question::default()
        };
        let recorded = self.ledger.record_question(asked).await?;
        if recorded.advisor_answer.is_none()
            && recorded.human_answer.is_none()
            && !self.memory.unadvised.contains(&recorded)
        {
            self.memory.unadvised.push(recorded);
        }
        Ok(())
    }

    pub(super) fn readable(&self, path: &RelPath) -> Result<Option<Content>> {
        let is_ours = self.project.edits.contains_key(path) || self.project.base.has(path);
        if is_ours {
            self.project.file(path)
        } else {
            Ok(self.judge.read_generated(path).filter(|_| !is_secret(path)))
        }
    }

    fn look_up(&mut self, lookup: &Lookup) -> Result<()> {
        match lookup {
            Lookup::Search { pattern } => {
                self.ledger.log("REPLY", format!("search for {pattern}"));
                let searches = &mut self.memory.searches;
                searches.retain(|(earlier, _)| earlier != pattern);
                searches.push((
                    text::shorten(pattern, 300).into(),
                    search::report(self.project, pattern),
                ));
                searches.drain(..searches.len().saturating_sub(8));
            }
            Lookup::Read { path, lines } => {
                self.ledger.log("REPLY", format!("read {path}"));
                match self.find_readable(path)? {
                    Ok(path) => self
                        .memory
                        .add_read(path, lines.clone().unwrap_or(1..=usize::MAX)),
                    Err(why) => self.memory.notes.push(format!(
                        "{} was not read: {why}.",
                        text::one_line(path, 200)
                    )),
                }
            }
        }
        Ok(())
    }

    fn find_readable(&self, written: &str) -> Result<Result<RelPath, String>> {
        let inside = |folder: &str| {
            text::list(
                self.project.paths().filter(|path| path.is_within(folder)),
                100,
            )
        };
        let path = match RelPath::portable(written) {
            Ok(path) if is_secret(&path) => return Ok(Err(Forbidden::Secret.to_string())),
            Ok(path) => path,
            Err(_) if matches!(written, "." | "./") => {
                return Ok(Err(format!("it is a folder, with {}", inside(""))));
            }
            Err(why) => return Ok(Err(why)),
        };
        let namesakes = || {
            text::list(
                self.project
                    .paths()
                    .filter(|other| other.file_name().eq_ignore_ascii_case(path.file_name())),
                5,
            )
        };
        Ok(match self.readable(&path)? {
            Some(content) if Document::read(&content.bytes).is_some() => Ok(path),
            Some(_) => Err("it is a binary file".into()),
            None => Err(match (inside(path.as_str()), namesakes()) {
                (files, _) if !files.is_empty() => format!("it is a folder, with {files}"),
                (_, others) if !others.is_empty() => {
                    format!("there is no such file, but there is {others}")
                }
                _ => "there is no such file, and links are not followed".into(),
            }),
        })
    }

    pub(super) fn refuse(&mut self, completion: &Completion, why: Refusal) {
        self.memory
            .notes
            .insert(0, format!("Nothing in it was applied. {why}"));
        // Commentary differs each time, so a repeat is judged by the changes alone.
        let changes = reply::parse(&completion.text)
            .map(|reply| reply.changes)
            .unwrap_or_default();
        let refused = format!("refused. {}", text::one_line(&why, 200));
        self.memory
            .count_round(digest(format!("{changes:?}{why}")), &refused);
        self.ledger.log(
            "ROUND",
            format!("round {} was {refused}", self.memory.rounds),
        );
    }

    pub(super) fn give_up(&mut self, why: String) -> Result<(), Halt> {
        if !self.is_on_first_model() {
            self.memory.notes.push(format!(
                "You gave up ({}), and a person asked you to go on.",
                text::one_line(&why, 300)
            ));
            return Err(Halt::End(
                Outcome::GaveUp,
                if why.is_empty() {
                    "The model gave no reason.".into()
                } else {
                    why
                },
            ));
        }
        self.memory.stalled += 1;
        Ok(())
    }

    pub(super) fn conclude_round(
        &mut self,
        mut changed: Project,
        verdict: Verdict,
    ) -> Result<(), Halt> {
        let (change, fingerprint) = (
            describe_change(self.project, &changed)?,
            changed.fingerprint(),
        );
        verdict
            .delivered
            .iter()
            .for_each(|(path, content)| changed.set(path.clone(), content.clone()));
        let result = match verdict.failures.first() {
            Some((heading, output)) => Some(output::gist(output))
                .filter(|gist| !gist.is_empty())
                .unwrap_or_else(|| text::one_line(heading, 160)),
            None => "the checks pass".into(),
        };
        *self.project = changed;
        self.memory.count_round(
            fingerprint,
            &format!("{}{} -> {result}", change.files, change.added),
        );
        self.ledger.log_with_detail(
            "ROUND",
            format!(
                "round {} changed {}: {result}",
                self.memory.rounds, change.files
            ),
            change.patch,
        );
        self.memory.take_results(&verdict);
        self.memory.probe.clear();
        let end = |outcome, message: String| Err(Halt::End(outcome, message));
        match verdict.ruling {
            Ruling::Failed => Ok(()),
            _ if self.project.edits.is_empty() => Err(no_changes("")),
            Ruling::Passed => end(
                Outcome::Passed,
                format!(
                    "Every check passed after {}.",
                    text::count(self.memory.rounds, "round")
                ),
            ),
            Ruling::Suspect(lines) => {
                self.memory.notes.push(format!(
                    "The checks pass, but this is not accepted. Solve it without:\n{lines}"
                ));
                end(
                    Outcome::NeedsReview,
                    format!("The checks pass, but a person must judge these changes:\n{lines}"),
                )
            }
            Ruling::HiddenChecksFailed => {
                self.memory.holdout_failures += 1;
                let message = "The visible checks pass, but the hidden checks failed twice.";
                if self.memory.holdout_failures < 2 {
                    Ok(())
                } else {
                    end(Outcome::HoldoutFailed, message.into())
                }
            }
        }
    }
}

const NO_TAGS: &str = "It had no tags. To change a file, write <file path=\"...\"> on a line of its own, then the whole file, then </file>.";

fn no_changes(reply: &str) -> Halt {
    let said = if reply.contains('<') || reply.trim().is_empty() {
        String::new()
    } else {
        format!(" It said: {}", text::one_line(reply, 400))
    };
    Halt::End(
        Outcome::NoChanges,
        format!("The checks passed before any edit, and the model changed nothing.{said}"),
    )
}
