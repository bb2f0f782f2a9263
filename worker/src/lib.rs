//! The fleet's client: it keeps its slots filled with leased jobs, and puts each job together from
//! an agent, a workspace and a judge, which are the crates beside this one.

mod cache;
mod clock;
mod events;
mod faults;
mod files;
mod given;
mod heartbeat;
mod held;
mod job;
mod job_folders;
mod known_bases;
mod lease;
mod pauses;
mod preparing;
mod restore;
mod saved;
mod serve;
mod slots;
#[cfg_attr(unix, path = "stay_awake/unix.rs")]
#[cfg_attr(windows, path = "stay_awake/windows.rs")]
mod stay_awake;
mod tidying;
mod worker;
mod workshop;

pub use agentloop_agent::{Owner, Pause};
pub use agentloop_exec::{
    Host, HostOptions, LimitOptions, Wanted, WantedEngine, sandbox_advice, supervise_if_asked,
};
pub use agentloop_models::{
    Checkup, Effort, ModelOptions, Models, Provider, ToolForm, check_claude, read_secret,
};
pub use cache::evict_unused;
pub use job::Preview;
pub use tidying::make_room;
pub use worker::Worker;
