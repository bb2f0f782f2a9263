//! Having the advisor answer the model's questions, so that work goes on while the person is away.

use agentloop_models::Entry;
use agentloop_proto::EventKind;
use agentloop_proto::v1::Question;
use agentloop_text as text;

use crate::aside::{Answer, Aside};
use crate::brief::Brief;
use crate::halt::Halt;
use crate::prompt::instructions;
use crate::work::Work;

pub async fn consult_advisor(brief: Brief<'_>, work: &mut Work) -> Result<(), Halt> {
    // Advice is worth nothing without a call left to use it.
    while let Some(advisor) = &brief.models.advisor
        && let Some(asked) = work.memory.unadvised.first().cloned()
        && work.memory.calls + 1 < brief.calls_for_work()
    {
        match ask(brief, work, advisor, &asked.question).await {
            Ok(Some(advice)) => {
                let advised = Question {
                    advisor_answer: Some(advice),
                    ..asked
                };
                brief.ledger.record_question(advised).await?;
            }
            Ok(None) => {}
            Err(Halt::StepAside(pause)) => {
                let note = format!("no advice, so the question stays open: {}", pause.reason);
                brief.ledger.log(EventKind::Note, note);
            }
            Err(halt) => return Err(halt),
        }
        work.memory.unadvised.remove(0);
    }
    work.memory.unadvised.clear();
    Ok(())
}

/// The advisor sees what the model was first shown, and the question.
async fn ask(
    brief: Brief<'_>,
    work: &mut Work,
    advisor: &str,
    question: &str,
) -> Result<Option<String>, Halt> {
    let task = match work.transcript.current().first() {
        Some(Entry::Opening(opening)) => opening,
        _ => &brief.spec.goal,
    };
    let aside = Aside {
        model: advisor,
        system: instructions::FOR_ADVISOR,
        question: format!(
            "{}\n\nThe question: {question}",
            text::shorten(task, 30_000)
        ),
    };
    Ok(match aside.ask(brief, &mut work.memory).await? {
        Answer::Given(advice) | Answer::CutOff(advice) => Some(text::shorten(&advice, 4000).into()),
        Answer::NotGiven(_) => None,
    })
}
