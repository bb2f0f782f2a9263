//! Whether a model's question has been answered, and by whom.

use crate::v1::{Job, Question};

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

impl Job {
    /// Whether the job's change was made without a person's answer, which says something new.
    pub fn was_made_before_answer(&self, asked: &Question) -> bool {
        let progress = self.progress.as_ref();
        let heard = progress.and_then(|it| it.answers_heard.get(&asked.question_id));
        let heard = heard.copied().unwrap_or_default();
        let only_confirms = heard == 0 && asked.human_answer == asked.advisor_answer;
        let has_change = progress.is_some_and(|it| !it.files_changed.is_empty());
        self.status().has_ended() && has_change && heard < asked.answer_number && !only_confirms
    }
}
