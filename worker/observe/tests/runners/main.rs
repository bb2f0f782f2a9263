//! Real test runners, observed in a real workspace.
//!
//! This program is also the supervisor of each command, so it needs a `main` of its own.

mod bench;
mod compiled;
mod files;
mod javascript;
#[cfg(unix)]
mod origins;
mod python;

use libtest_mimic::Arguments;

fn main() {
    agentloop_exec::supervise_if_asked();
    let mut trials = compiled::trials();
    trials.extend(files::trials());
    trials.extend(javascript::trials());
    #[cfg(unix)]
    trials.extend(origins::trials());
    trials.extend(python::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
