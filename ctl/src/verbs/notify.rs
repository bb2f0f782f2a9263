//! `ctl notify`.

use agentloop_proto::{Error, Result};
use agentloop_root::Root;
use clap::Subcommand;

use crate::ending::Ending;
use crate::render;
use crate::settings::Settings;

#[derive(Subcommand)]
pub enum NotifyVerb {
    /// Send a test message to each channel in agentloop.toml
    Test,
}

/// Reads the settings afresh, so a change can be tried before the service is restarted.
pub async fn test(root: Option<&Root>, settings: &Settings) -> Result<Ending> {
    let Some(root) = root else {
        return Err(Error::bad_input(
            "run `notify test` on the coordinator's machine, with --root",
        ));
    };
    if settings.notify.is_empty() {
        return Err(Error::bad_input(format!(
            "{} has no [[notify]] section. See docs/watching.md",
            root.settings().display()
        )));
    }
    let mut all_sent = true;
    for channel in &settings.notify {
        let name = channel.name();
        match agentloop_coordinator::send_test(channel).await {
            None => render::line(format!("{name}: sent")),
            Some(why) => {
                all_sent = false;
                render::line(format!("{name}: not sent: {why}"));
            }
        }
    }
    Ok(Ending::success_if(all_sent))
}
