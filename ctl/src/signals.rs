//! Ctrl-C, and a service manager's request to stop.

use agentloop_proto::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::render;

/// What one signal does.
pub struct Reaction {
    message: &'static str,
    token: CancellationToken,
}

pub fn say_and_cancel(message: &'static str, token: &CancellationToken) -> Reaction {
    Reaction {
        message,
        token: token.clone(),
    }
}

/// Each signal gets the next reaction. One more ends the process.
pub fn on_each<const N: usize>(reactions: [Reaction; N]) -> Result<()> {
    let mut interrupts = os::interrupts().context("cannot watch for signals")?;
    let mut stop_requests = os::stop_requests().context("cannot watch for signals")?;
    tokio::spawn(async move {
        let mut reactions = reactions.into_iter();
        loop {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = stop_requests.recv() => {}
            }
            let Some(reaction) = reactions.next() else {
                std::process::exit(1)
            };
            render::note(reaction.message);
            reaction.token.cancel();
        }
    });
    Ok(())
}

#[cfg(unix)]
mod os {
    use std::io;

    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub fn interrupts() -> io::Result<Signal> {
        signal(SignalKind::interrupt())
    }

    pub fn stop_requests() -> io::Result<Signal> {
        signal(SignalKind::terminate())
    }
}

#[cfg(windows)]
mod os {
    pub use tokio::signal::windows::{ctrl_break as stop_requests, ctrl_c as interrupts};
}
