//! What `worker` and `coordinator` both say as they start.

use agentloop_root::Root;

use crate::options::PolicyArgs;
use crate::render;

pub fn announce(root: &Root, policy: &PolicyArgs) {
    let mut message = format!("serving {}", root.path().display());
    if let Some(address) = policy.listen {
        message += &format!(", and to other machines at {address}");
    }
    render::note(message);
}

/// Whether the root has a STOP file. If so, says what to do about it.
pub fn is_stopped(root: &Root) -> bool {
    let file = root.stop_file();
    let is_stopped = file.exists();
    if is_stopped {
        render::note(format!("not starting: delete {} first", file.display()));
    }
    is_stopped
}
