//! Ctrl-C, and a service manager's request to stop.

use agentloop_proto::{Context, Result};
use tokio_util::sync::CancellationToken;

/// Each signal prints the next message and cancels the next token. One more ends the process.
pub fn on_each(steps: Vec<(&'static str, CancellationToken)>) -> Result<()> {
    #[cfg(unix)]
    let (first, second) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt()),
            signal(SignalKind::terminate()),
        )
    };
    #[cfg(windows)]
    let (first, second) = (
        tokio::signal::windows::ctrl_c(),
        tokio::signal::windows::ctrl_break(),
    );
    let (mut first, mut second) = (
        first.context("cannot watch for signals")?,
        second.context("cannot watch for signals")?,
    );
    tokio::spawn(async move {
        let mut steps = steps.into_iter();
        loop {
            tokio::select! {
                _ = first.recv() => {}
                _ = second.recv() => {}
            }
            let Some((message, token)) = steps.next() else {
                std::process::exit(1)
            };
            crate::render::note(message);
            token.cancel();
        }
    });
    Ok(())
}
