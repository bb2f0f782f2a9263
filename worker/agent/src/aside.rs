//! One question to a model, outside the job's conversation.

use agentloop_models::{Entry, Request, Stop, Transcript};

use crate::brief::Brief;
use crate::halt::Halt;
use crate::memory::Memory;
use crate::tries::{Attempt, Tries};

pub struct Aside<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub question: String,
}

pub enum Answer {
    Given(String),
    /// Only its start, since it reached the output limit.
    CutOff(String),
    /// With the reason.
    NotGiven(String),
}

impl Aside<'_> {
    pub async fn ask(self, brief: Brief<'_>, memory: &mut Memory) -> Result<Answer, Halt> {
        let transcript = Transcript::new(vec![Entry::Opening(self.question)]);
        let request = Request {
            model: self.model,
            system: self.system,
            tools: &[],
            transcript: &transcript,
            for_advisor: true,
        };
        let mut connection = brief.models.backend.connect();
        let mut tries = Tries::new(brief);
        loop {
            let grant = tries.reserve(self.model).await?;
            let completion = match tries.attempt(&mut *connection, &grant, &request).await? {
                Attempt::Replied(completion) => completion,
                Attempt::TryAgain => continue,
                Attempt::TooLong(said) | Attempt::Rejected(said) => {
                    return Ok(Answer::NotGiven(said));
                }
                Attempt::ToolsRefused => {
                    return Ok(Answer::NotGiven("the request was refused".into()));
                }
            };
            memory.calls = grant.number;
            let text = completion.reply.text.trim();
            if text.is_empty() || completion.stop == Stop::Declined {
                return Ok(Answer::NotGiven("the reply was empty or withheld".into()));
            }
            if completion.stop == Stop::CutOff {
                return Ok(Answer::CutOff(text.into()));
            }
            return Ok(Answer::Given(text.into()));
        }
    }
}
