//! Landlock and seccomp, which work where user namespaces are forbidden, as in most containers.
//!
//! The supervisor stays outside, where a command cannot look into it or, from Linux 6.12, signal it.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io, ptr};

use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;

use super::seccomp::{self, Gaps};
use crate::sandbox::confinement::Confinement;
use crate::sandbox::plan::{Access, Loopback, Plan, Traits};

/// Before this one, no file can move to another folder, which compilers do all the time.
const OLDEST_ABI: ABI = ABI::V2;
const NEWEST_ABI: ABI = ABI::V9;
const DEVICES: [&str; 8] = [
    "null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm",
];

pub struct Landlock;

impl Confinement for Landlock {
    fn name(&self) -> &'static str {
        "landlock"
    }

    fn traits(&self) -> Traits {
        Traits {
            loopback: Loopback::WithNetwork,
            has_private_folders: false,
            shows_the_rest: false,
            may_change_results: false,
            has_own_system: false,
        }
    }

    fn restrict(&self, command: &mut Command, plan: &Plan) -> io::Result<()> {
        restrict_as(kernels_abi()?.min(NEWEST_ABI), command, plan)
    }
}

fn kernels_abi() -> io::Result<ABI> {
    const ASK_FOR_VERSION: u32 = 1;
    let nothing = ptr::null::<libc::c_void>();
    // SAFETY: with this flag it reads no memory.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            nothing,
            0_usize,
            ASK_FOR_VERSION,
        )
    };
    match ABI::from(version as i32) {
        ABI::Unsupported => Err(io::Error::other("this kernel does not offer it")),
        abi if abi < OLDEST_ABI => Err(io::Error::other("it needs Linux 5.19")),
        abi => Ok(abi),
    }
}

/// Uses only what Landlock had in that version, and has seccomp close the rest.
fn restrict_as(abi: ABI, command: &mut Command, plan: &Plan) -> io::Result<()> {
    let rules: Option<OwnedFd> = rules(abi, plan).map_err(io::Error::other)?.into();
    let rules = rules.ok_or_else(|| io::Error::other("the kernel took no rules"))?;
    let gaps = Gaps {
        local_sockets: abi < ABI::V9,
        truncation: abi < ABI::V3,
    };
    let filters = seccomp::for_landlock(plan.network, gaps)?;
    let confine = move || {
        prctl::set_no_new_privs()?;
        give_up_capabilities()?;
        // SAFETY: it takes no pointer.
        let done = unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) };
        Errno::result(done)?;
        seccomp::apply(&filters)
    };
    // SAFETY: it only makes system calls, and takes no lock.
    unsafe { command.pre_exec(confine) };
    Ok(())
}

/// Root could otherwise load a module, or read any process's memory. With no new privileges, an
/// exec does not bring them back.
fn give_up_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let header = [VERSION_3, 0];
    let none = [0_u32; 6];
    // SAFETY: the arrays have the layout of a header and of two sets.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &none) })?;
    Ok(())
}

/// With the host's network come its abstract sockets, such as the desktop's.
pub fn close_abstract_sockets() {
    // Kernels before 6.12 cannot, and the rest of the sandbox holds without it.
    let _ = Ruleset::default()
        .scope(Scope::AbstractUnixSocket)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.restrict_self());
}

fn rules(abi: ABI, plan: &Plan) -> Result<RulesetCreated, RulesetError> {
    let mut readable = vec![PathBuf::from("/proc")];
    for path in plan.paths_with(Access::Read) {
        add_all_but_hidden(plan, path, &mut readable);
    }
    let mut writable: Vec<PathBuf> = plan.paths_with(Access::Write).cloned().collect();
    writable.extend(DEVICES.map(|name| Path::new("/dev").join(name)));

    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(abi)))
}

