//! The coordinator: it owns the queue, the policy and the root folder.
//!
//! No layer uses one that comes later in this table, and a test holds them to that.
//!
//! | Layer | Modules |
//! |---|---|
//! | Values and rules | `state`, `needs`, `policy`, `prices`, `clock` and other small files |
//! | All SQL | `store` |
//! | Operations | `queue` |
//! | The root's files, and messages | `publish`, `inbox`, `questions`, `lessons`, `notify` |
//! | Putting those together | `config`, `current_jobs`, `sessions`, `parts` |
//! | The ways in | `grpc`, `web` |
//! | Start and close | `coordinator` |
//!
//! A new verb is three steps:
//!
//! 1. a method of `Jobs` in `proto/agentloop/v1/jobs.proto`;
//! 2. an operation in `queue/verbs.rs`, with a `Transition` in `state.rs` if it moves the job;
//! 3. a handler in `grpc/jobs.rs`, and for a button a `Verb` in `web/actions.rs`.

mod address;
mod clock;
mod config;
mod coordinator;
mod current_jobs;
mod exposure;
mod grpc;
mod inbox;
mod lessons;
mod mode;
mod needs;
mod notify;
mod parts;
mod policy;
mod prices;
mod problems;
mod publish;
mod questions;
mod queue;
mod sessions;
mod state;
mod stop;
mod store;
mod tls;
mod web;
mod worker_id;

pub use clock::span_of_days;
pub use config::Config;
pub use coordinator::Coordinator;
pub use exposure::{Exposure, WebUrl};
pub use mode::Mode;
pub use notify::channel::{Channel, send_test};
pub use policy::{Ceilings, DailyCaps};
pub use prices::{Price, Prices};
pub use store::open::refuse_foreign;
