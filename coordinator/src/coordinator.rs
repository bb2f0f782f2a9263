//! Opening a root, starting its servers and background tasks, and closing it again.

use std::sync::Arc;
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_files::snapshot::Store;
use agentloop_proto::link::Link;
use agentloop_proto::{Context, EventKind, Result, VERSION};
use agentloop_root::Root;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::clock::Clock;
use crate::config::Config;
use crate::exposure::WebUrl;
use crate::mode::Mode;
use crate::notify::feed::Feeds;
use crate::parts::{Foundations, Parts};
use crate::policy::DailyCaps;
use crate::problems::Problems;
use crate::publish::events_log::EventsLog;
use crate::publish::publisher::Publisher;
use crate::publish::result_files::{ResultFiles, WITH_RESULT_FILE};
use crate::publish::service_files::ServiceFiles;
use crate::queue::access::{Access, load_owner_secret};
use crate::queue::budget::Budget;
use crate::queue::chains::Chains;
use crate::queue::fleet::Fleet;
use crate::queue::publishing::{Publishing, Waiter};
use crate::queue::reaper::Reaper;
use crate::stop::Stop;
use crate::store::database::Database;
use crate::store::facts::Fact;
use crate::store::open::{open, refuse_foreign};
use crate::{grpc, web};

const WAITING_QUESTION_CHORES: usize = 256;

pub struct Coordinator {
    root: Root,
    foundations: Foundations,
    parts: Arc<Parts>,
    /// Servers and background tasks that can be stopped at any point.
    tasks: JoinSet<()>,
    feeds: Feeds,
    publisher: AbortOnDropHandle<Result<()>>,
    publisher_closing: CancellationToken,
    _lock: disk::Lock,
}

impl Coordinator {
    /// Creates the root if need be. `None` means that another process has it open.
    pub fn start(config: Config) -> BoxFuture<'static, Result<Option<Self>>> {
        // An `async fn` is compiled where it is awaited, and with it all the tasks that it starts.
        Box::pin(Self::open(config))
    }

    async fn open(config: Config) -> Result<Option<Self>> {
        config.web.refuse_unprotected()?;
        let Some(lock) = take_root(&config)? else {
            return Ok(None);
        };
        let root = &config.root;
        let is_service = config.mode == Mode::Service;
        tracing::debug!(root = %root.path().display(), mode = ?config.mode, "opening the root");
        let clock = Clock::new(config.clock.clone());
        let database = open(&root.database(), clock.clone(), config.mode).await?;
        let owner_secret = load_owner_secret(&root.operator_token())?;
        let grpc = grpc::server::Listeners::bind(&config)?;
        if let Some(address) = grpc.public_address() {
            database.set_fact(Fact::Address, &address).await?;
        }
        let mut web = None;
        if is_service {
            web = Some(bind_web(&config, &database).await?);
        }

        let (waiter_sender, waiters) = mpsc::unbounded_channel();
        let (chore_sender, chores) = mpsc::channel(WAITING_QUESTION_CHORES);
        let tokens = database.read().await?.tokens().await?;
        let local_address = grpc.local_address();
        let foundations = Foundations {
            access: Access::new(&owner_secret, tokens, clock),
            fleet: Fleet::new(config.lease),
            budget: Budget::new(daily_caps(&config, &database).await?),
            stop: Stop {
                draining: CancellationToken::new(),
                file: is_service.then(|| root.stop_file()),
            },
            publishing: Publishing::new(waiter_sender),
            question_chores: chore_sender,
            own_link: Link::loopback(&local_address, &owner_secret)?,
            problems: Problems::default(),
            database,
        };
        let web_url = web.as_ref().map(|web| web.url.clone());
        let parts = Arc::new(Parts::new(&config, &foundations, web_url.clone()));

        // Channels take their place in the log before anything more is logged.
        let feeds = start_feeds(&config, &foundations, web_url).await?;
        parts.leases.recover(&root.worker_lock()).await?;
        let mut tasks = JoinSet::new();
        if is_service {
            start_service(&config, &foundations, &parts, &mut tasks).await?;
        }
        let problems = &foundations.problems;
        tasks.spawn(parts.questions.clone().do_chores(chores, problems.clone()));
        let publisher_closing = CancellationToken::new();
        let publisher = publisher(&config, &foundations, &parts, waiters);
        let publisher =
            AbortOnDropHandle::new(tokio::spawn(publisher.run(publisher_closing.clone())));
        grpc.serve(&parts, config.mode, problems, &mut tasks)
            .await?;
        if let Some(web) = web {
            web.serve(&parts, problems, &mut tasks);
        }
        if config.mode != Mode::OneCall {
            disk::replace(&root.address_file(), format!("{local_address}\n"))?;
        }
        Ok(Some(Self {
            root: config.root,
            foundations,
            parts,
            tasks,
            feeds,
            publisher,
            publisher_closing,
            _lock: lock,
        }))
    }

    /// A connection with the rights of the root's owner.
    pub fn link(&self) -> Link {
        self.foundations.own_link.clone()
    }

    /// Cancelling this makes workers hand their jobs back at the round's edge. The STOP file
    /// cancels it too.
    pub fn draining(&self) -> CancellationToken {
        self.foundations.stop.draining.clone()
    }

    /// Waits until no job is leased.
    pub async fn drained(&self) {
        let mut commits = self.foundations.database.commits();
        while self.foundations.fleet.has_leases() {
            // A lease is closed just after its commit, so running out of time also means "look".
            let _ = timeout(Duration::from_millis(100), commits.changed()).await;
        }
    }

    /// Brings the root's files up to date and lets go of it.
    pub async fn close(mut self) -> Result<()> {
        tracing::debug!("closing the root");
        self.foundations.stop.draining.cancel();
        // Both of these may still need the publisher.
        self.feeds.finish().await;
        self.parts.questions.wait_for_chores().await;
        self.publisher_closing.cancel();
        let published = self.publisher.await;
        self.tasks.shutdown().await;
        self.foundations.database.close().await?;
        disk::remove(&self.root.address_file()).context("cannot close the root")?;
        published?
    }
}

