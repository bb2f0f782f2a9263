//! The versions and sizes that both ends of the wire must agree on.

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Raised whenever an older worker would misread a lease. Protobuf drops unknown fields in silence,
/// so such a worker has to be refused outright.
pub const PROTOCOL: u32 = 2;

/// The largest gRPC message. Snapshots travel in chunks; this bounds a checkpoint or a patch.
pub const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// The most that a job's edited files may hold in all.
pub const MAX_EDIT_BYTES: usize = 64 << 20;

/// The most that is kept of one prompt, reply, output or patch in a job's log.
pub const MAX_WHOLE_BYTES: usize = 2 << 20;
