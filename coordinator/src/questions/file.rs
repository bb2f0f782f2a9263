//! Reading one questions file, and finding the answers that a person has typed into it.

use std::collections::HashSet;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::v1::Question;
use agentloop_proto::{Error, Result};
use agentloop_report::summary;
use agentloop_spec::parse_json;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::Value;

use crate::queue::verbs::MAX_ANSWER_BYTES;
use crate::store::questions::QuestionRow;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a question in { }")]
#[allow(
    dead_code,
    reason = "the unread keys are named so that a mistyped one is noticed"
)]
struct Entry {
    question_id: u32,
    asked_at: Option<Value>,
    round_number: Option<Value>,
    question: Option<Value>,
    sensitive: Option<Value>,
    status: Option<Value>,
    advisor_answer: Option<String>,
    human_answer: Option<Value>,
}

pub struct TypedAnswer {
    pub question_id: u32,
    pub text: String,
}

/// The file as it was at one moment.
#[derive(Default)]
pub struct QuestionsFile {
    /// `None` if there was no file.
    pub bytes: Option<Vec<u8>>,
    json: Value,
    /// Those that the database has not seen in the file before.
    pub new_answers: Vec<TypedAnswer>,
}

impl QuestionsFile {
    /// An error says what a person must mend.
    pub fn read(path: &Path, rows: &[QuestionRow]) -> Result<Self> {
        let parsed = match disk::read_if_present(path) {
            Ok(None) => Ok(Self::default()),
            Ok(Some(bytes)) => Self::parse(bytes, rows),
            Err(error) => Err(format!(": {error}")),
        };
        parsed.map_err(|why| {
            Error::bad_input(format!(
                "{}{why}\nNo answer was taken from it, and it is left as it is until that is fixed",
                path.display()
            ))
        })
    }

    /// An error is written to follow the file's name.
    fn parse(bytes: Vec<u8>, rows: &[QuestionRow]) -> Result<Self, String> {
        let source = text::decode_exactly(&bytes).map_err(|why| format!(": {why}"))?;
        let json: Value = parse_json(&source)?;
        // PowerShell's ConvertTo-Json writes a list of one as the bare object.
        let entries: Vec<Entry> = if json.is_object() {
            vec![parse_json(&source)?]
        } else {
            parse_json(&source)?
        };
        let new_answers = new_answers(&entries, rows).map_err(|why| format!(": {why}"))?;
        Ok(Self {
            bytes: Some(bytes),
            json,
            new_answers,
        })
    }

    pub fn lay_answers_over(&self, questions: &mut [Question]) {
        for question in questions {
            let id = question.question_id;
            if let Some(typed) = self.new_answers.iter().find(|it| it.question_id == id) {
                let earlier = question.human_answer.replace(typed.text.clone());
                question.answer_number += u32::from(earlier != question.human_answer);
            }
        }
    }

    pub fn shows(&self, questions: &[Question]) -> bool {
        self.json == as_json(questions)
    }
}

pub fn as_json(questions: &[Question]) -> Value {
    questions.iter().map(summary::question).collect()
}

fn new_answers(entries: &[Entry], rows: &[QuestionRow]) -> Result<Vec<TypedAnswer>, String> {
    let mut seen = HashSet::new();
    let mut answers = Vec::new();
    for entry in entries {
        let question_id = entry.question_id;
        let Some(row) = rows.iter().find(|row| row.question_id == question_id) else {
            return Err(format!("there is no question {question_id}"));
        };
        if !seen.insert(question_id) {
            return Err(format!("question {question_id} is there twice"));
        }
        let text = answer_in(entry, row).map_err(|why| format!("question {question_id}: {why}"))?;
        if !text.is_empty() && row.answer_in_file.as_ref() != Some(&text) {
            answers.push(TypedAnswer { question_id, text });
        }
    }
    Ok(answers)
}

/// Empty if there is none.
fn answer_in(entry: &Entry, row: &QuestionRow) -> Result<String, &'static str> {
    if entry.advisor_answer.is_some() && entry.advisor_answer != row.advisor_answer {
        return Err("\"advisor_answer\" was changed. \
                    Set it to null, and put your answer in \"human_answer\"");
    }
    let answer = match &entry.human_answer {
        None => String::new(),
        Some(Value::String(text)) => text.trim().to_owned(),
        Some(plain @ (Value::Number(_) | Value::Bool(_))) => plain.to_string(),
        Some(_) => return Err("\"human_answer\" must be text in double quotes"),
    };
    if answer.len() > MAX_ANSWER_BYTES {
        return Err("an answer may be at most 16 KiB");
    }
    Ok(answer)
}
