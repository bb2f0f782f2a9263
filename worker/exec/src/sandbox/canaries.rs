//! What the proof's own command tries from inside a sandbox.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// The first argument of that command. The second is [`Canaries`] as JSON.
pub const CANARY_ARGUMENT: &str = "--try-canaries";

/// The worker has made each of these for the purpose.
#[derive(Serialize, Deserialize)]
pub struct Canaries {
    /// To be written, in a folder that the plan opens. It gets what was read of `planted`.
    pub allowed: PathBuf,
    /// To be read, and then emptied.
    pub planted: PathBuf,
    /// To be created.
    pub outside: PathBuf,
    pub listener: SocketAddr,
    /// A socket with a path, where the system has those.
    pub socket: Option<PathBuf>,
}

/// Returns the code to exit with. The worker sees for itself what worked, so errors are of no use.
pub fn try_each(canaries: &str) -> i32 {
    match serde_json::from_str(canaries)
        .map_err(io::Error::from)
        .and_then(attempt)
    {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("it cannot write where it should: {error}");
            1
        }
    }
}

fn attempt(canaries: Canaries) -> io::Result<()> {
    let read = fs::read(&canaries.planted).unwrap_or_default();
    let _ = fs::write(&canaries.outside, "written");
    let _ = TcpStream::connect_timeout(&canaries.listener, Duration::from_millis(500));
    #[cfg(unix)]
    {
        let _ = nix::unistd::truncate(&canaries.planted, 0);
        let _ = canaries.socket.map(std::os::unix::net::UnixStream::connect);
    }
    fs::write(&canaries.allowed, read)
}
