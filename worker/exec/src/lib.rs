//! Running a program so that nothing outlives it, and confining it where the system can.
//!
//! Each program is started by a supervisor: this same executable, run again with a [`Launch`] on
//! its stdin. That pipe then stays open as a lifeline. When it closes, because of a timeout or
//! because this process died, or when the program ends, the supervisor ends everything that the
//! program started.

pub mod awake;
mod capture;
mod container;
mod dialogue;
mod environment;
mod host;
mod launch;
mod limits;
mod order;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod python;
mod run;
mod sandbox;
mod service;
mod spare;
mod supervisor;

pub use capture::Listener;
pub use container::engine::{Engine, WantedEngine};
pub use container::image::Image;
pub use dialogue::Dialogue;
pub use environment::{Environment, looks_secret, own_environment, variable_name};
pub use host::{Host, HostOptions};
pub use launch::{Ending, Finished, Launch, Service, StartFailure};
pub use limits::amounts::{Allowance, Excess, Limits};
pub use limits::machine::LimitOptions;
pub use os::{SHELL_NAME, VENV_PROGRAMS, python_folder};
pub use run::{run, run_in};
pub use sandbox::choice::{Wanted, advice as sandbox_advice};
pub use sandbox::credentials::holds_credential;
pub use sandbox::mechanism::Sandbox;
pub use sandbox::plan::{Access, Loopback, Plan};
pub use supervisor::supervise_if_asked;
