//! The wire: the gRPC API, ids, the link to a coordinator, and errors that travel as statuses.

mod backoff;
mod counts;
mod error;
mod event;
mod ids;
mod limits;
pub mod link;
mod question;
mod sources;
mod states;
mod status;
pub mod trace;
pub mod v1;

pub use backoff::Backoff;
pub use error::{Context, Error, ErrorKind, Result};
pub use event::EventKind;
pub use ids::{JobId, LeaseToken, StoreKey, digest, machine_name, random_secret};
pub use limits::{MAX_EDIT_BYTES, MAX_MESSAGE_BYTES, MAX_WHOLE_BYTES, PROTOCOL, VERSION};
pub use prost::bytes::Bytes;
pub use question::QuestionStatus;
pub use states::{TokenKind, TokenState, WorkerState};
