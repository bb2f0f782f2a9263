//! The model's questions and their answers.

use agentloop_proto::v1::Question;
use agentloop_proto::{EventKind, Result};
use sqlx::FromRow;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;

#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct QuestionRow {
    pub question_id: u32,
    asked_at: String,
    round_number: u32,
    question: String,
    sensitive: bool,
    pub advisor_answer: Option<String>,
    human_answer: Option<String>,
    answer_number: u32,
    /// The answer last seen in `pending_questions.json`. It tells a new one from a stale one.
    pub answer_in_file: Option<String>,
}

impl From<QuestionRow> for Question {
    fn from(row: QuestionRow) -> Self {
        Self {
            question_id: row.question_id,
            asked_at: row.asked_at,
            round_number: row.round_number,
            question: row.question,
            sensitive: row.sensitive,
            advisor_answer: row.advisor_answer,
            human_answer: row.human_answer,
            answer_number: row.answer_number,
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn question_rows(&mut self, job: JobSeq) -> Result<Vec<QuestionRow>> {
        sqlx::query_as("SELECT * FROM questions WHERE job = ? ORDER BY question_id")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()
    }

    pub async fn questions(&mut self, job: JobSeq) -> Result<Vec<Question>> {
        let rows = self.question_rows(job).await?;
        Ok(rows.into_iter().map(Question::from).collect())
    }
}

impl Transaction {
    /// Adds a question, or gives the one with the same text its first advisor's answer.
    pub async fn record_question(&mut self, job: JobSeq, asked: &Question) -> Result<Question> {
        let sql = "INSERT INTO questions (job, question_id, asked_at, round_number, question,
                                          sensitive, advisor_answer)
                   VALUES (?1, (SELECT count(*) + 1 FROM questions WHERE job = ?1),
                           ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT (job, question) DO UPDATE
                   SET advisor_answer = coalesce(advisor_answer, ?6), sensitive = sensitive OR ?5
                   RETURNING *";
        // `fetch_all` runs the statement to its end, which a commit needs.
        let mut rows: Vec<QuestionRow> = sqlx::query_as(sql)
            .bind(job)
            .bind(time_text(self.now()))
            .bind(asked.round_number)
            .bind(&asked.question)
            .bind(asked.sensitive)
            .bind(&asked.advisor_answer)
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.pop().expect("an upsert returns its row").into())
    }

    /// Says whether there is such a question.
    pub async fn answer_question(
        &mut self,
        job: JobSeq,
        question_id: u32,
        answer: &str,
    ) -> Result<bool> {
        let sql = "UPDATE questions
                   SET answer_number = answer_number + (human_answer IS NOT ?1), human_answer = ?1
                   WHERE job = ?2 AND question_id = ?3";
        let updated = sqlx::query(sql)
            .bind(answer)
            .bind(job)
            .bind(question_id)
            .execute(self.sql())
            .await
            .explained()?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        // An answer that is no mere confirmation gives an ended job something new to look at.
        let sql = "UPDATE jobs SET is_seen = 0 WHERE seq = ?1 AND is_seen AND ?3 IS NOT (
                       SELECT advisor_answer FROM questions WHERE job = ?1 AND question_id = ?2)";
        let query = sqlx::query(sql).bind(job).bind(question_id).bind(answer);
        query.execute(self.sql()).await.explained()?;
        self.mark_unpublished(job).await?;
        let message = format!("question {question_id}: {answer}");
        self.log_once(Some(job), EventKind::Answered, &message)
            .await?;
        Ok(true)
    }

    pub async fn note_answer_in_file(
        &mut self,
        job: JobSeq,
        question_id: u32,
        answer: Option<&str>,
    ) -> Result<()> {
        sqlx::query("UPDATE questions SET answer_in_file = ? WHERE job = ? AND question_id = ?")
            .bind(answer)
            .bind(job)
            .bind(question_id)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn copy_questions(&mut self, from: JobSeq, to: JobSeq) -> Result<()> {
        let sql = "INSERT INTO questions
                   SELECT ?, question_id, asked_at, 0, question, sensitive, advisor_answer,
                          human_answer, NULL, answer_number
                   FROM questions WHERE job = ?";
        sqlx::query(sql)
            .bind(to)
            .bind(from)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
