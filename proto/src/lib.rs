//! The wire: the gRPC API, ids, the link to a coordinator, and errors that travel as statuses.

mod error;
mod event;
mod ids;
pub mod link;
mod states;
mod status;
pub mod trace;

pub use error::{Context, Error, ErrorKind, Result};
pub use event::EventKind;
pub use ids::{JobId, LeaseToken, StoreKey, digest, machine_name, random_secret};
pub use states::{TokenKind, TokenState, WorkerState};

/// The messages and services of `agentloop/v1/*.proto`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("agentloop.v1");

    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Raised whenever an older worker would misread a lease. Protobuf drops unknown fields in silence, so such a worker
/// has to be refused outright.
pub const PROTOCOL: u32 = 1;

/// The largest gRPC message. Snapshots travel in chunks; this bounds a checkpoint or a patch.
pub const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// The most that a job's edited files may hold in all.
pub const MAX_EDIT_BYTES: usize = 64 << 20;
