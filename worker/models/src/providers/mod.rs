//! One module for each way to reach a model. A new one implements `Backend`, and gets a name in
//! `Provider` and an arm in `Models::new`.

pub mod anthropic;
mod anthropic_stream;
mod assembly;
pub mod claude_cli;
mod error_words;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod http;
mod http_failure;
mod ollama;
pub mod openai;
mod openai_stream;
pub mod output_limit;
pub mod replay;
mod sse;
mod stall;
