//! `pending_questions.json`, which both we and a person write. A file that we cannot read with certainty is reported
//! and left exactly as it is.

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::v1::Question;
use agentloop_report::summary;
use agentloop_spec::parse_json;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::Value;

use crate::Core;
use crate::store::{JobRow, QuestionRow};

pub struct Synced {
    pub questions: Vec<Question>,
    pub problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a question in { }")]
#[allow(
    dead_code,
    reason = "the unread keys are named so that a mistyped one is noticed"
)]
struct Written {
    question_id: u32,
    asked_at: Option<Value>,
    round_number: Option<Value>,
    question: Option<Value>,
    sensitive: Option<Value>,
    status: Option<Value>,
    advisor_answer: Option<String>,
    human_answer: Option<Value>,
}

impl Core {
    /// Takes in answers typed into the file, then shows the file anything that it lacks.
    pub async fn sync_questions(&self, job: &JobRow) -> Result<Synced> {
        if self
            .store
            .read()
            .await?
            .question_rows(job.seq)
            .await?
            .is_empty()
        {
            return Ok(Synced {
                questions: Vec::new(),
                problem: None,
            });
        }
        let _one_at_a_time = self.files.questions.lock().await;
        let rows = self.store.read().await?.question_rows(job.seq).await?;
        let mut questions: Vec<_> = rows.iter().map(QuestionRow::question).collect();
        let file = self.config.root.job(&job.id).questions();
        let found = disk::read_if_present(&file);
        let read = |bytes: &Option<Vec<u8>>| {
            bytes
                .as_ref()
                .map_or(Ok((Value::Null, Vec::new())), |bytes| {
                    typed_answers(bytes, &rows)
                })
        };
        let (shown, typed) = match found
            .as_ref()
            .map_err(|error| format!(": {error}"))
            .and_then(read)
        {
            Ok(read) => read,
            Err(why) => {
                let problem = format!(
                    "{}{why}\nNo answer was taken from it, and it is left as it is until that is fixed",
                    file.display()
                );
                let mut db = self.store.write().await?;
                db.log_once(Some(job.seq), "QUESTIONS_FILE_INVALID", &problem)
                    .await?;
                return db.commit().await.map(|()| Synced {
                    questions,
                    problem: Some(problem),
                });
            }
        };
        if !typed.is_empty() {
            let mut db = self.store.write().await?;
            for (index, answer) in typed {
                db.answer_question(job.seq, questions[index].question_id, &answer)
                    .await?;
                questions[index].human_answer = Some(answer);
                db.note_answer_in_file(job.seq, &questions[index]).await?;
            }
            db.commit().await?;
        }
        let wanted: Value = questions.iter().map(summary::question).collect();
        // A save since the read above is left for the next pass.
        if wanted != shown && disk::read_if_present(&file).ok() == found.ok() {
            disk::replace_durably(&file, format!("{wanted:#}\n"))?;
            let mut db = self.store.write().await?;
            for question in &questions {
                db.note_answer_in_file(job.seq, question).await?;
            }
            db.commit().await?;
        }
        Ok(Synced {
            questions,
            problem: None,
        })
    }
}

/// The file's JSON, and the answers that are new in it, each with the index of its question.
fn typed_answers(
    bytes: &[u8],
    rows: &[QuestionRow],
) -> Result<(Value, Vec<(usize, String)>), String> {
    let json = text::decode_exactly(bytes).map_err(|why| format!(": {why}"))?;
    let shown: Value = parse_json(&json)?;
    // PowerShell's ConvertTo-Json writes a list of one as the bare object.
    let written: Vec<Written> = if shown.is_object() {
        vec![parse_json(&json)?]
    } else {
        parse_json(&json)?
    };
    let mut typed = Vec::new();
    for (at, entry) in written.iter().enumerate() {
        let id = entry.question_id;
        let index = rows
            .iter()
            .position(|row| row.question().question_id == id)
            .ok_or(format!(": there is no question {id}"))?;
        if written[..at]
            .iter()
            .any(|earlier| earlier.question_id == id)
        {
            return Err(format!(": question {id} is there twice"));
        }
        if entry.advisor_answer.is_some()
            && entry.advisor_answer != rows[index].question().advisor_answer
        {
            return Err(format!(
                ": question {id}: \"advisor_answer\" was changed. Set it to null, and put your answer in \"human_answer\""
            ));
        }
        let answer = match &entry.human_answer {
            None => continue,
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(plain @ (Value::Number(_) | Value::Bool(_))) => plain.to_string(),
            Some(_) => {
                return Err(format!(
                    ": question {id}: \"human_answer\" must be text in double quotes"
                ));
            }
        };
        if answer.len() > crate::queue::MAX_ANSWER_BYTES {
            return Err(format!(": question {id}: an answer may be at most 16 KiB"));
        }
        if !answer.is_empty() && Some(&answer) != rows[index].answer_in_file.as_ref() {
            typed.push((index, answer));
        }
    }
    Ok((shown, typed))
}
