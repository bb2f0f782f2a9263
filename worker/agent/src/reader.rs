//! The second reader: a model that reads a passing change against the goal. It can only object.

use agentloop_proto::Result;
use agentloop_proto::v1::Outcome;
use agentloop_text as text;

use crate::aside::{Answer, Aside};
use crate::brief::Brief;
use crate::halt::Halt;
use crate::prompt::{answers, changes, instructions, task};
use crate::work::Work;

const MAX_PATCH_BYTES: usize = 100_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Opinion {
    NoObjection,
    Objection(String),
    /// With the reason.
    NotHad(String),
}

/// It is not shown the conversation or the model's summary, so that it cannot be talked round.
pub async fn read(brief: Brief<'_>, work: &mut Work) -> Result<Opinion, Halt> {
    let models = brief.models;
    let aside = Aside {
        model: models.advisor.as_ref().unwrap_or(&models.main),
        system: instructions::FOR_READER,
        question: question(brief, work)?,
    };
    match aside.ask(brief, &mut work.memory).await {
        Ok(Answer::Given(answer)) => Ok(opinion_in(&answer)),
        Ok(Answer::CutOff(start)) => Ok(match opinion_in(&start) {
            objection @ Opinion::Objection(_) => objection,
            // It may have been weighing both answers, so only a whole reply can consent.
            _ => Opinion::NotHad("the reply was cut off at the output limit".into()),
        }),
        Ok(Answer::NotGiven(why)) => Ok(Opinion::NotHad(why)),
        Err(Halt::End(Outcome::MaxLlmCalls | Outcome::MaxCost, why)) => Ok(Opinion::NotHad(why)),
        Err(Halt::StepAside(pause)) => Ok(Opinion::NotHad(pause.reason)),
        Err(halt) => Err(halt),
    }
}

fn question(brief: Brief, work: &Work) -> Result<String> {
    // A byte for each token of the window is at most a third of it.
    let window_share = brief.models.context_window as usize;
    let base = work.project.unedited();
    let change = changes::between(&base, &work.project, MAX_PATCH_BYTES.min(window_share))?;
    Ok(format!(
        "{}{}# The change, to {}\n{}",
        task::goal(brief.spec),
        answers::so_far(&work.memory),
        text::list(work.project.edits.keys(), 100),
        change.patch
    ))
}

/// An answer may weigh both before it decides, so the last tag counts.
fn opinion_in(answer: &str) -> Opinion {
    const OPENING: &str = "<objection>";
    let objection = answer.rfind(OPENING);
    let consent = answer.rfind("<no_objection");
    let closing = answer.rfind("</objection>");
    // An objection may quote the other tag, which the change itself may hold.
    let is_quoted = objection < consent && (closing > consent || closing < objection);
    match objection {
        Some(start) if objection > consent || is_quoted => {
            let rest = &answer[start + OPENING.len()..];
            let words = rest.split("</objection>").next().unwrap_or_default();
            Opinion::Objection(text::shorten(words.trim(), 3000).into())
        }
        _ if consent.is_some() => Opinion::NoObjection,
        _ => Opinion::NotHad(format!(
            "it answered neither yes nor no: {}",
            text::one_line(answer, 300)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_is_no_objection() {
        let objects = |words: &str| Opinion::Objection(words.into());
        for (answer, opinion) in [
            ("<no_objection/>", Opinion::NoObjection),
            (
                "<objection>a</objection>? No: <no_objection />",
                Opinion::NoObjection,
            ),
            (
                "Not <no_objection/>. <objection> ก </objection>",
                objects("ก"),
            ),
            (
                "<objection>has <no_objection/></objection>",
                objects("has <no_objection/>"),
            ),
            (
                "<objection>cut <no_objection/>",
                objects("cut <no_objection/>"),
            ),
        ] {
            assert_eq!(opinion_in(answer), opinion, "{answer}");
        }
        assert!(matches!(opinion_in("Looks fine."), Opinion::NotHad(_)));
    }
}
