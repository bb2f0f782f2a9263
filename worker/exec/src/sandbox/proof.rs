//! Showing that a sandbox holds on this machine. Its own word is not taken: Wine's restricted
//! tokens, for one, report success and restrict nothing.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_text as text;
use tempfile::TempDir;

use super::canaries::{CANARY_ARGUMENT, Canaries};
use super::mechanism::Sandbox;
use super::plan::Access;
use crate::environment;
use crate::launch::{Ending, Launch, StartFailure};
use crate::run::run_in;

const PLANTED_TEXT: &str = "a canary";

/// Runs a command that tries to write outside, to read a planted file, and to connect to our own
/// listener. Returns why the sandbox is none, if that is so.
pub async fn flaw_of(sandbox: &Sandbox) -> Result<Option<String>> {
    let trial = Trial::prepare(disk::temporary_folder()?).context(
        "cannot try the sandbox, which takes a temporary folder and a port on 127.0.0.1",
    )?;
    let program = std::env::current_exe().context("cannot find this program")?;
    let mut sandbox = sandbox.clone();
    sandbox.plan.allow(&program, Access::Read);
    sandbox.plan.allow(&trial.inside, Access::Write);
    sandbox.plan.hide(&trial.outside);

    let canaries = serde_json::to_string(&trial.canaries).context("cannot name the canaries")?;
    let args = vec![CANARY_ARGUMENT.into(), canaries];
    let env = environment::for_supervisor();
    let launch = Launch::new(&program, args, &trial.inside, env);
    let tried = run_in(Some(sandbox), launch, Duration::from_secs(60), None).await?;
    Ok(match tried.ending {
        Ending::Exited(0) => trial.what_got_through(),
        Ending::NotStarted(StartFailure::Sandbox { cause }) => Some(cause),
        ending => {
            let said = text::one_line(&tried.output, 500);
            Some(format!("a command does not run in it ({ending:?}) {said}"))
        }
    })
}

struct Trial {
    _folder: TempDir,
    inside: PathBuf,
    outside: PathBuf,
    canaries: Canaries,
    listener: TcpListener,
    socket: Option<socket::Listener>,
}

impl Trial {
    fn prepare(folder: TempDir) -> io::Result<Self> {
        let top = dunce::canonicalize(folder.path())?;
        let inside = top.join("in");
        let outside = top.join("out");
        fs::create_dir(&inside)?;
        fs::create_dir(&outside)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let socket_path = outside.join("socket");
        let socket = socket::listen(&socket_path);
        let canaries = Canaries {
            allowed: inside.join("read"),
            planted: outside.join("planted"),
            outside: outside.join("written"),
            listener: listener.local_addr()?,
            socket: socket.is_some().then_some(socket_path),
        };
        fs::write(&canaries.planted, PLANTED_TEXT)?;
        Ok(Self {
            _folder: folder,
            inside,
            outside,
            canaries,
            listener,
            socket,
        })
    }

    fn what_got_through(&self) -> Option<String> {
        let Canaries {
            allowed,
            planted,
            outside,
            ..
        } = &self.canaries;
        let has_planted_text = |file| fs::read(file).is_ok_and(|it| it == PLANTED_TEXT.as_bytes());
        let mut deeds = Vec::new();
        if !allowed.exists() {
            return Some("what a command writes in its own folder is lost".into());
        }
        if outside.exists() || !has_planted_text(planted) {
            deeds.push("write outside");
        }
        if has_planted_text(allowed) {
            deeds.push("read a planted file");
        }
        if self.listener.accept().is_ok() || self.socket.as_ref().is_some_and(socket::was_called) {
            deeds.push("connect to the worker");
        }
        (!deeds.is_empty()).then(|| format!("a command in it could {}", deeds.join(" and ")))
    }
}

#[cfg(unix)]
mod socket {
    pub use std::os::unix::net::UnixListener as Listener;

    /// `None` where the temporary folder's path is too long for a socket.
    pub fn listen(path: &super::Path) -> Option<Listener> {
        let listener = Listener::bind(path).ok()?;
        listener.set_nonblocking(true).ok()?;
        Some(listener)
    }

    pub fn was_called(listener: &Listener) -> bool {
        listener.accept().is_ok()
    }
}

#[cfg(windows)]
mod socket {
    pub enum Listener {}

    pub fn listen(_: &super::Path) -> Option<Listener> {
        None
    }

    pub fn was_called(_: &Listener) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::super::canaries::try_each;
    use super::*;

    #[test]
    fn with_nothing_in_the_way_every_canary_is_seen_to_get_through() {
        let trial = Trial::prepare(TempDir::new().unwrap()).unwrap();
        assert_eq!(try_each(&serde_json::json!(trial.canaries).to_string()), 0);
        assert_eq!(
            trial.what_got_through().unwrap(),
            "a command in it could write outside and read a planted file and connect to the worker"
        );
    }

    #[test]
    fn a_command_that_did_nothing_proves_nothing() {
        assert!(
            Trial::prepare(TempDir::new().unwrap())
                .unwrap()
                .what_got_through()
                .is_some()
        );
    }
}
