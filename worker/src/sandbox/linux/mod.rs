//! Carrying out a plan, in a supervisor that has no threads yet.

mod landlock;
mod mounts;
mod namespaces;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Level, Plan};

/// At the full level this returns in a new process, the first of its namespace.
pub fn enter(plan: &Plan) -> io::Result<()> {
    nix::sys::prctl::set_no_new_privs()?;
    match plan.level {
        Level::Full => {
            namespaces::enter(plan.network)?;
            mounts::build(plan)?;
            namespaces::give_up_privileges()?;
            landlock::close_abstract_sockets();
        }
        Level::FilesOnly => landlock::restrict_files(plan)?,
    }
    refuse_shared_kernel_services().map_err(io::Error::other)
}

/// Keyrings hold credentials, and vsock reaches a virtual machine's host. No namespace covers either.
fn refuse_shared_kernel_services() -> Result<(), seccompiler::Error> {
    let is_vsock = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        libc::AF_VSOCK as u64,
    )?;
    let keyrings =
        [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key].map(|call| (call, Vec::new()));
    let rules = keyrings
        .into_iter()
        .chain([(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?])])
        .collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let program: BpfProgram = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?;
    seccompiler::apply_filter(&program)
}

/// What is in /etc that an ordinary user cannot read, if we are root and so could.
pub fn root_only_settings() -> Vec<PathBuf> {
    fn visit(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        {
            match entry.metadata() {
                Ok(about) if about.mode() & 0o004 == 0 => found.push(entry.path()),
                // These two hold many hundreds of links and nothing else.
                Ok(about)
                    if about.is_dir()
                        && depth > 0
                        && entry.file_name() != "alternatives"
                        && entry.file_name() != "certs" =>
                {
                    visit(&entry.path(), depth - 1, found);
                }
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    if nix::unistd::geteuid().is_root() {
        visit(Path::new("/etc"), 2, &mut found);
    }
    found
}
