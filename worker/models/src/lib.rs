//! Models: the transcript that they are sent, the providers that send it, and what is tried again.

mod call;
mod failure;
mod messages;
mod models;
mod options;
mod providers;
pub mod retry;
mod transcript;

pub use call::{Backend, Completion, Connection, Request, Stop, ToolSpec};
pub use failure::{Failure, FailureKind};
pub use messages::as_text;
pub use models::Models;
pub use options::{Effort, ModelOptions, Provider, ToolForm};
pub use providers::claude_cli::program::login_problem;
pub use providers::replay::replay_line;
pub use transcript::{CallResult, Entry, Reply, ToolCall, Transcript};
