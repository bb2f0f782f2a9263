//! How a coordinator is started.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agentloop_root::Root;
use jiff::{SignedDuration, Timestamp};

use crate::exposure::Exposure;
use crate::mode::Mode;
use crate::notify::channel::Channel;
use crate::policy::{Ceilings, DailyCaps};
use crate::prices::Prices;

#[derive(Clone)]
pub struct Config {
    pub root: Root,
    pub mode: Mode,
    pub ceilings: Ceilings,
    pub caps: DailyCaps,
    pub prices: Prices,
    pub lease: Duration,
    /// How long logs, conversations and records of ended jobs stay.
    pub keep_history: SignedDuration,
    /// The longest that a finished inbox file waits.
    pub poll: Duration,
    /// False while `bench` has a root that no service is serving.
    pub takes_inbox: bool,
    /// Where other machines connect, over TLS.
    pub listen: Option<SocketAddr>,
    /// The folders that a spec sent as plain JSON may name.
    pub allowed_paths: Vec<PathBuf>,
    pub web: Exposure,
    /// Where metrics are also served without a token.
    pub metrics: Option<SocketAddr>,
    pub notify: Vec<Channel>,
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Config {
    pub fn new(root: Root, mode: Mode) -> Self {
        Self {
            root,
            mode,
            ceilings: Ceilings::default(),
            caps: DailyCaps::default(),
            prices: Prices::default(),
            lease: Duration::from_secs(60),
            keep_history: SignedDuration::from_hours(30 * 24),
            poll: Duration::from_secs(1),
            takes_inbox: mode == Mode::Service,
            listen: None,
            allowed_paths: Vec::new(),
            web: Exposure::default(),
            metrics: None,
            notify: Vec::new(),
            clock: Arc::new(Timestamp::now),
        }
    }
}
