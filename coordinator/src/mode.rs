//! What a coordinator is started for.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Serves its root until it is stopped.
    Service,
    /// Opens the root for one `ctl` call while no service runs. It leases nothing.
    OneCall,
    /// Serves the one job of `agentloop run`, with no ceilings, daily caps, inbox or result files.
    OneJob,
}
