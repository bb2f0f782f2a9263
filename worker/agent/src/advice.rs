//! Having the advisor answer the model's questions, so that work goes on while the person is away.

use agentloop_models::{Entry, Request, Stop, Transcript};
use agentloop_proto::EventKind;
use agentloop_proto::v1::Question;
use agentloop_text as text;

use crate::brief::Brief;
use crate::caller::{Attempt, attempt, reserve};
use crate::halt::Halt;
use crate::prompt::instructions;
use crate::work::Work;

pub async fn consult_advisor(brief: Brief<'_>, work: &mut Work) -> Result<(), Halt> {
    // Advice is worth nothing without a call left to use it.
    while let Some(advisor) = &brief.models.advisor
        && let Some(asked) = work.memory.unadvised.first().cloned()
        && work.memory.calls + 1 < brief.limits.max_llm_calls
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
    let opening = format!(
        "{}\n\nThe question: {question}",
        text::shorten(task, 30_000)
    );
    let transcript = Transcript::new(vec![Entry::Opening(opening)]);
    let request = Request {
        model: advisor,
        system: instructions::FOR_ADVISOR,
        tools: &[],
        transcript: &transcript,
        for_advisor: true,
    };
    let mut connection = brief.models.backend.connect();
    let mut failures = 0;
    loop {
        let grant = reserve(brief, advisor).await?;
        let completion =
            match attempt(brief, &mut *connection, &grant, &request, &mut failures).await? {
                Attempt::Replied(completion) => completion,
                Attempt::TryAgain => continue,
                Attempt::TooLong(_) | Attempt::ToolsRefused => return Ok(None),
            };
        work.memory.calls = grant.number;
        let advice = completion.reply.text.trim();
        if advice.is_empty() || completion.stop == Stop::Declined {
            return Ok(None);
        }
        return Ok(Some(text::shorten(advice, 4000).into()));
    }
}
