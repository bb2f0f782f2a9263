//! Keeping a job's questions file and the database in step.
//!
//! Whatever acts on a job, such as a model call or a verb, calls [`Questions::sync`], so a typed
//! answer counts from the next prompt on. Whatever only looks calls [`Questions::peek`], which
//! shows the same answers and leaves the writing to a background task.

use std::sync::Arc;

use agentloop_disk as disk;
use agentloop_proto::v1::Question;
use agentloop_proto::{EventKind, Result};
use agentloop_root::Root;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::problems::Problems;
use crate::questions::file::{QuestionsFile, TypedAnswer, as_json};
use crate::store::database::Database;
use crate::store::job_row::JobRow;
use crate::store::questions::QuestionRow;

#[derive(Clone)]
pub struct Questions {
    pub database: Database,
    pub root: Root,
    /// Held while any file is brought into step.
    pub syncing: Arc<Mutex<()>>,
    /// To the task in [`Questions::do_chores`].
    pub chores: mpsc::Sender<Chore>,
}

pub enum Chore {
    Sync(Box<JobRow>),
    /// Say when all earlier chores are done.
    Confirm(oneshot::Sender<()>),
}

pub struct Peeked {
    pub questions: Vec<Question>,
    /// What is wrong with the file.
    pub problem: Option<String>,
}

impl Questions {
    async fn rows(&self, job: &JobRow) -> Result<Vec<QuestionRow>> {
        self.database.read().await?.question_rows(job.seq).await
    }

    /// The questions with any answers that are typed into the file. It writes nothing.
    pub async fn peek(&self, job: &JobRow) -> Result<Peeked> {
        let path = self.root.job(&job.id).questions();
        loop {
            let rows = self.rows(job).await?;
            let mut questions = questions_in(&rows);
            match QuestionsFile::read(&path, &rows) {
                Ok(file) => {
                    file.lay_answers_over(&mut questions);
                    if !file.new_answers.is_empty() || !file.shows(&questions) {
                        self.sync_later(job);
                    }
                    return Ok(Peeked {
                        questions,
                        problem: None,
                    });
                }
                // We may have written a newer file ourselves since the rows were read.
                Err(_) if self.rows(job).await? != rows => {}
                Err(problem) => {
                    self.sync_later(job);
                    return Ok(Peeked {
                        questions,
                        problem: Some(problem.message),
                    });
                }
            }
        }
    }

    fn sync_later(&self, job: &JobRow) {
        let chore = Chore::Sync(Box::new(job.clone()));
        if let Err(error) = self.chores.try_send(chore) {
            tracing::debug!(job = %job.id, %error, "a questions file waits for the next look");
        }
    }

    /// Waits until the files that earlier looks found to be out of step have been seen to.
    pub async fn wait_for_chores(&self) {
        let (confirm, confirmed) = oneshot::channel();
        let is_sent = self.chores.send(Chore::Confirm(confirm)).await.is_ok();
        if !is_sent || confirmed.await.is_err() {
            tracing::debug!("the task for questions files has ended");
        }
    }

    pub async fn do_chores(self, mut chores: mpsc::Receiver<Chore>, problems: Problems) {
        while let Some(chore) = chores.recv().await {
            match chore {
                Chore::Sync(job) => {
                    if let Err(error) = self.sync(&job).await {
                        problems.report(&error);
                    }
                }
                Chore::Confirm(confirm) => {
                    // This fails only if nobody waits any more.
                    let _ = confirm.send(());
                }
            }
        }
    }

    /// Takes in answers typed into the file, and then shows the file anything that it lacks.
    pub async fn sync(&self, job: &JobRow) -> Result<Vec<Question>> {
        if self.rows(job).await?.is_empty() {
            return Ok(Vec::new());
        }
        let _one_at_a_time = self.syncing.lock().await;
        let rows = self.rows(job).await?;
        let mut questions = questions_in(&rows);
        let path = self.root.job(&job.id).questions();
        let file = match QuestionsFile::read(&path, &rows) {
            Ok(file) => file,
            Err(problem) => {
                tracing::warn!(job = %job.id, "its questions file cannot be read");
                let kind = EventKind::QuestionsFileInvalid;
                self.database
                    .log_once(Some(job.seq), kind, &problem.message)
                    .await?;
                return Ok(questions);
            }
        };
        self.take_in(job, &file.new_answers).await?;
        file.lay_answers_over(&mut questions);
        if file.shows(&questions) {
            return Ok(questions);
        }
        // If a person has saved the file since it was read, or has it locked, it waits its turn.
        let is_untouched = disk::read_if_present(&path).is_ok_and(|bytes| bytes == file.bytes);
        if is_untouched {
            disk::replace_durably(&path, format!("{:#}\n", as_json(&questions)))?;
            self.note_written(job, &questions).await?;
        }
        Ok(questions)
    }

    async fn take_in(&self, job: &JobRow, answers: &[TypedAnswer]) -> Result<()> {
        if answers.is_empty() {
            return Ok(());
        }
        tracing::debug!(job = %job.id, answers = answers.len(), "taking in typed answers");
        let mut db = self.database.write().await?;
        for TypedAnswer { question_id, text } in answers {
            db.answer_question(job.seq, *question_id, text).await?;
            db.note_answer_in_file(job.seq, *question_id, Some(text))
                .await?;
        }
        db.commit().await
    }

    async fn note_written(&self, job: &JobRow, questions: &[Question]) -> Result<()> {
        let mut db = self.database.write().await?;
        for question in questions {
            let answer = question.human_answer.as_deref();
            db.note_answer_in_file(job.seq, question.question_id, answer)
                .await?;
        }
        db.commit().await
    }
}

fn questions_in(rows: &[QuestionRow]) -> Vec<Question> {
    rows.iter().cloned().map(Question::from).collect()
}