/// Landlock can only allow, so a folder with something hidden in it is allowed piece by piece.
fn add_all_but_hidden(plan: &Plan, path: &Path, readable: &mut Vec<PathBuf>) {
    let mut hidden = plan.paths_with(Access::Hidden);
    let Some(hidden) = hidden.find(|hidden| hidden.starts_with(path)) else {
        readable.push(path.into());
        return;
    };
    if hidden == path {
        return;
    }
    // What cannot be listed stays closed.
    let Ok(entries) = fs::read_dir(path) else {
        return;
    };
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            add_all_but_hidden(plan, &entry.path(), readable);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};
    use std::os::unix::net::{UnixDatagram, UnixListener};

    use super::*;
    use crate::environment::for_commands;
    use crate::python::find_python;
    use crate::sandbox::toolchains::Toolchains;

    /// Each is a Python expression, aimed at a file or a listener of the test's own.
    const BARRED: [&str; 9] = [
        "open('../out/file').read()",
        "open('../out/new', 'w')",
        "os.truncate('../out/file', 0)",
        "os.open('../in/read-only', os.O_RDONLY | os.O_TRUNC)",
        "socket(AF_UNIX).connect('../out/stream')",
        "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', '../out/datagrams')",
        "open(f'/proc/{os.getppid()}/environ').read()",
        "create_connection(('127.0.0.1', TCP))",
        "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))",
    ];
    const NETWORK: usize = 7;
    const ALLOWED: [&str; 3] = [
        "open('a', 'w').truncate(5)",
        "os.renames('a', 'folder/a')",
        "__import__('asyncio').new_event_loop()",
    ];

    /// The attempts that work. With no version, nothing is in their way.
    fn that_work(abi: Option<ABI>, network: bool) -> Vec<&'static str> {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["in/read-only", "out/file", "work/file"] {
            agentloop_disk::replace(&path(name), "x").unwrap();
        }
        let _stream = UnixListener::bind(path("out/stream")).unwrap();
        let _datagrams = UnixDatagram::bind(path("out/datagrams")).unwrap();
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let attempts = [&BARRED[..], &ALLOWED].concat();
        let script = format!(
            "import os\nfrom socket import *\nTCP, UDP = {}, {}\n\
             for index, code in enumerate({attempts:?}):\n  \
             try: eval(code); print(index)\n  except OSError: pass",
            tcp.local_addr().unwrap().port(),
            udp.local_addr().unwrap().port(),
        );

        let python = find_python(None).unwrap().unwrap();
        let toolchains = Toolchains::find(&for_commands(&[]), Some(&python), &[path("in")]);
        let mut plan = toolchains.plan(Landlock.traits());
        plan.allow(&path("work"), Access::Write);
        plan.network = network;
        let mut command = Command::new(python);
        command.args(["-c", &script]).current_dir(path("work"));
        if let Some(abi) = abi {
            restrict_as(abi, &mut command, &plan).unwrap();
        }
        let done = command.output().unwrap();
        assert!(done.status.success(), "{done:?}");
        let printed = String::from_utf8(done.stdout).unwrap();
        let indexes = printed.lines().map(|line| line.parse::<usize>().unwrap());
        indexes.map(|index| attempts[index]).collect()
    }

    #[test]
    fn every_version_that_this_kernel_can_imitate_keeps_the_same_promises() {
        let Ok(newest) = kernels_abi() else {
            assert!(std::env::var_os("TEST_REQUIRE_SANDBOX").is_none());
            return;
        };
        assert_eq!(that_work(None, false), [&BARRED[..], &ALLOWED].concat());
        for abi in [ABI::V2, ABI::V3, ABI::V6, NEWEST_ABI] {
            let abi = Some(abi.min(newest));
            assert_eq!(that_work(abi, false), ALLOWED, "{abi:?}");
            let with_network = [&BARRED[NETWORK..], &ALLOWED].concat();
            assert_eq!(that_work(abi, true), with_network, "{abi:?}");
        }
    }
}
