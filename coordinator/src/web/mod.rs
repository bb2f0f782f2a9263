//! The web page. It is rendered here, works without scripts, and acts through the same operations
//! as the verbs. The templates escape every value.
//!
//! Each request passes `door`, which makes its `Visit`. `routes` says where it goes from there.

mod actions;
mod assets;
mod changes;
mod colour;
mod conversation;
mod door;
mod front_page;
mod goal_page;
mod job_page;
mod language;
mod list_page;
mod metrics;
mod once;
mod problem;
mod routes;
mod runs_page;
pub mod server;
mod shown_job;
mod sign_in;
mod site;
mod today;
mod visit;
