//! Whether a model's question has been answered, and by whom.

use crate::v1::Question;

/// In JSON and on the screen, a status is its name in upper case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum QuestionStatus {
    HumanAnswered,
    AdvisorAnswered,
    /// It has no answer, or it is sensitive and has only the advisor's.
    PendingHuman,
}

impl Question {
    pub fn status(&self) -> QuestionStatus {
        if self.human_answer.is_some() {
            QuestionStatus::HumanAnswered
        } else if self.advisor_answer.is_some() && !self.sensitive {
            QuestionStatus::AdvisorAnswered
        } else {
            QuestionStatus::PendingHuman
        }
    }

    pub fn is_open(&self) -> bool {
        self.status() == QuestionStatus::PendingHuman
    }
}
