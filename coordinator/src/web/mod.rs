//! The web page. It is rendered here, works without scripts, and acts through the same operations
//! as the verbs. The templates escape every value.

mod actions;
mod diff;
mod job_page;
mod metrics;
mod page;
mod queue_page;
mod runs_page;
pub mod server;
mod shown_job;
mod sign_in;
