//! Ollama drops the start of a prompt that is too long for its context, and answers all the same.

use serde_json::Value;

use crate::failure::{Failure, FailureKind};

/// Its `system_fingerprint`.
pub const FINGERPRINT: &str = "fp_ollama";
/// No tokenizer does so well on code or prose. Three or four is usual.
const MOST_LETTERS_IN_A_TOKEN: u64 = 6;
/// Its default on most machines, in which no job has room to work.
const TINY_CONTEXT: u64 = 4096;
/// A cut prompt fills all or half of the context, give or take this many tokens.
const SLACK: u64 = 4;

/// `tokens_read` is the server's count for these messages.
pub fn notice_cut_prompt(
    messages: &Value,
    tokens_read: u64,
    is_ollama: bool,
) -> Result<(), Failure> {
    // A proxy may hide the fingerprint. Other servers' counts can be low for harmless reasons.
    let fills_a_context = (11..18).any(|power| tokens_read.abs_diff(1 << power) <= SLACK);
    if tokens_read == 0 || !(is_ollama || fills_a_context) {
        return Ok(());
    }
    let contents = messages.as_array().into_iter().flatten();
    let contents = contents.filter_map(|message| message["content"].as_str());
    let letters = contents
        .flat_map(str::chars)
        .filter(|c| c.is_alphanumeric());
    if letters.count() as u64 / MOST_LETTERS_IN_A_TOKEN <= tokens_read {
        return Ok(());
    }
    let kind = if tokens_read <= TINY_CONTEXT + SLACK {
        FailureKind::NeedsPerson
    } else {
        FailureKind::PromptTooLong
    };
    Err(kind.saying(format!(
        "the server cut the prompt down to {tokens_read} tokens, so the model did not see the \
         task. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, and give that number to \
         --context-window"
    )))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_count_far_below_what_was_sent_is_a_cut() {
        let kind = |text: &str, tokens, is_ollama| {
            let noticed = notice_cut_prompt(&json!([{"content": text}]), tokens, is_ollama);
            noticed.err().map(|failure| failure.kind)
        };
        let long = "word ".repeat(40_000);
        assert_eq!(kind(&long, 3500, true), Some(FailureKind::NeedsPerson));
        assert_eq!(kind(&long, 2050, false), Some(FailureKind::NeedsPerson));
        assert_eq!(kind(&long, 16_386, true), Some(FailureKind::PromptTooLong));
        assert_eq!(kind(&long, 40_000, true), None);
        assert_eq!(kind(&long, 3500, false), None);
        for dense in [
            "การ".repeat(3000),
            format!("a{}", "-".repeat(40)).repeat(1000),
        ] {
            assert_eq!(kind(&dense, 3000, true), None);
        }
    }
}
