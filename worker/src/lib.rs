//! The worker: it leases jobs, and for each runs the loop in `engine`.

mod edits;
mod engine;
mod files;
mod heartbeat;
mod host;
mod job;
mod judge;
mod lease;
mod model;
mod process;
mod prompt;
mod records;
mod reply;
mod sandbox;
mod search;
mod slots;
mod workspace;

use agentloop_proto::link::Link;
use agentloop_root::Root;
pub use engine::Pause;
pub use files::evict_unused;
pub use host::{Host, HostOptions};
pub use job::Preview;
pub use model::{ModelOptions, Models, Provider, login_problem};
pub use process::supervise_if_asked;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Worker {
    pub link: Link,
    pub root: Root,
    pub host: Host,
    pub models: Models,
    pub slots: usize,
    pub labels: Vec<String>,
    pub stop_when_idle: bool,
    /// If not 0, it takes only the jobs of this benchmark run.
    pub only_run: u32,
    /// Whether a later job may take over the workspace of a large repo job that has passed.
    pub reuses_workspaces: bool,
    /// Cancel it to hand jobs back at the round's edge and stop.
    pub drain: CancellationToken,
    /// Cancel it to do so at once. Finished rounds are kept.
    pub abort: CancellationToken,
}

impl Worker {
    /// With one slot, to work until it is stopped.
    pub fn new(link: Link, root: Root, host: Host, models: Models) -> Self {
        let (labels, drain, abort) = Default::default();
        Self {
            link,
            root,
            host,
            models,
            slots: 1,
            labels,
            stop_when_idle: false,
            only_run: 0,
            reuses_workspaces: true,
            drain,
            abort,
        }
    }

    fn is_draining(&self) -> bool {
        if self.abort.is_cancelled()
            || !self.root.is_for_one_job() && self.root.stop_file().exists()
        {
            self.drain.cancel();
        }
        self.drain.is_cancelled()
    }
}
