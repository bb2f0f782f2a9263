//! Answers to the model's questions. A person may answer at any time, so each call brings the
//! latest, and the model is told of whatever is new to it.

use agentloop_proto::v1::Question;

use super::sections::{bullets, titled};
use crate::memory::Memory;
use crate::work::Work;

pub fn tell_new(work: &mut Work, questions: &[Question]) {
    for asked in questions {
        let answer = match (&asked.human_answer, &asked.advisor_answer) {
            (Some(answer), _) => format!("The owner's answer, which is final: {answer}"),
            (None, Some(answer)) => format!("Assume for now: {answer}"),
            (None, None) => "No answer yet. Make the safest assumption and go on.".into(),
        };
        work.memory
            .asked
            .insert(asked.question_id, asked.question.clone());
        let heard = &mut work.memory.answers_heard;
        heard.insert(asked.question_id, asked.answer_number);
        let earlier = work.memory.told.insert(asked.question_id, answer.clone());
        if earlier.as_ref() == Some(&answer) {
            continue;
        }
        let mut note = format!("You asked: {}\n{answer}", asked.question);
        if earlier.is_some() {
            note += "\nThis overrides what you were told of it before. Change whatever you built \
                     on that.";
        }
        work.pass_on(note);
    }
}

/// For someone who was not in the conversation.
pub fn so_far(memory: &Memory) -> String {
    let mut answers = Vec::new();
    for (id, answer) in &memory.told {
        let question = memory.asked.get(id).map_or("", String::as_str);
        answers.push(format!("{question} {answer}"));
    }
    titled("Answers to the programmer's questions", &bullets(&answers))
}
