//! Models: the transcript that they are sent, the providers that send it, and what is tried again.

mod call;
mod failure;
mod keys;
mod limits;
mod messages;
mod models;
mod options;
mod providers;
pub mod retry;
mod transcript;

pub use call::{Backend, Completion, Connection, Request, Stop, ToolSpec};
pub use failure::{Failure, FailureKind};
pub use keys::{key_files, read_secret};
pub use limits::{MAX_ACTIONS, MAX_REPLY_BYTES};
pub use messages::as_text;
pub use models::Models;
pub use options::{Effort, ModelOptions, Provider, ToolForm};
pub use providers::claude_cli::checkup::{Checkup, check_claude};
#[cfg(any(test, fuzzing))]
pub use providers::fuzzing;
pub use providers::replay::replay_line;
pub use transcript::{CallResult, Entry, Reply, ToolCall, Transcript};
