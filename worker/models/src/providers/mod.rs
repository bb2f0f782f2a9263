//! One module for each way to reach a model. A new one implements `Backend`, and gets a name in
//! `Provider` and an arm in `Models::new`.

pub mod anthropic;
mod anthropic_stream;
pub mod claude_cli;
mod http;
mod http_failure;
pub mod openai;
pub mod replay;
