use agentloop_proto::{Error, Result};
use agentloop_root::Root;

use crate::settings::Settings;
use crate::{Ending, render};

/// Reads the settings afresh, so a change can be tried before the service is restarted.
pub async fn test(root: Option<&Root>, settings: &Settings) -> Result<Ending> {
    let root = root.ok_or_else(|| {
        Error::bad_input("run `notify test` on the coordinator's machine, with --root")
    })?;
    if settings.notify.is_empty() {
        return Err(Error::bad_input(format!(
            "{} has no [[notify]] section. See docs/watching.md",
            root.settings().display()
        )));
    }
    let mut all_sent = true;
    for channel in &settings.notify {
        let problem = agentloop_coordinator::send_test(channel).await;
        all_sent &= problem.is_none();
        render::line(format!(
            "{}: {}",
            channel.name(),
            problem.map_or("sent".into(), |why| format!("not sent: {why}"))
        ));
    }
    Ok(Ending::success_if(all_sent))
}
