//! `ask`. The answer comes later in the conversation; see `advice` and `prompt::answers`.

use agentloop_models::ToolSpec;
use agentloop_proto::v1::Question;
use agentloop_text as text;
use serde::Deserialize;

use super::desk::{Desk, ToolError};
use super::schema::Schema;

const MAX_QUESTIONS: usize = 3;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    pub question: String,
    pub sensitive: Option<bool>,
}

impl Ask {
    pub fn spec() -> ToolSpec {
        Schema::new(
            "ask",
            "A choice that the goal leaves open (sensitive: money, access)",
        )
        .needs(&["question"])
        .takes("sensitive", "boolean")
        .spec()
    }

    pub async fn perform(self, desk: &mut Desk<'_>) -> Result<String, ToolError> {
        if self.question.trim().is_empty() {
            return Err("The question is empty.".into());
        }
        desk.questions_asked += 1;
        if desk.questions_asked > MAX_QUESTIONS {
            return Err(format!("A reply may ask {MAX_QUESTIONS} questions.").into());
        }
        let asked = Question {
            question: text::shorten(self.question.trim(), 4000).into(),
            sensitive: self.sensitive == Some(true),
            round_number: desk.work.memory.rounds + 1,
            ..Question::default()
        };
        let recorded = desk.brief.ledger.record_question(asked).await?;
        let memory = &mut desk.work.memory;
        // A model that asks again is told again.
        memory.told.remove(&recorded.question_id);
        let is_open = recorded.advisor_answer.is_none() && recorded.human_answer.is_none();
        if is_open && !memory.unadvised.contains(&recorded) {
            memory.unadvised.push(recorded);
        }
        Ok("Asked.".into())
    }
}
