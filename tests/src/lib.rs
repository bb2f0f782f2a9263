//! What AgentLoop's tests and benchmarks share: a scripted model, and a scratch world to run the
//! program in.

mod browser;
#[cfg(target_os = "linux")]
pub mod cluster;
#[cfg(target_os = "linux")]
pub mod gitea;
pub mod github;
mod mcp;
pub mod model;
#[cfg(target_os = "linux")]
pub mod namespaces;
#[cfg(target_os = "linux")]
pub mod podman;
mod process;
mod python;
mod scale;
mod scene;
pub mod shop;
mod wait;
mod web;

pub use browser::Browser;
pub use mcp::McpClient;
pub use process::{Output, Running};
pub use python::python;
pub use scale::{scaled, seeded};
pub use scene::Scene;
pub use wait::{until, until_true};
pub use web::{Received, Receiver, Response, request};
