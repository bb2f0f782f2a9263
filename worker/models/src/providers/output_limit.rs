//! How many tokens a request lets the model write. Thinking counts against them.

use super::http_failure::Refusal;
use crate::call::{Completion, Request, Stop};

/// What today's models can write at most.
pub const MOST_TOKENS: u32 = 128_000;
/// Below this, it is better to cut a conversation down, if there is one.
const USEFUL_TOKENS: u32 = 4000;
const FEWEST_TOKENS: u32 = 1000;

#[derive(Clone)]
pub struct OutputLimit {
    pub tokens: u32,
    usual: u32,
    most: u32,
}

impl OutputLimit {
    /// It never rises above a limit that a person has `chosen`.
    pub fn new(chosen: Option<u32>, default: u32) -> Self {
        let usual = chosen.unwrap_or(default);
        Self {
            tokens: usual,
            usual,
            most: chosen.unwrap_or(MOST_TOKENS),
        }
    }

    /// Halves it if the model cannot write so much, or if the server counts it against the context.
    /// Says whether the request is worth sending again.
    pub fn lower_for(&mut self, refusal: &Refusal, request: &Request) -> bool {
        let fewest = match request.transcript.current() {
            [_opening] => FEWEST_TOKENS,
            _ if refusal.is_overflow() => USEFUL_TOKENS,
            _ => FEWEST_TOKENS,
        };
        if refusal.is_about_output_limit(self.tokens) && self.tokens / 2 >= fewest {
            self.tokens /= 2;
            return true;
        }
        if refusal.is_overflow() {
            // The prompt is about to shrink, which makes room again.
            self.tokens = self.usual;
        }
        false
    }

    /// Doubles it after a reply that was cut off for lack of room, and not for running on.
    pub fn learn_from(&mut self, completion: &Completion) {
        // A token has about four bytes, so most of them then went into thinking.
        let has_little_text = completion.reply.bytes() < self.tokens as usize;
        if completion.stop == Stop::CutOff && (has_little_text || self.tokens < self.usual) {
            self.tokens = self.tokens.saturating_mul(2).min(self.most);
        }
    }
}
