//! The parts that gRPC and the pages call, and what each of them is given.

use std::sync::Arc;

use agentloop_proto::link::Link;
use tokio::sync::{RwLock, mpsc};

use crate::config::Config;
use crate::current_jobs::CurrentJobs;
use crate::exposure::WebUrl;
use crate::inbox::taker::Inbox;
use crate::lessons::reading::Lessons;
use crate::lessons::shelf::Shelf;
use crate::mode::Mode;
use crate::problems::Problems;
use crate::questions::exchange::{Chore, Questions};
use crate::queue::access::Access;
use crate::queue::backup::Backup;
use crate::queue::budget::Budget;
use crate::queue::calls::Calls;
use crate::queue::checkpoints::Checkpoints;
use crate::queue::clearing::Clearing;
use crate::queue::collector::Collector;
use crate::queue::fleet::Fleet;
use crate::queue::housekeeper::Housekeeper;
use crate::queue::intake::Intake;
use crate::queue::job_views::JobViews;
use crate::queue::lab::Experiments;
use crate::queue::leases::Leases;
use crate::queue::projects::Projects;
use crate::queue::publishing::Publishing;
use crate::queue::reports::Reports;
use crate::queue::rereading::Rereading;
use crate::queue::results::Results;
use crate::queue::sequels::Sequels;
use crate::queue::stores::Stores;
use crate::queue::tokens::Credentials;
use crate::queue::verbs::Verbs;
use crate::queue::workers::Workers;
use crate::sessions::Sessions;
use crate::stop::Stop;
use crate::store::database::Database;

/// What the parts are made from. Each is a handle, so a clone is the same thing.
pub struct Foundations {
    pub database: Database,
    pub access: Access,
    pub fleet: Fleet,
    pub budget: Budget,
    pub stop: Stop,
    pub publishing: Publishing,
    pub question_chores: mpsc::Sender<Chore>,
    pub own_link: Link,
    pub problems: Problems,
}

/// Only handlers get all of these. The database is not among them, so a handler can do nothing but
/// call operations.
pub struct Parts {
    pub access: Access,
    pub credentials: Credentials,
    pub sessions: Sessions,

    pub intake: Intake,
    pub sequels: Sequels,
    pub projects: Projects,
    /// `None` unless this coordinator takes files from it.
    pub inbox: Option<Inbox>,
    pub verbs: Verbs,
    pub clearing: Clearing,
    pub housekeeper: Housekeeper,
    pub backup: Backup,
    pub experiments: Experiments,

    pub workers: Workers,
    pub leases: Leases,
    pub calls: Calls,
    pub checkpoints: Checkpoints,
    pub questions: Questions,
    pub lessons: Lessons,

    pub jobs: CurrentJobs,
    pub views: JobViews,
    pub results: Results,
    pub stores: Stores,
    pub reports: Reports,
}

impl Parts {
    pub fn new(config: &Config, given: &Foundations, web_url: Option<WebUrl>) -> Self {
        let root = &config.root;
        let database = &given.database;
        let fleet = &given.fleet;
        let workspaces = Arc::new(RwLock::new(()));
        let stores = Stores::new(root.stores());
        let collector = Collector {
            database: database.clone(),
            stores: stores.clone(),
            root: root.clone(),
            turn: Arc::default(),
            clearings: Arc::default(),
            wanted: Arc::default(),
        };
        let rereading = Rereading {
            database: database.clone(),
            stores: stores.clone(),
            root: root.clone(),
            own_link: given.own_link.clone(),
        };
        let leases = Leases {
            database: database.clone(),
            fleet: fleet.clone(),
            budget: given.budget.clone(),
            stop: given.stop.clone(),
            picks: Arc::default(),
        };
        let views = JobViews {
            database: database.clone(),
            fleet: fleet.clone(),
            budget: given.budget.clone(),
            publishing: given.publishing.clone(),
            mode: config.mode,
        };
        let questions = Questions {
            database: database.clone(),
            root: root.clone(),
            syncing: Arc::default(),
            chores: given.question_chores.clone(),
        };
        let intake = Intake {
            database: database.clone(),
            fleet: fleet.clone(),
            root: root.clone(),
            mode: config.mode,
            stores: stores.clone(),
            ceilings: config.ceilings,
            allowed_paths: config.allowed_paths.clone(),
            own_link: given.own_link.clone(),
        };
        let results = Results {
            database: database.clone(),
            stores: stores.clone(),
            rereading: rereading.clone(),
        };
        Self {
            access: given.access.clone(),
            credentials: Credentials {
                database: database.clone(),
                access: given.access.clone(),
                leases: leases.clone(),
                root: root.clone(),
            },
            sessions: Sessions {
                url: web_url,
                database: database.clone(),
                access: given.access.clone(),
                links: Default::default(),
            },
            projects: Projects {
                intake: intake.clone(),
            },
            sequels: Sequels {
                intake: intake.clone(),
                views: views.clone(),
                results: results.clone(),
            },
            intake,
            inbox: inbox(config, given),
            verbs: Verbs {
                database: database.clone(),
                fleet: fleet.clone(),
                root: root.clone(),
                rereading,
                workspaces: workspaces.clone(),
            },
            clearing: Clearing {
                database: database.clone(),
                publishing: given.publishing.clone(),
                root: root.clone(),
                collector: collector.clone(),
                workspaces,
            },
            housekeeper: Housekeeper {
                database: database.clone(),
                collector: collector.clone(),
                keep: config.keep_history,
                problems: given.problems.clone(),
            },
            backup: Backup {
                collector: collector.clone(),
                database: database.clone(),
                root: root.clone(),
            },
            experiments: Experiments {
                database: database.clone(),
            },
            workers: Workers {
                database: database.clone(),
                fleet: fleet.clone(),
                leases: leases.clone(),
                mode: config.mode,
                clearings: collector.clearings,
            },
            leases,
            calls: Calls {
                database: database.clone(),
                fleet: fleet.clone(),
                budget: given.budget.clone(),
                prices: config.prices.clone(),
                stop: given.stop.clone(),
                root: root.clone(),
                largest_call: Default::default(),
            },
            checkpoints: Checkpoints {
                database: database.clone(),
                fleet: fleet.clone(),
                stores: stores.clone(),
            },
            questions: questions.clone(),
            lessons: Lessons {
                database: database.clone(),
                shelf: Shelf {
                    top: root.shared().into(),
                },
                publishing: given.publishing.clone(),
                problems: given.problems.clone(),
            },
            jobs: CurrentJobs {
                views: views.clone(),
                questions,
            },
            views,
            results,
            stores,
            reports: Reports {
                database: database.clone(),
                fleet: fleet.clone(),
                budget: given.budget.clone(),
                mode: config.mode,
                stop_file: root.stop_file(),
            },
        }
    }
}

fn inbox(config: &Config, given: &Foundations) -> Option<Inbox> {
    if config.mode != Mode::Service || !config.takes_inbox {
        return None;
    }
    Some(Inbox {
        database: given.database.clone(),
        root: config.root.clone(),
        own_link: given.own_link.clone(),
        longest_poll: config.poll,
        stop: given.stop.clone(),
        problems: given.problems.clone(),
        attempts: Default::default(),
    })
}
