//! The model's questions and their answers.

use agentloop_proto::Result;
use agentloop_proto::v1::Question;
use sqlx::FromRow;

use super::{Connection, Db, DbResult, JobSeq, Transaction, time_text};

#[derive(Debug, Clone, FromRow)]
pub struct QuestionRow {
    question_id: u32,
    asked_at: String,
    round_number: u32,
    question: String,
    sensitive: bool,
    advisor_answer: Option<String>,
    human_answer: Option<String>,
    pub answer_in_file: Option<String>,
}

impl QuestionRow {
    pub fn question(&self) -> Question {
        let Self {
            question_id,
            asked_at,
            round_number,
            question,
            sensitive,
            advisor_answer,
            human_answer,
            ..
        } = self.clone();
        Question {
            question_id,
            asked_at,
            round_number,
            question,
            sensitive,
            advisor_answer,
            human_answer,
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn question_rows(&mut self, job: JobSeq) -> Result<Vec<QuestionRow>> {
        sqlx::query_as("SELECT * FROM questions WHERE job = ? ORDER BY question_id")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .db()
    }

    pub async fn questions(&mut self, job: JobSeq) -> Result<Vec<Question>> {
        Ok(self
            .question_rows(job)
            .await?
            .iter()
            .map(QuestionRow::question)
            .collect())
    }
}

impl Transaction<'_> {
    /// Adds a question, or gives the one with the same text its first advisor's answer.
    pub async fn record_question(&mut self, job: JobSeq, asked: &Question) -> Result<Question> {
        let query = sqlx::query_as(
            "INSERT INTO questions (job, question_id, asked_at, round_number, question, sensitive, advisor_answer)
             VALUES (?1, (SELECT count(*) + 1 FROM questions WHERE job = ?1), ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (job, question) DO UPDATE SET advisor_answer = coalesce(advisor_answer, ?6), sensitive = sensitive OR ?5
             RETURNING *",
        );
        let query = query
            .bind(job)
            .bind(time_text(self.now))
            .bind(asked.round_number)
            .bind(&asked.question)
            .bind(asked.sensitive);
        let rows: Vec<QuestionRow> = query
            .bind(&asked.advisor_answer)
            .fetch_all(self.sql())
            .await
            .db()?;
        Ok(rows.first().map(QuestionRow::question).unwrap_or_default())
    }

    /// Says whether there is such a question.
    pub async fn answer_question(
        &mut self,
        job: JobSeq,
        question_id: u32,
        answer: &str,
    ) -> Result<bool> {
        let query =
            sqlx::query("UPDATE questions SET human_answer = ? WHERE job = ? AND question_id = ?");
        let found = query
            .bind(answer)
            .bind(job)
            .bind(question_id)
            .execute(self.sql())
            .await
            .db()?
            .rows_affected()
            > 0;
        if found {
            self.mark_unpublished(job).await?;
            self.log_once(
                Some(job),
                "ANSWERED",
                &format!("question {question_id}: {answer}"),
            )
            .await?;
        }
        Ok(found)
    }

    pub async fn note_answer_in_file(&mut self, job: JobSeq, question: &Question) -> Result<()> {
        let query = sqlx::query(
            "UPDATE questions SET answer_in_file = ? WHERE job = ? AND question_id = ?",
        );
        query
            .bind(&question.human_answer)
            .bind(job)
            .bind(question.question_id)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn copy_questions(&mut self, from: JobSeq, to: JobSeq) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO questions
             SELECT ?, question_id, asked_at, 0, question, sensitive, advisor_answer, human_answer, NULL FROM questions WHERE job = ?",
        );
        query
            .bind(to)
            .bind(from)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}
