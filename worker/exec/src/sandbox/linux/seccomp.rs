//! System calls that reach past every namespace.

use std::collections::BTreeMap;

use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Keyrings hold credentials, and vsock reaches a virtual machine's host.
pub fn refuse_shared_kernel_services() -> Result<(), seccompiler::Error> {
    let is_vsock = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        libc::AF_VSOCK as u64,
    )?;
    // A call with no rules is refused whatever its arguments.
    let refused = BTreeMap::from([
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?]),
    ]);
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, processor)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
