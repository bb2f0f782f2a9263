//! The coordinator: it owns the queue, the policy and the root folder.
//!
//! `store` has all the SQL. `queue` has the operations, each one transaction. `grpc`, `web`, `root_files` and
//! `notify` are the ways in and out.

mod access;
mod config;
mod fleet;
mod grpc;
mod notify;
mod policy;
mod prices;
mod queue;
mod root_files;
mod state;
mod store;
mod tls;
mod web;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::{Context, Result};
pub use config::{Config, Mode};
pub use notify::{Channel, send_test};
pub use policy::{Ceilings, DailyCaps};
pub use prices::{Price, Prices};
pub use store::refuse_foreign;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::fleet::Fleet;
use crate::store::Store;

/// What every part of a running coordinator shares.
struct Core {
    config: Config,
    zone: jiff::tz::TimeZone,
    store: Store,
    fleet: Fleet,
    access: Access,
    files: root_files::Writers,
    sessions: web::Sessions,
    /// A client of this same coordinator, so that files found here take the path that all files take.
    link: OnceLock<Link>,
    /// Set when no further call or lease may begin.
    draining: CancellationToken,
}

pub struct Coordinator {
    core: Arc<Core>,
    tasks: JoinSet<()>,
    senders: notify::Senders,
    _lock: disk::Lock,
}

impl Coordinator {
    /// Creates the root if need be. `None` means that another process has it open.
    pub async fn start(mut config: Config) -> Result<Option<Self>> {
        let root = config.root.clone();
        store::refuse_foreign(&root.database())?;
        disk::create_private_folder(&root.state())?;
        let Some(lock) = disk::Lock::try_take(&root.coordinator_lock())? else {
            return Ok(None);
        };
        disk::remove(&root.address_file())?;
        if config.mode != Mode::OneJob {
            disk::create_folder(&root.inbox())?;
        }
        let store = Store::open(&root.database(), config.clock.clone()).await?;
        remember_caps(&store, &mut config).await?;
        let core = Arc::new(Core {
            zone: config.caps.zone(),
            fleet: Fleet::new(config.lease),
            access: Access::load(&config, &store).await?,
            files: root_files::Writers::default(),
            sessions: web::Sessions::default(),
            link: OnceLock::new(),
            draining: CancellationToken::new(),
            store,
            config,
        });
        let channels = if core.config.mode == Mode::Service {
            &core.config.notify[..]
        } else {
            &[]
        };
        let senders = notify::Senders::start(&core, channels).await?;
        core.recover_leases().await?;
        let mut tasks = JoinSet::new();
        let address = grpc::serve(&core, &mut tasks).await?;
        let link = Link::loopback(&address, core.access.local_secret())?;
        core.link.get_or_init(|| link);
        if core.config.mode == Mode::Service {
            web::serve(&core, &mut tasks).await?;
            root_files::start(&core, &mut tasks).await?;
            tasks.spawn(core.clone().reap_leases());
            disk::replace(&root.address_file(), format!("{address}\n"))?;
        }
        Ok(Some(Self {
            core,
            tasks,
            senders,
            _lock: lock,
        }))
    }

    /// A connection with the rights of the root's owner.
    pub fn link(&self) -> Link {
        self.core.link().clone()
    }

    /// Cancelling this makes workers hand their jobs back at the round's edge. The STOP file cancels it too.
    pub fn draining(&self) -> CancellationToken {
        self.core.draining.clone()
    }

    /// Waits until no job is leased.
    pub async fn drained(&self) {
        let mut commits = self.core.store.commits();
        while self.core.fleet.has_leases() {
            let _ = tokio::time::timeout(Duration::from_millis(100), commits.changed()).await;
        }
    }

    /// Brings the root's files up to date and lets go of it.
    pub async fn close(mut self) -> Result<()> {
        self.core.draining.cancel();
        self.senders.finish().await;
        let finished = self.core.finish_root_files().await;
        self.tasks.shutdown().await;
        disk::remove(&self.core.config.root.address_file()).context("cannot close the root")?;
        finished
    }
}

/// A service's flags also hold for the `ctl` calls after it, so that those explain a wait as it would.
async fn remember_caps(store: &Store, config: &mut Config) -> Result<()> {
    let mut db = store.write().await?;
    match config.mode {
        Mode::Service => db.set_fact("caps", &config.caps).await?,
        Mode::OneCall => config.caps = db.fact("caps").await?.unwrap_or(config.caps.clone()),
        Mode::OneJob => {
            config.caps = DailyCaps {
                calls: u32::MAX,
                cost_usd: None,
                time_zone: Some("UTC".into()),
            }
        }
    }
    db.commit().await
}

impl Core {
    fn link(&self) -> &Link {
        self.link
            .get()
            .expect("the link is made before anything is served")
    }
}
