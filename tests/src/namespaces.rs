//! For tests that need what only some Linux machines allow: user namespaces and Landlock.
//!
//! The probes here use none of the program's code. If they asked the program, a broken sandbox
//! would make its own tests skip.

use std::io::Write;
use std::process::Command;

use crate::python::python;

/// Set in the second run of a test that has entered its own namespaces.
const MARK: &str = "TEST_HAS_OWN_NAMESPACES";

/// With this variable set, a test that would be skipped fails.
const REQUIRED: &str = "TEST_REQUIRE_SANDBOX";

/// `ip link set lo up`, for machines without `ip`.
const START_LOOPBACK: &str = "import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack('16sH22x', b'lo', IFF_UP))";

const ASK_FOR_LANDLOCK: &str = "import ctypes, os, sys
CREATE_RULESET, VERSION = 444, 1
libc = ctypes.CDLL(None, use_errno=True)
if libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), VERSION) < 2:
    sys.exit(os.strerror(ctypes.get_errno()) if ctypes.get_errno() else 'too old')";

/// Whether this user may make the namespaces and mounts of a sandbox. If not, the test must return.
pub fn are_allowed() -> bool {
    let mut probe = Command::new("unshare");
    probe.args(["--map-root-user", "--mount", "--net", "--ipc"]);
    probe.args(["--pid", "--fork", "--mount-proc"]);
    probe.args(["mount", "-t", "tmpfs", "tmpfs", "/tmp"]);
    machine_has("user namespaces", &mut probe)
}

/// If not, the test must return.
pub fn has_landlock() -> bool {
    let mut probe = Command::new(python());
    probe.args(["-c", ASK_FOR_LANDLOCK]);
    machine_has("Landlock", &mut probe)
}

fn machine_has(feature: &str, probe: &mut Command) -> bool {
    let why = match probe.output() {
        Ok(done) if done.status.success() => return true,
        Ok(done) => String::from_utf8_lossy(&done.stderr).trim().to_owned(),
        Err(error) => format!("{}: {error}", probe.get_program().display()),
    };
    let message = format!("{} needs {feature} ({why})", test_name());
    let is_required = std::env::var_os(REQUIRED).is_some();
    assert!(!is_required, "{message}, and {REQUIRED} forbids a skip");
    // The harness would hide an `eprintln!` of a test that passes.
    let mut uncaptured = std::io::stderr();
    writeln!(uncaptured, "skipped: {message}").unwrap();
    false
}

fn test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// Runs the calling test again in new user, mount and network namespaces, where only loopback
/// exists. Returns true there. In the first process it returns false, once that run has passed or
/// has been skipped.
pub fn entered() -> bool {
    enter(&["--map-root-user", "--mount", "--net"])
}

/// As [`entered`], for a test that must stay the real root. Only the network is its own.
pub fn entered_own_network() -> bool {
    enter(&["--net"])
}

fn enter(unshare_flags: &[&str]) -> bool {
    if std::env::var_os(MARK).is_some() {
        succeed(Command::new(python()).args(["-c", START_LOOPBACK]));
        return true;
    }
    if !are_allowed() {
        return false;
    }
    let mut again = Command::new("unshare");
    again.args(unshare_flags);
    again.arg(std::env::current_exe().unwrap());
    again.args([&test_name(), "--exact", "--include-ignored", "--nocapture"]);
    let printed = succeed(again.env(MARK, "1"));
    assert!(printed.contains("1 passed"), "{printed}");
    for line in printed.lines() {
        if line.starts_with("measured") {
            println!("{line}");
        }
    }
    false
}

#[track_caller]
pub fn shell(script: &str) {
    succeed(Command::new("sh").args(["-ec", script]));
}

/// Returns all that the command printed.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let done = command.output().unwrap();
    let printed = String::from_utf8_lossy(&done.stdout) + String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{command:?}: {printed}");
    printed.into()
}