/// `None` while another process has the root.
fn take_root(config: &Config) -> Result<Option<disk::Lock>> {
    let root = &config.root;
    refuse_foreign(&root.database())?;
    disk::create_private_folder(&root.state())?;
    let Some(lock) = disk::Lock::try_take(&root.coordinator_lock())? else {
        return Ok(None);
    };
    disk::remove(&root.address_file())?;
    if config.mode != Mode::OneJob {
        disk::create_folder(&root.inbox())?;
    }
    Ok(Some(lock))
}

/// A service's flags also hold for the `ctl` calls after it, so that those explain a wait as it
/// would.
async fn daily_caps(config: &Config, database: &Database) -> Result<DailyCaps> {
    match config.mode {
        Mode::Service => {
            database.set_fact(Fact::Caps, &config.caps).await?;
            Ok(config.caps.clone())
        }
        Mode::OneCall => {
            let remembered = database.read().await?.fact(Fact::Caps).await?;
            Ok(remembered.unwrap_or_else(|| config.caps.clone()))
        }
        Mode::OneJob => Ok(DailyCaps::unlimited()),
    }
}

/// The page keeps its port, so that open pages, bookmarks and links outlive a restart.
async fn bind_web(config: &Config, database: &Database) -> Result<web::server::Listeners> {
    let last_port = database.read().await?.fact(Fact::WebPort).await?;
    let listeners = web::server::Listeners::bind(config, last_port).await?;
    if last_port != Some(listeners.port()) {
        database.set_fact(Fact::WebPort, &listeners.port()).await?;
    }
    Ok(listeners)
}

/// Only a service has a page, and only a service notifies.
async fn start_feeds(config: &Config, given: &Foundations, page: Option<WebUrl>) -> Result<Feeds> {
    let mut feeds = Feeds::default();
    if let Some(page) = page {
        for channel in &config.notify {
            feeds
                .add(
                    channel.clone(),
                    page.clone(),
                    given.database.clone(),
                    given.publishing.clone(),
                    given.problems.clone(),
                )
                .await?;
        }
    }
    Ok(feeds)
}

/// The folders and tasks that only a service has.
async fn start_service(
    config: &Config,
    given: &Foundations,
    parts: &Parts,
    tasks: &mut JoinSet<()>,
) -> Result<()> {
    let root = &config.root;
    for status in WITH_RESULT_FILE {
        disk::create_folder(&root.results(status))?;
    }
    disk::create_folder(&root.ingested())?;
    disk::create_folder(&root.sandboxes())?;
    Store::remove_abandoned_uploads(&root.stores());
    given
        .database
        .log(None, EventKind::ServiceStarted, VERSION)
        .await?;

    if let Some(inbox) = &parts.inbox {
        tasks.spawn(inbox.clone().watch());
    }
    let reaper = Reaper {
        database: given.database.clone(),
        fleet: given.fleet.clone(),
        leases: parts.leases.clone(),
        problems: given.problems.clone(),
    };
    tasks.spawn(reaper.run());
    tasks.spawn(parts.housekeeper.clone().run());
    let result_files = result_files(config, given, parts);
    let problems = given.problems.clone();
    tasks.spawn(async move {
        if let Err(error) = result_files.ask_for_missing().await {
            problems.report(&error);
        }
    });
    Ok(())
}

fn result_files(config: &Config, given: &Foundations, parts: &Parts) -> ResultFiles {
    ResultFiles {
        database: given.database.clone(),
        views: parts.views.clone(),
        root: config.root.clone(),
    }
}

fn publisher(
    config: &Config,
    given: &Foundations,
    parts: &Parts,
    waiters: mpsc::UnboundedReceiver<Waiter>,
) -> Publisher {
    let mut publisher = Publisher {
        database: given.database.clone(),
        publishing: given.publishing.clone(),
        waiters,
        lessons: parts.lessons.shelf.clone(),
        chains: Chains {
            database: given.database.clone(),
            fleet: given.fleet.clone(),
            rereading: parts.results.rereading.clone(),
        },
        result_files: None,
        service_files: None,
        problems: given.problems.clone(),
    };
    if config.mode != Mode::OneJob {
        publisher.result_files = Some(result_files(config, given, parts));
        publisher.service_files = Some(ServiceFiles {
            database: given.database.clone(),
            reports: parts.reports.clone(),
            events_log: EventsLog::new(config.root.state().join("events.log")),
            status_file: config.root.status_file(),
            mode: config.mode,
        });
    }
    publisher
}
