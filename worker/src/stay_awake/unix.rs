//! Keeping the machine awake on Unix, through the system's own program for that.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// That program holds its request while `cat` runs, and `cat` ends with our end of its pipe. So
/// the request cannot outlive this process.
pub struct StayAwake(Option<Child>);

impl StayAwake {
    pub fn request(why: &str) -> io::Result<Self> {
        if cfg!(target_os = "macos") {
            return Self::through("/usr/bin/caffeinate", &["-i"]);
        }
        // Without systemd, as in a container, nothing here puts the machine to sleep.
        if !Path::new("/run/systemd/system").is_dir() {
            return Ok(Self(None));
        }
        let options = ["--what=idle:sleep", "--who=AgentLoop", "--why", why];
        Self::through("systemd-inhibit", &options)
    }

    fn through(program: &str, options: &[&str]) -> io::Result<Self> {
        let child = Command::new(program)
            .args(options)
            .arg("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self(Some(child)))
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            // Waiting closes the pipe. The program may be slow to leave, so a thread does it.
            std::thread::spawn(move || match child.wait() {
                Ok(status) if status.success() => {}
                ended => tracing::warn!(?ended, "the machine may not have been kept awake"),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use agentloop_tests::until_true;

    use super::*;

    #[test]
    fn the_request_lasts_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let held = folder.path().join("held");
        let script = r#"touch "$0"; "$1"; rm "$0""#;
        let request = StayAwake::through("sh", &["-c", script, held.to_str().unwrap()]).unwrap();
        until_true("the request", || held.exists());
        drop(request);
        until_true("its end", || !held.exists());
    }
}
