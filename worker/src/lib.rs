//! The fleet's client: it keeps its slots filled with leased jobs, and puts each job together from
//! an agent, a workspace and a judge, which are the crates beside this one.

mod clock;
mod events;
mod files;
mod given;
mod heartbeat;
mod held;
mod job;
mod lease;
mod pauses;
mod saved;
mod serve;
mod slots;
mod worker;
mod workshop;

pub use agentloop_agent::Pause;
pub use agentloop_exec::{Host, HostOptions, supervise_if_asked};
pub use agentloop_models::{
    Checkup, Effort, ModelOptions, Models, Provider, ToolForm, check_claude,
};
pub use files::evict_unused;
pub use job::Preview;
pub use worker::Worker;
