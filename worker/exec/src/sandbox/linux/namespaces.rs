//! New namespaces, which need no privilege because a user namespace comes first.

#![allow(unsafe_code)]

use std::os::fd::AsRawFd;
use std::{fs, io};

use nix::{
    errno::Errno,
    libc,
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        signal::Signal,
        socket::{AddressFamily, SockFlag, SockType, socket},
    },
    unistd::{ForkResult, fork, getegid, geteuid},
};

use super::{landlock, mounts, seccomp};
use crate::sandbox::confinement::Confinement;
use crate::sandbox::plan::{Loopback, Plan, Traits};

/// A private view of files, processes and the network.
pub struct Namespaces;

impl Confinement for Namespaces {
    fn name(&self) -> &'static str {
        "namespaces"
    }

    fn traits(&self) -> Traits {
        Traits {
            loopback: Loopback::Private,
            has_private_folders: true,
            shows_the_rest: false,
            may_change_results: false,
            has_own_system: false,
        }
    }

    fn starts_ahead(&self) -> bool {
        true
    }

    /// This returns in a new process, the first of its namespace.
    fn set_apart(&self, has_network: bool) -> io::Result<()> {
        prctl::set_no_new_privs()?;
        leave_the_others(has_network)
    }

    fn enter(&self, plan: &Plan) -> io::Result<()> {
        // Only now, so that the command finds the mounts that there are when it starts.
        unshare(CloneFlags::CLONE_NEWNS)?;
        mounts::build(plan)?;
        give_up_privileges()?;
        landlock::close_abstract_sockets();
        seccomp::apply(&seccomp::for_namespaces()?)
    }
}

/// Returns in the first process of the new PID namespace. When that one ends, the kernel ends all
/// the others.
fn leave_the_others(shares_network: bool) -> io::Result<()> {
    let user = geteuid();
    let group = getegid();
    let mut kinds = CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    kinds.set(CloneFlags::CLONE_NEWNET, !shares_network);
    let refused = |error: io::Error| {
        io::Error::other(format!(
            "this system does not allow user namespaces: {error}"
        ))
    };
    unshare(kinds).map_err(io::Error::from).map_err(refused)?;
    for (file, content) in [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ] {
        fs::write(format!("/proc/self/{file}"), content).map_err(refused)?;
    }
    // SAFETY: the supervisor has one thread, so the child may do anything.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        crate::os::close_output();
        std::process::exit(crate::os::wait_for(child)?);
    }
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if shares_network {
        Ok(())
    } else {
        start_loopback()
    }
}

fn start_loopback() -> io::Result<()> {
    let socket = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    // SAFETY: all zeros is a valid `ifreq`, and the kernel only reads it.
    let done = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    Errno::result(done)?;
    Ok(())
}

/// A program started from here gets no capabilities, even as root, and cannot look into this
/// process.
fn give_up_privileges() -> io::Result<()> {
    let bits = (libc::SECBIT_NOROOT | libc::SECBIT_NOROOT_LOCKED) as libc::c_ulong;
    // SAFETY: this option takes no pointer.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECUREBITS, bits, 0, 0, 0) })?;
    Ok(prctl::set_dumpable(false)?)
}
