//! Why a search has no result.

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    /// A bad pattern or path. The sentence lets the model correct itself.
    #[error("{0}")]
    ForModel(String),
    /// The project's files cannot be read.
    #[error(transparent)]
    Fatal(#[from] agentloop_proto::Error),
}
