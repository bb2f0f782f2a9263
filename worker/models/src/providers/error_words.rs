//! What the words of a 400 mean. Providers use that status for faults of the account and of the
//! options, which would hit every job, as well as for faults of one prompt.

use crate::failure::FailureKind;

const OVERFLOW: [&str; 14] = [
    "prompt is too long",
    "input is too long",
    "input too long",
    "context length",
    "context limit",
    "context size",
    "context window",
    "maximum prompt length",
    "maximum input length",
    "maximum number of tokens allowed",
    "input tokens exceed",
    "too many input tokens",
    "`inputs` tokens + `max_new_tokens`",
    "reduce the length of the messages",
];

const SPENDING_LIMIT: [&str; 3] = ["usage limits", "spend limit", "budget has been exceeded"];

const ACCOUNT: [&str; 11] = [
    "credit balance",
    "insufficient balance",
    "billing",
    "api key",
    "api_key",
    "organization has been disabled",
    "organization must be verified",
    "location is not supported",
    "data retention",
    "anthropic-workspace-id",
    "consumer terms",
];

const MODEL: [&str; 8] = [
    "invalid model",
    "unknown model",
    "unsupported model",
    "not a valid model",
    "model not exist",
    "model not found",
    "model does not exist",
    "model identifier is invalid",
];

const UNKNOWN_PARAMETER: [&str; 7] = [
    "unsupported parameter",
    "unknown parameter",
    "unknown field",
    "unknown name",
    "unrecognized request argument",
    "extra inputs are not permitted",
    "is unsupported",
];

/// Fields of a request that are the same for every job.
const OPTIONS: [&str; 6] = [
    "reasoning_effort",
    "output_config",
    "effort parameter",
    "effort level",
    "stream_options",
    "cache_control",
];

const OUTPUT_LIMIT: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_new_tokens",
    "maxoutputtokens",
];

pub struct ErrorWords(String);

impl ErrorWords {
    /// Another status says enough by itself, so its words count for nothing.
    pub fn new(status: u16, words: &str) -> Self {
        match status {
            400 | 402 | 422 => Self(words.to_lowercase()),
            _ => Self(String::new()),
        }
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    pub fn is_overflow(&self) -> bool {
        self.has_any(&OVERFLOW)
    }

    pub fn does_not_know(&self, parameter: &str) -> bool {
        self.has_any(&UNKNOWN_PARAMETER) && self.0.contains(parameter)
    }

    /// Servers either name the field or repeat its value.
    pub fn is_about_output_limit(&self, tokens: u32) -> bool {
        let mut numbers = self.0.split(|character: char| !character.is_ascii_digit());
        self.has_any(&OUTPUT_LIMIT) || numbers.any(|number| number.parse() == Ok(tokens))
    }

    /// `None` if they say nothing that the status does not.
    pub fn kind(&self) -> Option<FailureKind> {
        let hits_every_job: [&[&str]; 5] = [
            &ACCOUNT,
            &MODEL,
            &UNKNOWN_PARAMETER,
            &OPTIONS,
            &OUTPUT_LIMIT,
        ];
        if self.is_overflow() {
            Some(FailureKind::PromptTooLong)
        } else if self.has_any(&SPENDING_LIMIT) {
            Some(FailureKind::UsageLimit(None))
        } else if self.is_about_one_message() {
            None
        } else if hits_every_job.iter().any(|phrases| self.has_any(phrases)) {
            Some(FailureKind::NeedsPerson)
        } else {
            None
        }
    }

    /// Such an error may quote the job's own text, in which any phrase can occur.
    fn is_about_one_message(&self) -> bool {
        self.0.match_indices("messages").any(|(at, word)| {
            let after = &self.0[at + word.len()..];
            let place = after.strip_prefix(['.', '[']).unwrap_or_default();
            place.starts_with(|first: char| first.is_ascii_digit())
        })
    }
}
