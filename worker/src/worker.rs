//! A worker's settings.

use std::path::PathBuf;

use agentloop_exec::Host;
use agentloop_models::Models;
use agentloop_proto::link::Link;
use agentloop_root::Root;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Worker {
    pub link: Link,
    pub root: Root,
    pub host: Host,
    pub models: Models,
    pub slots: usize,
    pub labels: Vec<String>,
    /// Files with keys or a connect string, which commands must not read wherever they lie.
    pub secret_files: Vec<PathBuf>,
    pub stop_when_idle: bool,
    /// If not 0, it takes only the jobs of this benchmark run.
    pub only_run: u32,
    /// Whether a later job may take over the workspace of a large repo job that has passed.
    pub reuses_workspaces: bool,
    /// Is given a line for a person when a job ends here.
    pub tell: fn(String),
    /// Cancel it to hand jobs back before their next call, and stop.
    pub drain: CancellationToken,
    /// Cancel it to do so at once. What has been saved is kept.
    pub abort: CancellationToken,
}

impl Worker {
    /// With one slot, to work until it is stopped.
    pub fn new(link: Link, root: Root, host: Host, models: Models) -> Self {
        Self {
            link,
            root,
            host,
            models,
            slots: 1,
            labels: Vec::new(),
            secret_files: agentloop_models::key_files(),
            stop_when_idle: false,
            only_run: 0,
            reuses_workspaces: true,
            tell: drop,
            drain: CancellationToken::new(),
            abort: CancellationToken::new(),
        }
    }

    pub(crate) fn is_draining(&self) -> bool {
        // In the folder of a single job, a STOP file is that job's, and the coordinator sees to it.
        let has_stop_file = !self.root.is_for_one_job() && self.root.stop_file().exists();
        if self.abort.is_cancelled() || has_stop_file {
            self.drain.cancel();
        }
        self.drain.is_cancelled()
    }
}
