//! System calls that reach past a sandbox's other walls.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// What this kernel's Landlock leaves open.
#[derive(Clone, Copy)]
pub struct Gaps {
    pub local_sockets: bool,
    pub truncation: bool,
}

/// Calls, each with the cases in which it is refused. With no case, it always is.
type Refused = Vec<(libc::c_long, Vec<SeccompRule>)>;

pub fn for_namespaces() -> io::Result<Vec<BpfProgram>> {
    let filter = shared_kernel_services().and_then(|calls| refuse(calls, libc::EPERM));
    Ok(vec![filter.map_err(io::Error::other)?])
}

pub fn for_landlock(has_network: bool, gaps: Gaps) -> io::Result<Vec<BpfProgram>> {
    let mut filters = for_namespaces()?;
    filters.extend(beside_landlock(has_network, gaps).map_err(io::Error::other)?);
    Ok(filters)
}

/// It allocates nothing, so it may run between a fork and an exec.
pub fn apply(filters: &[BpfProgram]) -> io::Result<()> {
    for filter in filters {
        seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
    }
    Ok(())
}

/// Keyrings hold credentials, and vsock reaches a virtual machine's host.
fn shared_kernel_services() -> Result<Refused, BackendError> {
    Ok(vec![
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
        (libc::SYS_socket, vec![case([is(0, libc::AF_VSOCK)?])?]),
    ])
}

fn beside_landlock(has_network: bool, gaps: Gaps) -> Result<Vec<BpfProgram>, BackendError> {
    // Landlock's rules for ports cannot say "loopback only", and know nothing of UDP.
    let mut families = vec![libc::AF_UNIX];
    if has_network {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    let other_family = families.into_iter().map(|family| is_not(0, family));
    let other_family = case(other_family.collect::<Result<Vec<_>, _>>()?)?;
    let unreachable = vec![(libc::SYS_socket, vec![other_family])];

    let everyone = -1;
    let mut forbidden = vec![(libc::SYS_kill, vec![case([is(0, everyone)?])?])];
    let mut pairs = vec![case([is_not(0, libc::AF_UNIX)?])?];
    // A ring makes calls that no filter sees. Programs do without it when it seems to be missing.
    let mut missing = vec![(libc::SYS_io_uring_setup, Vec::new())];
    if gaps.local_sockets {
        forbidden.push((libc::SYS_socket, vec![case([is(0, libc::AF_UNIX)?])?]));
        // Unlike a stream, one of these can be pointed at any other socket.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(case([has_bits(1, 0xf, kind)?])?);
        }
    }
    forbidden.push((libc::SYS_socketpair, pairs));
    if gaps.truncation {
        forbidden.push((libc::SYS_truncate, Vec::new()));
        forbidden.push((libc::SYS_openat, emptying_without_writing(2)?));
        #[cfg(target_arch = "x86_64")]
        forbidden.push((libc::SYS_open, emptying_without_writing(1)?));
        // Its flags are behind a pointer.
        missing.push((libc::SYS_openat2, Vec::new()));
    }
    Ok(vec![
        refuse(unreachable, libc::ENETUNREACH)?,
        refuse(forbidden, libc::EACCES)?,
        refuse(missing, libc::ENOSYS)?,
    ])
}

/// Opening a file in these two modes needs no right to write it.
fn emptying_without_writing(flags: u8) -> Result<Vec<SeccompRule>, BackendError> {
    let bits = libc::O_ACCMODE | libc::O_TRUNC;
    let modes = [libc::O_RDONLY, libc::O_ACCMODE];
    let cases = modes.map(|mode| case([has_bits(flags, bits, mode | libc::O_TRUNC)?]));
    cases.into_iter().collect()
}

fn refuse(calls: Refused, error: i32) -> Result<BpfProgram, BackendError> {
    /// Some kernels also take each call under its number for 32-bit pointers.
    const X32: libc::c_long = 0x4000_0000;
    let mut refused = BTreeMap::new();
    for (call, cases) in calls {
        if cfg!(target_arch = "x86_64") {
            refused.insert(call | X32, cases.clone());
        }
        refused.insert(call, cases);
    }
    let refusal = SeccompAction::Errno(error as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, processor)?.try_into()
}

fn case(conditions: impl Into<Vec<SeccompCondition>>) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(conditions.into())
}

fn is(argument: u8, value: i32) -> Result<SeccompCondition, BackendError> {
    compare(argument, SeccompCmpOp::Eq, value)
}

fn is_not(argument: u8, value: i32) -> Result<SeccompCondition, BackendError> {
    compare(argument, SeccompCmpOp::Ne, value)
}

fn has_bits(argument: u8, mask: i32, value: i32) -> Result<SeccompCondition, BackendError> {
    compare(argument, SeccompCmpOp::MaskedEq(mask as u64), value)
}

fn compare(argument: u8, how: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        how,
        u64::from(value as u32),
    )
}
