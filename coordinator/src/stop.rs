//! Whether the service is stopping, so that no further call or lease may begin.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Stop {
    /// Cancelled by the STOP file, by a signal, or by closing.
    pub draining: CancellationToken,
    /// The root's STOP file. Only a service heeds it.
    pub file: Option<PathBuf>,
}

impl Stop {
    /// Looks for the STOP file now, so that no call begins after it was made.
    pub fn is_requested(&self) -> bool {
        if self.draining.is_cancelled() {
            return true;
        }
        let has_file = self.file.as_ref().is_some_and(|file| file.exists());
        if has_file {
            tracing::debug!("found the root's STOP file");
            self.draining.cancel();
        }
        has_file
    }
}
